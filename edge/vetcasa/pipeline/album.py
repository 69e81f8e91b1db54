"""What a field's page shows besides its counted tracks: some frames, and what was not counted."""

from collections import deque

import cv2
import numpy as np

from vetcasa.core.records import CellClass, Detections, Frame, Pixels
from vetcasa.core.sights import REJECTED, Sights
from vetcasa.core.spans import join
from vetcasa.core.tracks import Tracks
from vetcasa.imaging import normalise, rescale_quickly

FILMED_S = 1.0
PICTURES = 15
"""Spread over the first `FILMED_S`. Each costs about a millisecond and 40 kB."""
LEFT_OUT_PICTURES = 6
SIDE_PX = 1280
WAITING_FRAMES = 24
"""More than registration holds back before it says whether a frame is fit."""
MAX_OBJECTS = 100_000


class Album:
    """Filled by `Observer.clip`: `offer` each distinct frame, `add` each fit one, and `finish`."""

    def __init__(self) -> None:
        self.sights = Sights()
        self._waiting: deque[Frame] = deque(maxlen=WAITING_FRAMES)
        self._unfit: dict[int, bytes] = {}
        self._begin(0)

    def _begin(self, time_s: float) -> None:
        self._pictures: dict[int, bytes] = {}
        self._start_s, self._step = time_s, -1
        self._others, self._count = [np.empty(0, REJECTED)], 0

    def offer(self, frame: Frame) -> None:
        self._waiting.append(frame)

    def add(self, frame: Frame, found: Detections, *, starts_over: bool) -> None:
        if starts_over:  # what seemed fit until now was not
            self._unfit |= list(self._pictures.items())[: LEFT_OUT_PICTURES - len(self._unfit)]
            self._begin(frame.time_s)
        self._leave_out_before(frame.index)
        step = int((frame.time_s - self._start_s) * PICTURES / FILMED_S + 0.01)
        if self._step < step < PICTURES:
            self._step, self._pictures[frame.index] = step, _jpeg(normalise(_small(frame.pixels)))
        if self._count < MAX_OBJECTS and found.classes.any():
            others = found.classes != CellClass.SPERM.value
            rows = np.empty(np.count_nonzero(others), REJECTED)
            rows["frame"], rows["kind"] = frame.index, found.classes[others]
            rows["x"], rows["y"] = found.xywh[others, :2].T
            self._others.append(rows)
            self._count += len(rows)

    def finish(self, tracks: Tracks, sperm: Tracks) -> None:
        """Take in the finished tracks, of which those in `sperm` were counted."""
        self._leave_out_before(np.inf)
        is_counted = np.zeros(1 + max((c["track"].max() for c in tracks.chunks()), default=0), bool)
        for points in sperm.chunks():
            is_counted[points["track"]] = True
        parts, count = self._others, 0
        ends = [int(parts[-1]["frame"][-1])] if self._count >= MAX_OBJECTS else []
        for points in tracks.chunks():
            refused = points[~is_counted[points["track"]]]
            rows = np.empty(len(refused), REJECTED)
            rows[["frame", "x", "y"]], rows["kind"] = refused[["frame", "x", "y"]], CellClass.DEBRIS
            parts.append(rows)
            if (count := count + len(rows)) >= MAX_OBJECTS:
                ends.append(int(points["frame"][-1]))
                break
        rejected = join(parts)
        rejected = rejected[np.argsort(rejected["frame"], kind="stable")]
        self.sights = Sights(self._pictures, self._unfit, rejected, min(ends, default=None))

    def _leave_out_before(self, index: float) -> None:
        while self._waiting and self._waiting[0].index <= index:
            frame = self._waiting.popleft()
            if frame.index < index and len(self._unfit) < LEFT_OUT_PICTURES:
                # As filmed, since its fault may be its exposure.
                self._unfit[frame.index] = _jpeg(_small(frame.pixels))


def _small(pixels: Pixels) -> Pixels:
    return rescale_quickly(pixels, min(SIDE_PX / max(pixels.shape), 1))[0]


def _jpeg(pixels: Pixels) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()
