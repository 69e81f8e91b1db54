"""What people tell the analyzer about a sample, at the bench, over serial or in a file."""

import unicodedata
from typing import Annotated, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from vetcasa.core.forms import form_named
from vetcasa.core.settings import Checked
from vetcasa.results.collection_time import plain_collection_time

REMARK_CHARS = 400
SemenState = Literal["fresh", "cooled", "thawed"]
Liquid = Literal["raw", "extended"]
"""What a count was drawn from: the semen before the extender went in, or after."""
STATES = get_args(SemenState)


def as_reason(text: str) -> str:
    """Return the text as one line of a remark's length, or empty if nothing was said."""
    return " ".join(text.split())[:REMARK_CHARS]


def _one_line(text: str) -> str:
    """One spelling for each name, so that a search finds it."""
    if any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in text):
        raise ValueError("must be one line, with no control characters")
    return unicodedata.normalize("NFC", " ".join(text.split()))


Text = Annotated[str, Field(max_length=80), AfterValidator(_one_line)]
Needed = Annotated[Text, Field(min_length=1)]
Remark = Annotated[str, Field(max_length=REMARK_CHARS), AfterValidator(_one_line)]
STAGE_RANGE_C = (-10, 60)
Celsius = Annotated[float, Field(ge=STAGE_RANGE_C[0], le=STAGE_RANGE_C[1])]


class UserInput(Checked):
    model_config = ConfigDict(str_strip_whitespace=True)


class Details(UserInput):
    """What is typed about a sample. The protocol fills in a species, chamber or dilution."""

    animal: Needed
    ejaculate: Text = ""
    breed: Text = ""
    collection_time: Annotated[str, BeforeValidator(plain_collection_time)] = ""
    """As the laboratory states it. The sample's day stays that on which it was started."""
    operator: Text = ""
    protocol: Needed | None = None
    species: Needed | None = None
    chamber: Needed | None = None
    dilution: Needed | None = None
    """For counting: parts of the semen that was drawn + parts of diluent."""
    dilution_confirmed: bool = False
    """The operator stands by a dilution that gives an implausible concentration."""
    objective: Needed | None = None
    volume_ml: float | None = Field(default=None, ge=0.001, le=2000)
    """Of the semen alone."""
    volume_confirmed: bool = False
    """The operator stands by a volume that is implausible for the species."""
    dose_ml: float | None = Field(default=None, ge=0.01, le=1000)
    """Of one straw or dose, where it is such a one that is tested."""
    extender_added_ml: float = Field(default=0, ge=0, le=20_000)
    drawn_from: Liquid | None = None
    """For the slide that is filmed."""
    stage_c: Celsius | None = None
    state: SemenState = "fresh"
    batch: Text = ""
    retest_of: int | None = Field(default=None, ge=1, le=2**62)
    """The sample or pool whose doses are tested again."""
    note: Remark = ""

    @model_validator(mode="after")
    def _says_what_was_counted(self) -> "Details":
        if self.extender_added_ml and self.drawn_from is None:
            raise ValueError("with extender added, drawn_from must say raw or extended")
        return self


UNNAMED = Details(animal="unnamed")
"""The details of a sample from the command line, which asks for no animal."""


class Exam(UserInput):
    """The physical part of a bull's breeding soundness examination."""

    owner: Text = ""
    age_months: float | None = Field(default=None, gt=0, le=360)
    scrotal_cm: float | None = Field(default=None, ge=10, le=70)
    physical: Literal["normal", "may_recover", "unsound"] | None = None
    findings: Remark = ""


class Entries(UserInput):
    """Values from outside the analyzer."""

    concentration_m_per_ml: float | None = Field(default=None, gt=0, le=20_000)
    """Of the semen that was drawn, before any counting dilution."""
    concentration_source: Text = ""
    concentration_drawn_from: Liquid | None = None
    """Needed beside a slide, once extender is in. With no slide, the details say it."""
    viable_pct: float | None = Field(default=None, ge=0, le=100)
    """From a cytometer, a counter or a smear that was read by eye."""
    tally: dict[Needed, Annotated[int, Field(ge=0, le=100_000)]] = Field(default={}, max_length=40)
    """Cells by form: `normal`, or the name of a defect."""
    exam: Exam | None = None

    @field_validator("viable_pct")
    @classmethod
    def _is_in_percent(cls, share: float | None) -> float | None:
        if 0 < (share or 0) < 1:
            raise ValueError("is in percent, so write 80 for 0.8")
        return share

    @field_validator("tally")
    @classmethod
    def _names_forms(cls, tally: dict[str, int]) -> dict[str, int]:
        by_form = {form_named(name): cells for name, cells in tally.items()}
        if len(by_form) < len(tally):
            raise ValueError("one form is counted under two names")
        return by_form

    def merged(self, given: "Entries") -> "Entries":
        """Return these entries with the keys that `given` names changed, in the exam too."""
        named = given.model_fields_set & Entries.model_fields.keys()
        changes = {name: getattr(given, name) for name in named}
        if "concentration_m_per_ml" in changes:  # the old source was the old count's
            changes["concentration_source"] = given.concentration_source
            changes["concentration_drawn_from"] = given.concentration_drawn_from
        if given.exam and self.exam:
            changes["exam"] = self.exam.model_copy(update=given.exam.model_dump(exclude_unset=True))
        return self.model_copy(update=changes)


class Mark(UserInput):
    """A correction: a track that is no cell, or a cell that has no track."""

    kind: Literal["false", "missed"]
    track: int | None = Field(default=None, ge=1, le=2**31 - 1)
    frame: int = Field(default=0, ge=0, le=2**31 - 1)
    x: float = 0
    y: float = 0
    grade: Literal["static", "motile", "progressive"] = "static"
    """Of a missed cell."""

    @model_validator(mode="after")
    def _has_a_track_if_false(self) -> "Mark":
        if (self.kind == "false") != (self.track is not None):
            raise ValueError("a false cell is named by its track, and a missed one has none")
        return self
