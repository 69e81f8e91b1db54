"""What the analyzer is doing, for the screen and the serial host."""

from datetime import datetime
from typing import Literal

from vetcasa.capture.cameras import CameraInfo
from vetcasa.core.settings import Stored
from vetcasa.results.sample import ClockState

State = Literal["idle", "open", "filming", "analysing"]


class InboxProgress(Stored):
    name: str
    """The clip or folder in analysis."""
    frames_done: int
    frames: int | None
    """Both are of the field in hand. Not every file states its length."""
    waiting: int
    """The samples that have been taken, and come after it."""


class Status(Stored):
    version: int
    """It changes when the open sample or the work on it does."""
    analyzer: str
    state: State
    sample: int | None
    fields: int
    """Those that are stored and not left out."""
    fields_waiting: int
    cells_graded: float
    enough_cells: int | None
    since_loading_s: float | None
    camera: CameraInfo | None
    measured_fps: float | None
    dropped_frames: int
    clock: ClockState
    now: datetime
    free_gb: float
    problems: tuple[str, ...]
    inbox: InboxProgress | None = None
