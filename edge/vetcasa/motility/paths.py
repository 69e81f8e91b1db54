"""Points sorted into unbroken paths, in µm and seconds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.tracks import Points
from vetcasa.motility.clock import MAX_GAP_S, Clock

Indices = NDArray[np.intp]
Positions = NDArray[np.complex128]
"""x + iy in µm."""

# No sperm covers more than this in one step, so the track has jumped to another cell.
MAX_JUMP_UM = 25
MAX_SPEED_UM_S = 600


@dataclass(frozen=True, slots=True)
class Paths:
    """The measured points of fresh frames, by track and then by time."""

    rows: Indices
    """Where each lies in the points that were given."""
    ranks: Indices
    """Each one's entry in the clock."""
    times_s: NDArray[np.float64]
    positions_um: Positions
    frames: Indices
    """The frames that each stands for: its own, and the filled, missed or repeated ones after."""
    first: Indices
    last: Indices
    """The ends of each path, both included."""


def sort_into_paths(points: Points, clock: Clock, um_per_px: float) -> Paths:
    """`points` is not empty, and each track's points are in order of time."""
    rows = np.argsort(points["track"], kind="stable")
    track = points["track"][rows]
    ranks = np.searchsorted(clock.frame_indices, points["frame"])[rows]
    same_track = np.diff(track) == 0
    linked = same_track & (np.diff(clock.times_s[ranks]) <= MAX_GAP_S)
    frames = np.append(np.where(linked, np.diff(ranks), 1), 1)
    opens = np.append(True, ~linked)

    kept = np.flatnonzero((points["measured"][rows] & clock.fresh[ranks]) | opens)
    rows, ranks, opens = rows[kept], ranks[kept], opens[kept]
    times_s = clock.times_s[ranks]
    positions_um = np.empty(len(rows), np.complex128)
    positions_um.real, positions_um.imag = points["x"][rows], points["y"][rows]
    positions_um *= um_per_px

    step_s = np.diff(times_s)
    opens[1:] |= (step_s <= 0) | (step_s > MAX_GAP_S) | ~points["measured"][rows[:-1]]
    opens[1:] |= np.abs(np.diff(positions_um)) > MAX_JUMP_UM + MAX_SPEED_UM_S * step_s
    first = np.flatnonzero(opens)
    last = np.append(first[1:], len(rows)) - 1
    return Paths(rows, ranks, times_s, positions_um, np.add.reduceat(frames, kept), first, last)


def runs(first: Indices, last: Indices) -> Indices:
    """Every index from each `first` to its `last`."""
    lengths = last - first + 1
    return np.arange(lengths.sum()) + np.repeat(first - np.cumsum(lengths) + lengths, lengths)
