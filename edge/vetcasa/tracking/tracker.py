"""The tracker that callers hold: it checks their input and stores what the native core settles."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.limits import MAX_CELLS_PER_FRAME, check_cell_count
from vetcasa.core.records import Pixels
from vetcasa.core.registration import Places
from vetcasa.core.tracks import CHUNK_POINTS, POINT, Tracks
from vetcasa.registration.live import RecentFlow, Steadier
from vetcasa_native.tracking.engine import BadRow, Engine, PileUp, check_rows

Floats = NDArray[np.float32]

_MAX_INDEX = 2**31 - 2
_GREYS = (np.dtype(np.uint8), np.dtype(np.uint16))


class Cue(Protocol):
    """Something that a tracker reads from the picture before it matches a frame."""

    def __call__(self, pixels: Pixels, xyxy: Floats, scores: Floats) -> None: ...


class Tracker:
    """Follows the cells of one field. Make one with `create_tracker`."""

    def __init__(
        self,
        engine: Engine,
        fps: float,
        um_per_px: float,
        steadier: Steadier | None = None,
        cue: Cue | None = None,
    ) -> None:
        self._engine, self._fps, self._steadier, self._cue = engine, fps, steadier, cue
        self.needs_frames = cue is not None
        self._flow = RecentFlow(fps, um_per_px)
        self._tracks = Tracks()
        self._index, self._time_s = -1, -math.inf
        self._finished = False

    @property
    def drift_um_s(self) -> tuple[float, float] | None:
        """The flow in the last second as x and y, or None if too few passive objects show it."""
        velocity = self._flow.velocity_um_s()
        return None if velocity is None else (velocity.real, velocity.imag)

    def update(
        self,
        xyxy: ArrayLike,
        scores: ArrayLike,
        *,
        time_s: float | None = None,
        frame: Pixels | None = None,
        index: int | None = None,
        offsets_px: Places | None = None,
    ) -> NDArray[np.int32]:
        """Take one frame's boxes, and return the id of each as known now, or -1.

        `index` is the frame's place in the input, by default one after the last. `time_s` is by
        default that many frames after the last, and `frame` is the grey picture. `offsets_px` is
        how far the picture has moved at each box since the first frame, as x + iy.
        """
        if self._finished:
            raise RuntimeError("this tracker is finished; create one for each field")
        index = self._index + 1 if index is None else index
        if not self._index < index <= _MAX_INDEX:
            cause = f"cannot follow frame {self._index}"
            raise InputError(f"frame {index}", cause, "give frames in order, from 0")
        if time_s is None:
            first = self._index < 0
            time_s = (
                index / self._fps if first else self._time_s + (index - self._index) / self._fps
            )
        if not self._time_s < time_s < math.inf:
            cause = f"its time, {time_s} s, is not a number after the last frame's"
            raise InputError(f"frame {index}", cause, "give times that increase")
        boxes, scores = _as_rows(xyxy, scores, index)
        ids = np.empty(len(scores), np.int32)
        try:
            if frame is not None or self._cue or self._steadier:
                self._check_input(frame, boxes, scores, index)
            if self._cue and frame is not None:
                self._cue(frame, boxes, scores)
            if self._steadier and offsets_px is None:
                offsets_px = self._steadier(boxes, frame)
            waiting = self._engine.update(boxes, scores, offsets_px, time_s, index, ids)
        except BadRow as error:
            row = error.args[0]
            cause = f"{boxes[row].tolist()} with score {scores[row]:g} is no detection"
            remedy = "give left <= right and top <= bottom in pixels, and a score from 0 to 1"
            raise InputError(f"frame {index}, row {row}", cause, remedy) from None
        except PileUp:
            self._index, self._time_s = index, time_s
            cause = "hundreds of boxes lie within reach of one another"
            remedy = "remove duplicate boxes, and check the scale"
            raise InputError(f"frame {index}", cause, remedy) from None
        self._index, self._time_s = index, time_s
        self._flow.add(time_s, boxes, ids)
        if waiting >= CHUNK_POINTS:
            self._tracks.append(np.frombuffer(self._engine.take(), POINT))
        return ids

    def finish(self) -> Tracks:
        """Return the tracks in hindsight: gaps filled, false ones dropped, numbered from 1."""
        if not self._finished:
            self._tracks.append(np.frombuffer(self._engine.finish(), POINT))
            self._finished, self._cue = True, None
        return self._tracks

    def _check_input(self, frame: Pixels | None, xyxy: Floats, scores: Floats, index: int) -> None:
        if frame is None and self.needs_frames:
            cause = "this tracker compares how cells look, and was given no picture"
            raise InputError(f"frame {index}", cause, "give the video, or use ocsort")
        if frame is not None and (frame.ndim != 2 or frame.dtype not in _GREYS or not frame.size):
            cause = f"the picture is {frame.dtype} of shape {frame.shape}"
            raise InputError(f"frame {index}", cause, "give grey uint8 or uint16 rows")
        check_rows(xyxy, scores)


def _as_rows(xyxy: ArrayLike, scores: ArrayLike, index: int) -> tuple[Floats, Floats]:
    boxes, scores = np.ascontiguousarray(xyxy, np.float32), np.ascontiguousarray(scores, np.float32)
    count = len(scores)
    if boxes.shape != (count, 4) or scores.ndim != 1:
        if boxes.size or scores.size:
            cause = f"boxes of shape {boxes.shape} come with scores of shape {scores.shape}"
            raise InputError(f"frame {index}", cause, "give N x 4 boxes and N scores")
        return boxes.reshape(0, 4), scores.reshape(0)
    if count > MAX_CELLS_PER_FRAME:
        check_cell_count(f"frame {index}", count)
    return boxes, scores
