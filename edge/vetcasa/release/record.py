"""One revision of a sample: what the store keeps, and what every report is made from."""

from typing import Literal, get_args

from pydantic import Field, model_validator

from vetcasa.core.notices import Notice
from vetcasa.core.quantities import DROPLETS, SOUND_SWIMMERS
from vetcasa.core.results import SampleResult
from vetcasa.core.settings import Stored
from vetcasa.profiles import Chamber, Species
from vetcasa.results.fields.histograms import Histograms
from vetcasa.results.sample import FieldEntry, SampleFacts
from vetcasa.results.values import Value, field_form_values

RECORD_VERSION = 1

Outcome = Literal["pass", "hold", "fail", "incomplete"]
DoseStatus = Literal["made", "incomplete", "too_dilute", "too_few_cells"]
Soundness = Literal["satisfactory", "deferred", "unsatisfactory", "incomplete"]
StandingState = Literal[
    "for_release",
    "held",
    "failed",
    "pooled",
    "under_correction",
    "superseded",
    "recalled",
    "test_only",
]


class Check(Stored):
    name: str
    outcome: Outcome
    reason: str


class Verdict(Stored):
    outcome: Outcome | Soundness
    checks: tuple[Check, ...]


class Doses(Stored):
    count: int | None
    """None when `problem` says why there is no answer."""
    extender_ml: float | None
    """Still to be added."""
    steps: tuple[str, ...] = ()
    """The arithmetic, a line a step."""
    problem: str | None = None
    """In words, for people."""
    status: DoseStatus = "made"
    missing: tuple[str, ...] = ()
    """Why each value that an incomplete sum needs cannot be used."""

    @model_validator(mode="after")
    def _migrate(self) -> "Doses":
        """Fill in the status, which version 0.1.0 stored only in words."""
        if self.problem and self.status == "made":
            status = self.problem.partition(":")[0].lower().replace(" ", "_")
            vars(self)["status"] = status if status in get_args(DoseStatus) else "incomplete"
        return self


class Standing(Stored):
    """Whether a revision's doses may leave the laboratory now. `release.standing` derives it."""

    state: StandingState
    reason: str = ""
    """In words, where the verdict does not say it all."""
    by: int | None = None
    """The sample that causes it."""
    void_labels: tuple[int, ...] = ()
    """The revisions whose printed dose labels no longer hold."""
    update: int = 0
    """How many standings this revision had before this one."""

    @property
    def overrules_verdict(self) -> bool:
        """Whether later events, and not the verdict, decide it."""
        return bool(self.reason) and self.state != "test_only"


class Record(SampleFacts):
    """An assessed sample."""

    record_version: int = RECORD_VERSION
    species: Species | None = None
    """None only where version 0.1.0 stored a sample with no fields."""
    result: SampleResult | None = None
    """What the analyzer measured in the fields that count, with the operator's marks."""
    values: dict[str, Value] = Field(default_factory=dict)
    """What is reported, and what limits and doses use."""
    histograms: Histograms = Field(default_factory=dict)
    """Of the motile cells' speeds."""
    warnings: tuple[Notice, ...] = ()
    verdict: Verdict | None = None
    """None when the protocol sets no limit."""
    doses: Doses | None = None
    """None when the protocol makes none."""
    standing: Standing | None = None
    """The store adds it when the record is read. None if no store keeps the record."""

    @model_validator(mode="after")
    def _migrate(self) -> "Record":
        """Fill in the profiles, which version 0.1.0 stored only within the result."""
        if self.species is None and self.result:
            chamber = self.result.chamber and Chamber.model_validate(self.result.chamber)
            vars(self).update(species=Species.model_validate(self.result.species), chamber=chamber)
        return self

    def with_standing(self, standing: Standing | None) -> "Record":
        return self.model_copy(update={"standing": standing})

    @property
    def is_for_release(self) -> bool:
        return self.standing is not None and self.standing.state == "for_release"

    @property
    def released_doses(self) -> int | None:
        """The doses that may leave the laboratory."""
        return self.doses.count if self.doses and self.is_for_release else None

    @property
    def edition(self) -> tuple[int, int, int]:
        """Sample, revision and update of its standing. Of one sample's, the greater knows more."""
        return self.sample, self.revision, self.standing.update if self.standing else 0

    @property
    def proposals(self) -> dict[str, Value]:
        """The droplets and tail defects that wait to be confirmed. No dose rests on them."""
        return {
            name: value
            for name, value in field_form_values(self.result).items()
            if value.origin == "proposed" and value.value is not None
            if DROPLETS not in self.values or name in SOUND_SWIMMERS
        }

    @property
    def counted_fields(self) -> list[FieldEntry]:
        """The fields behind the result: neither dropped, nor a repeat of another."""
        numbers = {field.field for field in self.result.fields} if self.result else ()
        return [entry for entry in self.fields if entry.number in numbers]
