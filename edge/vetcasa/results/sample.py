"""The sample that every route builds: what was entered, its settings, and its fields."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, InstanceOf, model_validator

from vetcasa.core.errors import InputError
from vetcasa.core.measures import MeasuredField
from vetcasa.core.notices import Notice
from vetcasa.core.results import Method
from vetcasa.core.settings import Stored
from vetcasa.profiles import Chamber, Protocol, Species
from vetcasa.results.entered import Details, Entries, Mark
from vetcasa.results.fields.duplicates import same_fields
from vetcasa.results.values import Value

MAX_FIELDS = 100
"""Of a sample that the analyzer stores."""

ClockState = Literal["ok", "unset", "backward"]
FileName = Annotated[str, BeforeValidator(lambda name: name.encode(errors="replace").decode())]


def _now() -> datetime:
    return datetime.now().astimezone()


class FieldEntry(Stored):
    """How one field was taken, and what the operator made of it."""

    number: int = 0
    """From 1, given when it joins a sample. It never changes."""
    captured_at: datetime = Field(default_factory=_now)
    since_loading_s: float | None = None
    stage_c: float | None = None
    camera: dict[str, Any] | None = None
    """None for a field from a file."""
    source: FileName = "camera"
    um_per_px: float
    fps: float
    """The nominal rate."""
    dropped_frames: int = 0
    method: Method = Method()
    same_as: tuple[int, ...] = ()
    """The earlier fields that show the same cells."""
    left_out: str | None = None
    """Why the operator dropped it."""
    marks: tuple[Mark, ...] = ()
    form_answers: dict[int, str] = Field(default_factory=dict)
    """By track, the form that the operator saw in each cell that was asked about."""


class Assay(Stored):
    """Values from stills. While it is a proposal, they stay out of `Record.values`."""

    name: str
    stain: str = ""
    model: dict[str, Any] | None = None
    stills: int = 0
    counts: dict[str, int] = Field(default_factory=dict)
    values: dict[str, Value] = Field(default_factory=dict)
    warnings: tuple[Notice, ...] = ()
    """Why values are withheld."""


class Part(Stored):
    """An ejaculate in a pool."""

    sample: int
    revision: int
    animal: str
    ejaculate: str


class Dated(Stored):
    """A sample's times, each with the analyzer's offset from UTC."""

    collected_at: datetime = Field(default_factory=_now)
    """When the semen reached the analyzer; for a pool, its oldest part. Revisions keep it."""
    started_at: datetime = Field(default_factory=_now)
    finished_at: datetime = Field(default_factory=_now)
    clock: ClockState = "ok"

    @model_validator(mode="after")
    def _is_collected_when_started(self) -> "Dated":
        if "collected_at" not in self.model_fields_set:
            vars(self)["collected_at"] = self.started_at
            self.model_fields_set.add("collected_at")
        return self

    @property
    def day(self) -> date:
        """The day to which the sample belongs, in every list and file."""
        return self.collected_at.date()


class SampleFacts(Dated):
    """What a sample and its record share. A sample that no store keeps leaves the defaults."""

    analyzer: str = ""
    sample: int = 0
    revision: int = 1
    """From 1. It is 0 in the record of a sample that is still open."""
    reason: str = ""
    """Why a later revision was made."""
    details: Details
    entries: Entries = Entries()
    protocol: Protocol
    chamber: Chamber | None = None
    fields: tuple[FieldEntry, ...] = ()
    """Those left out too."""
    assays: tuple[Assay, ...] = ()
    pooled_from: tuple[Part, ...] = ()

    def facts(self) -> dict[str, Any]:
        """Return the attributes that a sample and its record share."""
        return {name: getattr(self, name) for name in SampleFacts.model_fields}

    def field(self, number: int) -> FieldEntry:
        """Return the field of that number. Raises `InputError` if there is none."""
        if not 1 <= number <= len(self.fields):
            raise InputError(f"sample {self.sample}", f"has no field {number}", "check the number")
        return self.fields[number - 1]


class Sample(SampleFacts):
    """All that an assessment needs.

    It holds its own species, chamber and protocol, so no change in the set-up can reach it.
    """

    species: Species
    is_state_known: bool = True
    """False for files that were analysed with no state. The details then say fresh."""
    measured: dict[int, InstanceOf[MeasuredField]] = Field(default_factory=dict, exclude=True)
    """Each field by its number, without the operator's marks."""

    @property
    def is_ejaculate(self) -> bool:
        """False for doses that are made already: a retest, or stored semen that makes none."""
        is_stored = self.details.state != "fresh" and self.protocol.dose is None
        return self.details.retest_of is None and not is_stored

    def changed(self, **changes: Any) -> "Sample":
        """Return a copy with these attributes replaced."""
        return self.model_copy(update=changes)

    def unconfirmed(self) -> "Sample":
        """Withdraw the dilution's confirmation, which held for one concentration only."""
        return self.changed(details=self.details.model_copy(update={"dilution_confirmed": False}))

    def with_entries(self, given: Entries) -> "Sample":
        """Change the entries that were given, and keep the others."""
        sample, before = self.changed(entries=self.entries.merged(given)), self.entries
        is_recounted = any(
            getattr(sample.entries, name) != getattr(before, name)
            for name in ("concentration_m_per_ml", "concentration_drawn_from")
        )
        was_counted = before.concentration_m_per_ml or self.fields
        return sample.unconfirmed() if is_recounted and was_counted else sample

    def with_field(self, entry: FieldEntry, field: MeasuredField) -> "Sample":
        """Add a field under the next number, noting the earlier ones that show the same cells."""
        number = len(self.fields) + 1
        found = {"number": number, "same_as": same_fields(field, self.measured)}
        return self.changed(
            fields=(*self.fields, entry.model_copy(update=found)),
            measured=self.measured | {number: field},
        )

    def with_field_changed(self, number: int, **changes: Any) -> "Sample":
        """Change how one field is treated: its marks, or the reason that leaves it out."""
        entry = self.field(number).model_copy(update=changes)
        return self.changed(fields=(*self.fields[: number - 1], entry, *self.fields[number:]))
