"""The tracker that callers hold: it checks their input and stores what the native core settles."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.records import Pixels
from vetcasa.core.tracks import CHUNK_POINTS, POINT, Tracks
from vetcasa_native.casa import Casa
from vetcasa_native.engine import Engine

TRACKERS = ("casa",)


class Tracker:
    def __init__(self, engine: Engine, fps: float) -> None:
        self._engine, self._fps = engine, fps
        self._tracks = Tracks()
        self._index, self._time_s = -1, -math.inf

    def update(
        self,
        xyxy: ArrayLike,
        scores: ArrayLike,
        *,
        time_s: float | None = None,
        frame: Pixels | None = None,
        index: int | None = None,
    ) -> NDArray[np.int32]:
        boxes = np.ascontiguousarray(xyxy, np.float32).reshape(-1, 4)
        self._index = self._index + 1 if index is None else index
        self._time_s = self._index / self._fps if time_s is None else time_s
        ids = np.empty(len(boxes), np.int32)
        scores = np.ascontiguousarray(scores, np.float32)
        if self._engine.update(boxes, scores, self._time_s, self._index, ids) >= CHUNK_POINTS:
            self._tracks.append(np.frombuffer(self._engine.take(), POINT))
        return ids

    def finish(self) -> Tracks:
        self._tracks.append(np.frombuffer(self._engine.finish(), POINT))
        return self._tracks


def create_tracker(name: str = "casa", *, fps: float, um_per_px: float) -> Tracker:
    if name not in TRACKERS:
        raise InputError(name, "no such tracker", f"choose from {', '.join(TRACKERS)}")
    return Tracker(Casa(fps, um_per_px), fps)
