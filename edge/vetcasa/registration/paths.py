"""Points sorted into unbroken paths, in µm and seconds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.registration import Places, Poses, Registration
from vetcasa.core.tracks import Points

Indices = NDArray[np.intp]

MAX_GAP_S = 0.5
"""A track that goes unseen for longer is measured as two."""

# No sperm covers more than this in one step, so the track has jumped to another cell.
MAX_JUMP_UM = 25
MAX_SPEED_UM_S = 600


@dataclass(frozen=True, slots=True)
class Paths:
    """The measured points of distinct frames, by track and then by time."""

    rows: Indices
    """Where each lies in the points that were given."""
    ranks: Indices
    """Of each one's frame, in the registration."""
    times_s: NDArray[np.float64]
    positions_um: Places
    """With the picture's movement taken out."""
    seen_um: Places
    """As they lay in the picture."""
    frames: Indices
    """The frames that each stands for: its own, and the filled, missed or repeated ones after."""
    first: Indices
    last: Indices
    """The ends of each path, both included."""


def sort_into_paths(points: Points, registration: Registration, um_per_px: float) -> Paths:
    """Sort points into paths. There must be some, and each track's must be in order of time."""
    rows = np.argsort(points["track"], kind="stable")
    track = points["track"][rows]
    ranks = np.searchsorted(registration.frame_indices, points["frame"])[rows]
    same_track = np.diff(track) == 0
    linked = same_track & (np.diff(registration.times_s[ranks]) <= MAX_GAP_S)
    frames = np.append(np.where(linked, np.diff(ranks), 1), 1)
    opens = np.append(True, ~linked)
    if registration.poses:
        frames *= _is_in_view(points[["x", "y", "measured"]][rows], ranks, registration.poses)

    kept = np.flatnonzero((points["measured"][rows] & registration.distinct[ranks]) | opens)
    rows, ranks, opens = rows[kept], ranks[kept], opens[kept]
    times_s = registration.times_s[ranks]
    positions_um = np.empty(len(rows), np.complex128)
    positions_um.real, positions_um.imag = points["x"][rows], points["y"][rows]
    seen_um = positions_um * um_per_px
    if registration.poses:
        positions_um -= registration.poses.offsets_px(ranks, positions_um)
    positions_um *= um_per_px

    step_s = np.diff(times_s)
    opens[1:] |= (step_s <= 0) | (step_s > MAX_GAP_S) | ~points["measured"][rows[:-1]]
    opens[1:] |= np.abs(np.diff(positions_um)) > MAX_JUMP_UM + MAX_SPEED_UM_S * step_s
    opens[1:] |= np.diff(registration.shots[ranks]) != 0
    first = np.flatnonzero(opens)
    last = np.append(first[1:], len(rows)) - 1
    frames = np.add.reduceat(frames, kept)
    return Paths(rows, ranks, times_s, positions_um, seen_um, frames, first, last)


def _is_in_view(points: Points, ranks: Indices, poses: Poses) -> NDArray[np.bool_]:
    """False where a gap was filled in because a shake had taken the cell out of the picture."""
    in_view = np.ones(len(points), bool)
    filled = np.flatnonzero(~points["measured"])
    before = np.maximum.accumulate(np.arange(len(points)) * points["measured"])[filled]
    seen_px = points["x"][before] + 1j * points["y"][before].astype(np.float64)
    moved_px = poses.offsets_px(ranks[filled], seen_px) - poses.offsets_px(ranks[before], seen_px)
    in_view[filled] = poses.shows(seen_px + moved_px)
    return in_view


def runs(first: Indices, last: Indices) -> Indices:
    """Return every index from each `first` to its `last`."""
    lengths = last - first + 1
    return np.arange(lengths.sum()) + np.repeat(first - np.cumsum(lengths) + lengths, lengths)
