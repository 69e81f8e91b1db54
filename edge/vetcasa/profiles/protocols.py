"""A protocol: how a kind of sample is measured, given a verdict and made into doses."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from vetcasa.core.forms import form_named
from vetcasa.core.notices import Code
from vetcasa.core.quantities import QUANTITIES, gate_of
from vetcasa.profiles.dilution import parse_dilution
from vetcasa.profiles.models import Name, Profile, Range

GENERIC = "generic"
"""The protocol that suits any species, and stands in where one has none."""


class Limit(Profile):
    minimum: float | None = Field(default=None, ge=0, le=1e9)
    maximum: float | None = Field(default=None, ge=0, le=1e9)
    hold_margin: float = Field(default=0, ge=0, le=1e9)
    """A value that misses the limit by no more than this is held, not failed."""
    if_measured: bool = False
    """A sample that lacks the value is not incomplete: the limit applies only where it is given."""

    @model_validator(mode="after")
    def _can_be_met_and_missed(self) -> "Limit":
        if self.minimum is None and self.maximum is None:
            raise ValueError("needs a minimum or a maximum")
        if self.maximum is not None and (self.minimum or 0) > self.maximum:
            raise ValueError("minimum is above maximum")
        return self


class DoseRule(Profile):
    cells_millions: float = Field(ge=0.1, le=100_000)
    volume_ml: float = Field(ge=0.01, le=1000)
    counts: Literal["all", "motile", "progressive"]
    normal_only: bool = False
    sound_tails_only: bool = False
    """Count only the cells that have no droplet or tail defect, and move as `counts` asks."""
    freeze_survival_pct: float | None = Field(default=None, gt=1, le=100)
    min_extender_ratio: float | None = Field(default=None, ge=0, le=100)
    """The fewest parts of extender in a dose, to one part of semen."""

    @model_validator(mode="after")
    def _takes_defects_off_once(self) -> "DoseRule":
        if self.normal_only and self.sound_tails_only:
            raise ValueError("normal_only and sound_tails_only would take the defects off twice")
        return self


class ScrotalMinimum(Profile):
    up_to_months: float | None = Field(default=None, gt=0)
    """That age included. None is every older bull."""
    cm: float = Field(ge=10, le=70)


class Protocol(Profile):
    name: Name
    kind: Literal["semen", "soundness"] = "semen"
    species: Name
    starting_values: bool = False
    """The limits are the built-in ones, and every report says so."""
    chamber: Name | None = None
    dilution: Annotated[str, AfterValidator(lambda text: str(parse_dilution(text)))] | None = None
    plausible_m_per_ml: Range | None = None
    """In place of the species' range, as for doses that are tested again."""
    field_s: float = Field(default=1, ge=0.3, le=10)
    enough_cells: int = Field(default=400, ge=1)
    """The bench asks for more fields until this many cells are graded."""
    min_cells: int = Field(default=200, ge=1)
    """A value that rests on fewer cells meets no limit and makes no dose."""
    min_tally_cells: int = Field(default=100, ge=1)
    """The same for a tally or an assay on stills."""
    counted_normal: list[Annotated[str, AfterValidator(form_named)]] = Field(default_factory=list)
    """Forms that are tallied, and count as normal all the same."""
    hold_on: list[Annotated[Code, Field(strict=False)]] = Field(default=[Code.SAME_FIELD])
    """Warnings that keep a sample from passing."""
    limits: dict[str, Limit] = Field(default_factory=dict)
    """By the name of the value."""
    dose: DoseRule | None = None
    scrotal_minima: list[ScrotalMinimum] = Field(default_factory=list)
    immature_months: float = Field(default=0, ge=0)
    """Up to this age, a bull that misses a minimum is deferred, however far he misses."""

    @field_validator("limits")
    @classmethod
    def _names_values(cls, limits: dict[str, Limit]) -> dict[str, Limit]:
        for name, limit in limits.items():
            if name not in QUANTITIES and not gate_of(name):
                raise ValueError(f"{name!r} is not one of {', '.join(QUANTITIES)}, gate_NAME_pct")
            bounds = [bound for bound in (limit.minimum, limit.maximum) if bound]
            if QUANTITIES[name].unit == "%" and not all(1 <= bound <= 100 for bound in bounds):
                raise ValueError(f"{name} is in percent, so write 70 for 0.7, and at most 100")
        return limits

    @model_validator(mode="after")
    def _is_consistent(self) -> "Protocol":
        if self.enough_cells < self.min_cells:
            raise ValueError("enough_cells is below min_cells, so the bench would stop too soon")
        ages = [row.up_to_months for row in self.scrotal_minima]
        if self.kind != "soundness":
            if ages or self.immature_months:
                raise ValueError('scrotal_minima and immature_months need kind = "soundness"')
        elif not self.limits or ages != [*sorted({age for age in ages if age}), None]:
            raise ValueError(
                "a soundness protocol needs limits, and scrotal_minima by rising age "
                "with no up_to_months in the last"
            )
        return self
