"""A sample before it is assessed: what was entered, and how its fields were taken."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from vetcasa.core.notices import Notice
from vetcasa.core.results import Method
from vetcasa.core.settings import Stored
from vetcasa.results.entered import Mark
from vetcasa.results.values import Value

ClockState = Literal["ok", "unset", "backward"]


class FieldEntry(Stored):
    """How one field was taken, and what the operator made of it."""

    number: int
    captured_at: datetime
    since_loading_s: float | None = None
    stage_c: float | None = None
    camera: dict[str, Any] | None = None
    """None for a clip from the inbox."""
    source: str = "camera"
    um_per_px: float
    fps: float
    """The nominal rate."""
    dropped_frames: int = 0
    method: Method = Method()
    same_as: tuple[int, ...] = ()
    """Earlier fields that show the same dead cells in the same places."""
    left_out: str | None = None
    """Why the operator dropped it."""
    marks: tuple[Mark, ...] = ()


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
