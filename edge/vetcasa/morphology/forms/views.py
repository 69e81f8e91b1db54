"""A view of a cell: a square with its head at the top and its midpiece pointing down.

Views have one scale for all species, since a droplet and a midpiece are much the same size in
each. The background is mid-grey, and tails are bright whatever the contrast.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels
from vetcasa.imaging import BACKGROUND, Grey, as_places, rescale, sample_about

VIEW_PX = 48
VIEW_UM_PER_PX = 0.8
HEAD_ROW = 10
"""Enough lies above the head to show a tail that leaves by the other end."""
MIDPIECE_UM = 10
DIRECTIONS = 32
HEAD_GREY = 110
AXIS_WEIGHT = 3

Steps = NDArray[Any]
"""As x + iy."""

_TURNS = np.exp(2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS).astype(np.complex64)
_ROWS, _COLUMNS = np.mgrid[:VIEW_PX, :VIEW_PX].reshape(2, -1)
_VIEW_UM = VIEW_UM_PER_PX * ((_ROWS - HEAD_ROW) - 1j * (_COLUMNS - (VIEW_PX - 1) / 2))
_PAST_NECK_UM = np.array([0, 1, 2, 3, 4.2, 5.5, 7])


class Viewer:
    """Cuts views of the heads at `centres_px` in one picture."""

    def __init__(
        self, pixels: Pixels, centres_px: NDArray[np.floating], head_um: float, um_per_px: float
    ) -> None:
        # Sampling alone would skip over the thin tails of a fine picture.
        shrinks = um_per_px < VIEW_UM_PER_PX / 1.4
        small = rescale(pixels, 1.2 * um_per_px / VIEW_UM_PER_PX) if shrinks else pixels
        factors = np.divide(small.shape, pixels.shape)[::-1]
        self._pixels, self._px_per_um = small, factors.mean() / um_per_px
        self._heads = as_places(centres_px * factors)
        self._reach_um = head_um / 2 + MIDPIECE_UM

        radii_um = np.r_[0.15 * head_um, 0.33 * head_um, 0.5 * head_um + _PAST_NECK_UM]
        rings_um = np.outer(radii_um, _TURNS).ravel()
        around = sample_about(small, self._heads, rings_um, self._px_per_um, dtype=np.float32)
        around = around.reshape(-1, len(radii_um), DIRECTIONS)
        outer = np.sort(around[:, -2:].reshape(-1, 2 * DIRECTIONS), axis=1)
        self._ground = outer[:, DIRECTIONS]
        around -= self._ground[:, None, None]
        strength = np.abs(around[:, :3]).max(axis=(1, 2)) + 1e-3
        # One gain for the picture would let a faint, blurred cell pass for one with no tail.
        usual = np.median(strength)
        around /= strength[:, None, None]
        bright, dark = _tail_scores(around, 1), _tail_scores(around, -1)
        is_bright = bright.max(axis=1).sum() >= dark.max(axis=1).sum()
        self._gain = (HEAD_GREY if is_bright else -HEAD_GREY) / np.sqrt(strength * usual)
        self.directions = _two_best(bright if is_bright else dark)
        """For each cell, the likeliest and the next likeliest way to its tail, as unit steps."""

    def shows_midpiece(self, cells: NDArray[np.intp], directions: Steps) -> NDArray[np.bool_]:
        """Tell for each cell whether the place of a distal droplet is inside the picture."""
        ends = self._heads[cells] + directions * self._reach_um * self._px_per_um
        rows, columns = self._pixels.shape
        return (ends.real > 0) & (ends.real < columns) & (ends.imag > 0) & (ends.imag < rows)

    def views(self, cells: NDArray[np.intp], directions: Steps) -> Grey:
        """Return a view of each of these cells, as [cells, side, side]."""
        gains, turns = self._gain[cells], directions * self._px_per_um
        offsets = BACKGROUND - self._ground[cells] * gains
        grey = sample_about(
            self._pixels, self._heads[cells], _VIEW_UM, turns, gains=gains, offsets=offsets
        )
        return grey.reshape(-1, VIEW_PX, VIEW_PX)


def _tail_scores(around: NDArray[np.float32], sign: int) -> NDArray[np.float32]:
    """Score each direction as the way to a tail that is bright (1) or dark (-1).

    `around` is [cells, radii, directions]. A tail is a ridge that runs unbroken from the neck,
    along the head's axis. A neighbour is stronger, but has a gap before it.
    """
    rings = sign * around[:, 2:]
    ridges = rings - (np.roll(rings, 3, axis=2) + np.roll(rings, -3, axis=2)) / 4
    scores = 0.15 * ridges.clip(-0.1, 0.3).sum(axis=1)
    unbroken = ridges[:, 0]
    for ring in range(1, ridges.shape[1]):
        unbroken = np.minimum(unbroken + 0.02, ridges[:, ring])
        scores += unbroken.clip(-0.05, 0.4)
    head = np.abs(around[:, 1])
    return scores + AXIS_WEIGHT * np.minimum(head, np.roll(head, DIRECTIONS // 2, axis=1))


def _two_best(scores: NDArray[np.float32]) -> Steps:
    best = scores.argmax(axis=1)
    apart = (_TURNS * _TURNS[best, None].conj()).real < 0.3
    return _TURNS[np.column_stack([best, np.where(apart, scores, -np.inf).argmax(axis=1)])]
