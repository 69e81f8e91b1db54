"""Which frames show something new, and when each was really taken."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Observation
from vetcasa.core.tracks import POINT, Points

MAX_GAP_S = 0.5
"""A track that goes unseen for longer is measured as two."""


@dataclass(frozen=True, slots=True)
class Clock:
    """One entry per frame of the observation."""

    frame_indices: NDArray[np.int32]
    times_s: NDArray[np.float64]
    fresh: NDArray[np.bool_]
    """False where a frame only repeats the one before."""
    frame_s: float
    """The usual time between fresh frames."""


def read_clock(observation: Observation) -> Clock:
    times_s = observation.times_s.astype(np.float64)
    seen, mean_step_px = _mean_steps(observation)
    fresh = ~_repeats(times_s, seen, mean_step_px)
    fresh[1:] &= times_s[1:] > np.maximum.accumulate(times_s)[:-1]
    shown = np.flatnonzero(fresh & seen)
    if len(shown) < 2:
        return Clock(observation.frame_indices, times_s, fresh, 1 / observation.fps)

    if _is_padded(times_s[shown], mean_step_px[shown]):
        every = np.arange(len(times_s))
        times_s = times_s + np.interp(every, shown, _evened(times_s[shown]) - times_s[shown])
    intervals_s = np.diff(times_s[shown])
    return Clock(observation.frame_indices, times_s, fresh, intervals_s[_whole(intervals_s)].mean())


def _mean_steps(observation: Observation) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Per frame: whether it holds a cell, and the mean move since the last frame that did."""
    count = len(observation.frame_indices)
    seen, moved_px, steps = np.zeros(count, bool), np.zeros(count), np.zeros(count)
    previous: Points = np.empty(0, POINT)
    for chunk in observation.tracks.chunks():
        frame, track, x, y, measured = (
            np.concatenate([previous[name], chunk[name]])
            for name in ("frame", "track", "x", "y", "measured")
        )
        previous = chunk[chunk["frame"] == chunk["frame"][-1]]
        rank = np.searchsorted(observation.frame_indices, frame)
        seen[rank[measured]] = True
        span = slice(rank[0], rank[-1] + 1)
        order = np.flatnonzero(measured)
        order = order[np.argsort(track[order], kind="stable")]
        rank = rank[order] - span.start
        follows = (np.diff(track[order]) == 0) & (np.diff(np.cumsum(seen[span])[rank]) == 1)
        step_px = np.hypot(np.diff(x[order]), np.diff(y[order]))
        moved_px[span] += np.bincount(rank[1:][follows], step_px[follows], len(seen[span]))
        steps[span] += np.bincount(rank[1:][follows], minlength=len(seen[span]))
    return seen, np.divide(moved_px, steps, out=np.full(count, np.nan), where=steps > 0)


def _repeats(
    times_s: NDArray[np.float64], seen: NDArray[np.bool_], mean_step_px: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Frames in which nothing moved at all, unless that goes on: then the cells are dead."""
    frozen = mean_step_px == 0
    changes_s = times_s[seen & ~frozen]
    if len(changes_s) < 2:
        return np.zeros(len(times_s), bool)
    lasted_s = np.diff(changes_s, append=times_s[seen][-1])
    return frozen & (lasted_s[np.cumsum(seen & ~frozen) - 1] < MAX_GAP_S)


def _whole(intervals_s: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The intervals that skip no frame."""
    return intervals_s <= 1.5 * np.sort(intervals_s)[len(intervals_s) // 4]


def _is_padded(times_s: NDArray[np.float64], mean_step_px: NDArray[np.float64]) -> bool:
    """Whether a slower camera was padded out to the file's rate, and no frame was lost.

    The cells then move as far across a hole as between neighbouring frames.
    """
    intervals_s, steps_px = np.diff(times_s), mean_step_px[1:]
    whole, known = _whole(intervals_s), steps_px > 0
    across_holes, between = steps_px[~whole & known], steps_px[whole & known]
    if min(len(across_holes), len(between)) < 3:
        return False
    is_regular = np.abs(_evened(times_s) - times_s).max() < 1.5 * intervals_s[whole].mean()
    return bool(is_regular and 0.8 < across_holes.mean() / between.mean() < 1.25)


def _evened(times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    order = np.arange(len(times_s))
    line = np.polyval(np.polyfit(order, times_s, 1), order)
    taper = np.hanning(21)
    return line + np.convolve(times_s - line, taper / taper.sum())[10:-10]
