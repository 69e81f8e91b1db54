"""One revision of a sample: what the store keeps, and what every report is made from."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from vetcasa.core.errors import InputError
from vetcasa.core.notices import Notice
from vetcasa.core.results import SampleResult
from vetcasa.core.settings import Stored
from vetcasa.profiles.protocols import Protocol
from vetcasa.results.entered import Details, Entries
from vetcasa.results.sample import Assay, ClockState, FieldEntry, Part
from vetcasa.results.values import Value

RECORD_VERSION = 1

Outcome = Literal["pass", "hold", "fail", "incomplete"]
Soundness = Literal["satisfactory", "deferred", "unsatisfactory", "incomplete"]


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


class Record(Stored):
    record_version: int = RECORD_VERSION
    analyzer: str
    sample: int
    revision: int
    """From 1. It is 0 in the draft of a sample that is still open."""
    reason: str = ""
    """Why a later revision was made."""
    started_at: datetime
    finished_at: datetime
    """With the analyzer's offset from UTC."""
    clock: ClockState = "ok"
    details: Details
    entries: Entries = Entries()
    protocol: Protocol
    fields: tuple[FieldEntry, ...] = ()
    """Those left out too."""
    assays: tuple[Assay, ...] = ()
    pooled_from: tuple[Part, ...] = ()
    result: SampleResult | None = None
    """What the analyzer measured in the fields that were kept, with the operator's marks."""
    values: dict[str, Value] = Field(default_factory=dict)
    """What is reported, and what limits and doses use."""
    histograms: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """Of the motile cells' speeds."""
    warnings: tuple[Notice, ...] = ()
    verdict: Verdict | None = None
    """None when the protocol sets no limit."""
    doses: Doses | None = None
    """None when the protocol makes none."""

    def field(self, number: int) -> FieldEntry:
        if not 1 <= number <= len(self.fields):
            raise InputError(f"sample {self.sample}", f"has no field {number}", "check the number")
        return self.fields[number - 1]
