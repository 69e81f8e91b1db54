"""A camera's shots, numbered and timed by their exposure and not by their arrival."""

from collections import deque
from dataclasses import replace

from vetcasa.capture.cameras.recording import Recording
from vetcasa.capture.cameras.source import Shot, Source
from vetcasa.capture.grid import FrameGrid

PATIENCE_S = 0.3
"""How long the frames after a late one have to catch up, before the gap counts as a loss."""

Filmed = tuple[Shot, Recording | None]
"""A shot, and the recording that was being filmed when it came."""


class Exposures:
    """Holds the shots of one connection until their places on the frame grid are known."""

    def __init__(self, source: Source) -> None:
        self._grid = FrameGrid(source.info.fps, PATIENCE_S) if source.stamps_arrival else None
        self._claimed_fps = source.info.fps
        self._held = deque[Filmed]()
        self._sequence, self._time_s = -1, 0.0

    @property
    def fps(self) -> float:
        """The rate at which the sensor exposes."""
        return 1 / self._grid.period_s if self._grid else self._claimed_fps

    def add(self, shot: Shot, recording: Recording | None, counted: int) -> list[Filmed]:
        """Take a shot, and return those that are now settled, oldest first."""
        if self._grid is None:
            return [(shot, recording)]
        self._held.append((replace(shot, raw=None), recording))
        settled = []
        for slot in self._grid.add(shot.time_s, counted):
            self._sequence += slot.periods
            self._time_s += slot.gap_s
            held, filming = self._held.popleft()
            settled.append((replace(held, sequence=self._sequence, time_s=self._time_s), filming))
        return settled
