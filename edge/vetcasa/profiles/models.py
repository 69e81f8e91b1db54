"""What a species file and a chamber file hold."""

import re
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from vetcasa.core.quantities import GATE_NAME, QUANTITIES
from vetcasa.core.settings import Checked

Name = Annotated[str, Field(min_length=1, max_length=80)]
Speed = Annotated[float, Field(ge=0, le=1000)]
Percentage = Annotated[float, Field(ge=0, le=100)]


class Profile(Checked):
    model_config = ConfigDict(strict=True)


class Gate(Profile):
    """The minima that a cell must all reach."""

    vcl_um_s: Speed = 0
    vap_um_s: Speed = 0
    vsl_um_s: Speed = 0
    str_pct: Percentage = 0
    lin_pct: Percentage = 0

    @model_validator(mode="after")
    def _is_usable(self) -> "Gate":
        if not any(self.model_dump().values()):
            raise ValueError("needs at least one minimum above 0")
        if 0 < self.str_pct <= 1 or 0 < self.lin_pct <= 1:
            raise ValueError("ratios are in percent, so write 70 for 0.7")
        return self


class Range(Profile):
    minimum: float = Field(ge=0)
    maximum: float

    @model_validator(mode="after")
    def _is_ordered(self) -> "Range":
        if self.minimum >= self.maximum:
            raise ValueError("minimum must be below maximum")
        return self


class Bounds(Profile):
    minimum: Speed | None = None
    maximum: Speed | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> "Bounds":
        if not self.minimum and self.maximum is None:
            raise ValueError("needs a minimum above 0 or a maximum")
        if self.maximum is not None and (self.minimum or 0) >= self.maximum:
            raise ValueError("minimum must be below maximum")
        return self


class NamedGate(Profile):
    """A laboratory's own class of motile cells: those within all of these bounds."""

    vcl_um_s: Bounds | None = None
    vsl_um_s: Bounds | None = None
    vap_um_s: Bounds | None = None
    lin_pct: Bounds | None = None
    str_pct: Bounds | None = None
    wob_pct: Bounds | None = None
    alh_um: Bounds | None = None
    bcf_hz: Bounds | None = None
    mad_deg: Bounds | None = None

    @property
    def bounds(self) -> dict[str, Bounds]:
        return {name: bounds for name, bounds in self if bounds}

    @model_validator(mode="after")
    def _is_usable(self) -> "NamedGate":
        if not self.bounds:
            raise ValueError("needs bounds on a value, such as vcl_um_s = { minimum = 150 }")
        for name, bounds in self.bounds.items():
            ends = [end for _, end in bounds if end]
            if QUANTITIES[name].unit == "%" and not all(1 < end <= 100 for end in ends):
                raise ValueError(f"{name} is in percent, so write 70 for 0.7, and at most 100")
        return self


class RunningMean(Profile):
    """The average path and ALH as other analyzers define them."""

    points: int = Field(ge=2, le=99)
    alh: Literal["mean", "max"] = "mean"
    """Twice the mean, or twice the greatest, of the path's peak distances from it."""


class Species(Profile):
    name: Name
    head_length_um: float = Field(ge=1, le=200)
    head_width_um: float = Field(ge=0.2, le=200)
    tail_length_um: float = Field(ge=0, le=500)
    who_grades: bool = False
    """Also report the rapid, medium, slow and static shares as WHO grades a to d."""
    ejaculate_m_per_ml: Range | None = None
    """A raw ejaculate that reads outside it is more likely a slip in the dilution."""
    ejaculate_ml: Range | None = None
    """A volume outside it is more likely a slip in typing."""
    motile: Gate
    motile_in_place: Gate
    """A second way to be motile, for a cell that beats or spins hard and gets nowhere."""
    medium: Gate
    rapid: Gate
    progressive: Gate
    gates: dict[str, NamedGate] = Field(default_factory=dict, max_length=20)
    running_mean: RunningMean | None = None
    """None takes the mean over whole beats."""

    @field_validator("gates")
    @classmethod
    def _are_named_plainly(cls, gates: dict[str, NamedGate]) -> dict[str, NamedGate]:
        for name in gates:
            if not re.fullmatch(GATE_NAME, name):
                raise ValueError(f"name {name!r} with up to 30 of a to z, digits and _")
        return gates

    @model_validator(mode="after")
    def _is_consistent(self) -> "Species":
        if self.head_width_um > self.head_length_um:
            raise ValueError("head_width_um is larger than head_length_um")
        if self.who_grades and self.progressive != self.medium:
            raise ValueError("with who_grades, progressive is a + b, so it must equal [medium]")
        return self


class Chamber(Profile):
    name: Name
    depth_um: float = Field(ge=2, le=500)
    correction_factor: float = Field(ge=0.5, le=2)
    """Multiplies the concentration."""
