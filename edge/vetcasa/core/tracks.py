"""Finished tracks. They live in a temporary file, so a long clip costs no more memory."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

POINT = np.dtype(
    [
        ("time_s", np.float64),
        ("frame", np.int32),  # the input's frame index, from 0
        ("track", np.int32),  # from 1
        ("live_id", np.int32),  # what `update` returned for this detection; -1 for none
        ("x", np.float32),  # centre and size, in the input's pixels
        ("y", np.float32),
        ("w", np.float32),
        ("h", np.float32),
        ("score", np.float32),
        ("measured", np.bool_),  # False where a gap was filled in
    ]
)
Points = NDArray[Any]
"""An array of `POINT`."""

CHUNK_POINTS = 16_384


class FrameTable:
    """Records that have a `frame`, in the order of it."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.dtype = dtype
        self._file = tempfile.SpooledTemporaryFile(CHUNK_POINTS * dtype.itemsize)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._chunk_sizes: list[int] = []

    def append(self, points: Points) -> None:
        """Add whole frames, in order, that come after those already held."""
        self._file.seek(0, 2)
        while len(points):
            last_frame = points["frame"][min(CHUNK_POINTS, len(points)) - 1]
            size = int(np.searchsorted(points["frame"], last_frame, side="right"))
            self._file.write(points[:size].tobytes())
            if self._chunk_sizes and self._chunk_sizes[-1] + size <= CHUNK_POINTS:
                self._chunk_sizes[-1] += size
            else:
                self._chunk_sizes.append(size)
            points = points[size:]

    def chunks(self) -> Iterator[Points]:
        """Read-only runs of whole frames, in order. No run is empty."""
        offset = 0
        for size in self._chunk_sizes:
            self._file.seek(offset)
            data = self._file.read(size * self.dtype.itemsize)
            offset += len(data)
            yield np.frombuffer(data, self.dtype)


class Tracks(FrameTable):
    """Points in frame order. Iterating gives one array of points per track."""

    def __init__(self, points: Points | None = None) -> None:
        super().__init__(POINT)
        if points is not None:
            self.append(points[np.argsort(points["frame"], kind="stable")])

    @property
    def points(self) -> Points:
        """Every point at once."""
        return np.concatenate([np.empty(0, POINT), *self.chunks()])

    def __iter__(self) -> Iterator[Points]:
        points = self.points
        points = points[np.argsort(points["track"], kind="stable")]
        starts = np.unique(points["track"], return_index=True)[1]
        return iter(np.split(points, starts)[1:])

    def __len__(self) -> int:
        return len({track for chunk in self.chunks() for track in np.unique(chunk["track"])})
