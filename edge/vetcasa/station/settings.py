"""The top-level keys of the analyzer's configuration."""

from itertools import combinations
from pathlib import Path

from pydantic import Field, field_validator

from vetcasa.core.limits import UM_PER_PX_RANGE
from vetcasa.results.entered import Needed, Text, UserInput
from vetcasa.store import folded


class ConfiguredScale(UserInput):
    objective: Needed
    um_per_px: float = Field(ge=UM_PER_PX_RANGE[0], le=UM_PER_PX_RANGE[1])
    camera: str | None = None
    mode: str | None = None
    """As the status gives them. Only a replay or the simulator may leave them out."""


class StationSettings(UserInput):
    analyzer: Needed | None = None
    lab_name: Text = ""
    logo: Path | None = None
    model: Path | None = None
    backend: str = "auto"
    tracker: str = "casa"
    footage_gb: float = Field(default=20, ge=0)
    chamber: Needed | None = None
    objective: Needed | None = None
    """These two stand in where neither the sample nor its protocol names one."""
    scales: tuple[ConfiguredScale, ...] = ()

    @field_validator("scales")
    @classmethod
    def _one_for_each_objective(
        cls, scales: tuple[ConfiguredScale, ...]
    ) -> tuple[ConfiguredScale, ...]:
        for one, other in combinations(scales, 2):
            pairs = (one.camera, other.camera), (one.mode, other.mode)
            overlap = all(None in pair or pair[0] == pair[1] for pair in pairs)
            if overlap and folded(one.objective) == folded(other.objective):
                raise ValueError(f"{one.objective} has two scales for one camera and mode")
        return scales
