"""Reading tracks forward, a span of frames at a time, without holding the rest."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from vetcasa.core.tracks import FrameTable, Points


class SpanReader:
    def __init__(self, table: FrameTable) -> None:
        self._chunks = table.chunks()
        self._held: Points = np.empty(0, table.dtype)

    def read(self, first_frame: int, last_frame: int) -> Points:
        """Read the points of these frames, both included. `first_frame` must never go back."""
        parts = [self._held[self._count_before(first_frame) :]]
        while not len(parts[-1]) or parts[-1]["frame"][-1] < last_frame:
            if (chunk := next(self._chunks, None)) is None:
                break
            parts.append(chunk)
        self._held = join(parts) if len(parts) > 1 else parts[0]
        return self._held[self._count_before(first_frame) : self._count_before(last_frame + 1)]

    def _count_before(self, frame: int) -> int:
        return bisect_left(self._held["frame"], frame)  # NumPy would copy the column to search it


def join(parts: Sequence[Points]) -> Points:
    """Concatenate records as bytes, which is several times faster than `np.concatenate`."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
