"""What registration settles about a field's frames: their true times and their poses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.tracks import Tracks

Places = NDArray[np.complex128]
"""x + iy."""


@dataclass(frozen=True, slots=True)
class Poses:
    """How far the picture has moved in each frame, in pixels. It differs from place to place."""

    rows_px: Places
    """For each frame, at evenly spaced rows from the top to the bottom of the middle column.

    A plain shift needs one value. More carry the ripple of a rolling shutter, and with
    `across_px`, rotation and zoom.
    """
    across_px: Places
    """For each frame, how much more the right edge has moved than the left."""
    size_px: tuple[int, int]
    origin_px: tuple[int, int] = (0, 0)

    @property
    def shifts_px(self) -> Places:
        """The movement of the picture as a whole."""
        return self.rows_px.mean(axis=1)

    @property
    def moves(self) -> bool:
        return bool(self.rows_px.any() or self.across_px.any())

    def summed(self) -> "Poses":
        """Return the poses that these make as steps, each from the frame before."""
        rows_px, across_px = self.rows_px.cumsum(axis=0), self.across_px.cumsum()
        return Poses(rows_px, across_px, self.size_px, self.origin_px)

    def offsets_px(self, ranks: int | NDArray[np.intp], places_px: Places) -> Places:
        """Subtract these from places seen in the frames of those ranks, to steady them."""
        across = (places_px.real - self.origin_px[0]) / self.size_px[0] - 0.5
        last = self.rows_px.shape[1] - 1
        down = ((places_px.imag - self.origin_px[1]) / self.size_px[1]).clip(0, 1) * last
        row = down.astype(np.intp)
        above, below = self.rows_px[ranks, row], self.rows_px[ranks, np.minimum(row + 1, last)]
        return above + (below - above) * (down - row) + self.across_px[ranks] * across

    def shows(self, places_px: Places) -> NDArray[np.bool_]:
        """Return whether these places lie within the picture."""
        x, y = places_px.real - self.origin_px[0], places_px.imag - self.origin_px[1]
        return (x >= 0) & (x < self.size_px[0]) & (y >= 0) & (y < self.size_px[1])

    def __getitem__(self, ranks: slice | NDArray[Any]) -> "Poses":
        return Poses(self.rows_px[ranks], self.across_px[ranks], self.size_px, self.origin_px)

    def _at(self, down: NDArray[np.floating]) -> Places:
        places_px = complex(*self.origin_px) + self.size_px[0] / 2 + 1j * self.size_px[1] * down
        ranks = np.arange(len(self.rows_px))[:, None]
        return self.offsets_px(ranks, places_px).astype(self.rows_px.dtype)

    @classmethod
    def join(cls, parts: Sequence["Poses"]) -> "Poses":
        """Return the frames of all these, at the rows of whichever has the most."""
        down = np.linspace(0, 1, max(part.rows_px.shape[1] for part in parts))
        wide = [
            part.rows_px if part.rows_px.shape[1] == len(down) else part._at(down) for part in parts
        ]
        across_px = np.concatenate([part.across_px for part in parts])
        return cls(np.concatenate(wide), across_px, parts[0].size_px, parts[0].origin_px)


@dataclass(frozen=True, slots=True)
class Registration:
    """One entry for each frame of an observation. A frame's rank is its place among these."""

    frame_indices: NDArray[np.int32]
    times_s: NDArray[np.float64]
    """When each was really taken."""
    frame_s: float
    """The usual time between distinct frames."""
    distinct: NDArray[np.bool_]
    """False where a file of tracks only repeats the frame before."""
    shots: NDArray[np.intp]
    """The number of cuts before each frame. No cell can be followed across a cut."""
    poses: Poses | None = None
    """None where the picture never moved, or there is no picture."""
    floating: Tracks | None = None
    """The paths of passive objects that did not move with the picture."""
