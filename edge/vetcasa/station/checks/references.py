"""Reference materials for the daily check, and how a reading compares with one."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from pydantic import Field

from vetcasa.core.quantities import QUANTITIES
from vetcasa.core.settings import Stored
from vetcasa.results.entered import Needed


class Reference(Stored):
    name: Needed
    kind: Literal["clip", "beads"]
    targets: dict[str, float]
    """By the name of the value."""
    tolerance_pct: float = Field(ge=0.5, le=50)
    """Of the target. For a value that is itself a percentage, it is in points."""
    species: str = ""
    um_per_px: float = 0
    fps: float = 0
    file: str = ""
    model: str = ""
    """The fingerprint of the model that set a clip's targets."""
    chamber: str = ""
    diameter_um: float = Field(default=4, ge=1, le=20)

    def readings(self, values: Mapping[str, float | None]) -> tuple["Reading", ...]:
        readings = []
        for name, target in self.targets.items():
            quantity, value = QUANTITIES[name], values.get(name)
            slack = self.tolerance_pct * (1 if quantity.unit == "%" else target / 100)
            low, high = quantity.rounded(max(target - slack, 0)), quantity.rounded(target + slack)
            value = None if value is None else quantity.rounded(value)
            passed = value is not None and low <= value <= high
            readings.append(
                Reading(name=name, value=value, target=target, low=low, high=high, passed=passed)
            )
        return tuple(readings)


class Reading(Stored):
    name: str
    value: float | None
    target: float
    low: float
    high: float
    passed: bool


class Run(Stored):
    at: datetime
    name: str
    operator: str
    passed: bool | None
    """None while more beads are needed. Such a run is not recorded."""
    readings: tuple[Reading, ...]
    note: str = ""
