"""A recording of one field, whatever holds it."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.records import Frame

Frames = Generator[Frame, None, None]

# Outside this range a file's rate is more often a playback speed or a clock than the camera's.
BELIEVABLE_FPS = (10.0, 500.0)
GIVEN_RATE_TOLERANCE = 0.05
SQUARE_TOLERANCE = 0.01


@dataclass(frozen=True, slots=True)
class Clip:
    path: Path
    fps: float
    """The nominal rate. Each frame carries its own time."""
    frame_count: int | None
    """What the file declares: good for a progress line, not for a result."""
    frames: Callable[[], Frames]
    """Each call streams every frame from the start, as uint8, repeats included."""
    replaced_fps: float | None = None
    """The file's own rate, where it was believable and the caller gave another."""


class MissingRateError(InputError):
    """The frames can be read, but the time between them is unknown."""


def choose_fps(path: Path, given: float | None, recorded: float | None) -> float:
    if given is not None:
        return given
    remedy = "give the camera's rate with --fps"
    if recorded is None:
        raise MissingRateError(path, "records no frame rate", remedy)
    if not _is_believable(recorded):
        raise MissingRateError(path, f"claims an unlikely {recorded:g} frames a second", remedy)
    return recorded


def replaced_fps(chosen: float, recorded: float | None) -> float | None:
    """Return the recorded rate, if it is believable and the chosen one contradicts it."""
    if recorded and _is_believable(recorded) and abs(chosen / recorded - 1) > GIVEN_RATE_TOLERANCE:
        return recorded
    return None


def _is_believable(fps: float) -> bool:
    return BELIEVABLE_FPS[0] <= round(fps, 1) <= BELIEVABLE_FPS[1]


def check_square_pixels(path: Path, width_over_height: float) -> None:
    """Correcting would be a guess: one scale cannot say along which side it was measured."""
    if abs(width_over_height - 1) > SQUARE_TOLERANCE:
        cause = f"its pixels are not square (width / height is {width_over_height:.3f})"
        raise InputError(path, cause, "export it with square pixels and measure the scale there")


def cut_off(path: Path, detail: str) -> InputError:
    return InputError(path, f"is cut off or damaged ({detail})", "copy or record it again")
