"""What every kind of camera provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cv2

from vetcasa.core.records import Pixels


@dataclass(frozen=True, slots=True)
class CameraInfo:
    """As read back from the camera, which may have rounded what was asked for."""

    identity: str
    mode: str
    """All that changes the size of a pixel. A scale holds for one identity and mode."""
    width: int
    height: int
    fps: float
    exposure_us: float | None
    gain: float | None
    locked: bool
    """Whether exposure and gain are known to be fixed."""


@dataclass(frozen=True, slots=True)
class Shot:
    sequence: int
    """Rises by one for each exposure that is known of, delivered or not."""
    time_s: float
    """When it was captured or, with `Source.stamps_arrival`, when it came. From any origin."""
    pixels: Pixels
    raw: Pixels | None = None
    """What a colour camera sent, for `Source.colour`."""
    last: bool = False
    """The next shot will not follow on from this one."""


class Source(ABC):
    """One connection to a camera, used by one thread. Any failure raises and ends it."""

    info: CameraInfo
    """Set by the time of the first shot."""
    can_stall = True
    stamps_arrival = False
    """Then its shots may be late, and it may lose some without counting them."""

    @abstractmethod
    def read(self, timeout_s: float) -> Shot | None:
        """Read the next shot, or None if none came in time."""

    @abstractmethod
    def close(self) -> None: ...

    def cue(self, field: int, seconds: float) -> None:  # noqa: B027
        """Get ready to be filmed for `seconds`, or with 0, only to show that field."""

    def colour(self, shot: Shot) -> Pixels:
        """Return the shot as BGR. Unlike the rest, it is called from any thread."""
        return cv2.cvtColor(shot.pixels, cv2.COLOR_GRAY2BGR)
