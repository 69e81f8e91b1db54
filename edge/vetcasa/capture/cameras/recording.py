"""One field's frames, held in memory from the camera until the analysis is done with them."""

import math
import threading
from collections.abc import Generator
from itertools import count

from vetcasa.capture.cameras.source import CameraInfo, Shot
from vetcasa.core.errors import UnavailableError
from vetcasa.core.records import Frame

RATE_MARGIN = 1.05
"""Room for a camera that runs faster than it says."""


class Recording:
    def __init__(self, info: CameraInfo, seconds: float, field: int) -> None:
        self.info, self.seconds, self.field = info, seconds, field
        self.dropped_frames = 0
        self.filming = True
        self._capacity = max(math.ceil(seconds * info.fps * RATE_MARGIN), 2)
        self.size_bytes = self._capacity * info.width * info.height
        """Its share of the buffer."""
        self._frames: list[Frame] = []
        self._origin = (0, 0.0)
        self._failure: tuple[str, str] | None = None
        self._changed = threading.Condition()

    def frames(self) -> Generator[Frame, None, None]:
        """Yield every frame from the first, as it arrives. Dropped ones leave holes."""
        for position in count():
            with self._changed:
                while self.filming and position >= len(self._frames):
                    self._changed.wait()
                self._raise_failure()
                if position >= len(self._frames):
                    return
                frame = self._frames[position]
            yield frame

    def wait(self) -> None:
        """Block until the filming ends. Raises if it was cut short."""
        with self._changed:
            self._changed.wait_for(lambda: not self.filming)
            self._raise_failure()

    def release(self) -> None:
        self._end(("the recording was given up", "capture the field again"))

    def add(self, shot: Shot) -> None:
        with self._changed:
            if not self.filming:
                return
            if not self._frames:
                self._origin = shot.sequence, shot.time_s
            index, time_s = shot.sequence - self._origin[0], shot.time_s - self._origin[1]
            self.dropped_frames = index - len(self._frames)
            self._frames.append(Frame(index, time_s, shot.pixels))
            long_enough = index > 0 and time_s + 1.5 / self.info.fps > self.seconds
            self.filming = not (long_enough or shot.last or len(self._frames) == self._capacity)
            self._changed.notify_all()

    def interrupt(self, problem: str) -> None:
        """Break the recording off. One that is already whole keeps its frames."""
        with self._changed:
            if self.filming:
                self._end((f"was lost while filming ({problem})", "capture the field again"))

    def _end(self, failure: tuple[str, str]) -> None:
        with self._changed:
            self._failure = self._failure or failure
            self._frames, self.size_bytes, self.filming = [], 0, False
            self._changed.notify_all()

    def _raise_failure(self) -> None:
        if self._failure:
            raise UnavailableError("camera", *self._failure)
