"""Everything that was found in a clip, with the class that it was given in the end."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vetcasa.capture import Window
from vetcasa.core.records import CellClass, Detections
from vetcasa.core.spans import SpanReader, join
from vetcasa.core.tracks import POINT, Tracks


class ObjectLog:
    """Filled by `Observer.clip`. It lives in temporary files, as tracks do."""

    def __init__(self) -> None:
        # In these two stores, `track` holds the class.
        self._untracked, self._tracked = Tracks(), Tracks()
        self._offset_px = np.zeros(4, np.float32)
        self._distinct = set[int]()
        self._indices = range(0)

    def add_untracked(self, index: int, found: Detections) -> None:
        others = found[found.classes != CellClass.SPERM]
        points = np.zeros(len(others), POINT)
        points["frame"], points["track"], points["score"] = index, others.classes, others.scores
        points["x"], points["y"], points["w"], points["h"] = others.xywh.T
        self._untracked.append(points)

    def add_tracks(
        self,
        tracks: Tracks,
        sperm: Tracks,
        window: Window,
        distinct: NDArray[np.int32],
        frames_read: int,
    ) -> None:
        kept = list({track for chunk in sperm.chunks() for track in np.unique(chunk["track"])})
        for chunk in tracks.chunks():
            points = chunk.copy()
            is_sperm = np.isin(points["track"], kept)
            points["track"] = np.where(is_sperm, CellClass.SPERM, CellClass.DEBRIS)
            self._tracked.append(points)
        self._offset_px[:2] = window.left, window.top
        self._distinct = set(distinct.tolist())
        self._indices = range(distinct[0], distinct[0] + frames_read)

    def __iter__(self) -> Iterator[tuple[int, Detections]]:
        """Each frame's index and objects. A repeated frame has those of its original."""
        readers = SpanReader(self._tracked), SpanReader(self._untracked)
        for index in self._indices:
            if index in self._distinct:
                points = join([reader.read(index, index) for reader in readers])
                xywh = np.column_stack([points[name] for name in "xywh"]) + self._offset_px
                cells = np.ones(len(points), np.float32)
                found = Detections(xywh, points["score"], points["track"].astype(np.uint8), cells)
            yield index, found
