"""Times of arrival to times of exposure.

A sensor exposes at a steady rate, but a driver or a recorder stamps each frame when it arrives:
a little late always, and very late after a stall. A late frame and a lost one look the same at
first. They differ in what follows: after a stall the next frames catch up, and after a loss they
never do. Times that follow no steady rate are believed as they are.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MIN_FRAMES = 8
FIRST_FRAMES = 48
"""The first fit waits for this many, or for two seconds."""
WINDOW_FRAMES = 256
"""How many of the latest frames give the rate."""
REFIT_FRAMES = 32
ON_TIME_PERIODS = 0.25
MAX_UNEXPLAINED_SHARE = 0.05
LIGHT_JITTER_PERIODS = 0.08
MAX_LOST_SHARE_IN_JITTER = 0.08
SCATTER_MARGIN = 15
"""Durbin and Watson's statistic is 2 for independent delays and near 0 for a wandering rate. It
must pass 1 by this over the number of frames, since a few frames show little."""
HOLE_COST = 3.0
"""Against the log of each frame's distance from the grid. A fine enough grid fits any times."""


@dataclass(frozen=True, slots=True)
class Slot:
    """Where a frame belongs, from the frame before it."""

    periods: int
    """More than 1 after lost frames."""
    gap_s: float


@dataclass(frozen=True, slots=True)
class _Fit:
    period_s: float
    slots: Floats
    """Each frame's exposure, as a whole number of periods."""
    late: Floats
    """How many periods after its slot each frame came, less the usual delay."""
    has_hole: NDArray[np.bool_]
    """For each interval, whether a frame is missing that the driver did not count."""


class FrameGrid:
    """Gives each frame its slot, in order, as soon as the frames after it show which that is.

    A frame that comes on time is settled at once, and a late one after about `patience_s`.
    `fps` is the rate that the camera claims, which need not be true.
    """

    def __init__(self, fps: float, patience_s: float) -> None:
        self.period_s = self._claimed_s = 1 / fps
        self._patience_s = patience_s
        self._arrivals = deque[tuple[float, int]]()
        self._count = self._unsettled = self._since_fit = 0
        self._origin_s: float | None = None
        """When a frame that is on time arrives, less its count of periods. None off the grid."""

    def add(self, arrival_s: float, counted: int = 1) -> list[Slot]:
        """Take a frame, and return the slots that are now known, for the oldest frames in doubt.

        `counted` is the least number of periods since the last frame, by the driver's own count.
        """
        self._count += counted
        self._arrivals.append((arrival_s, self._count))
        self._unsettled += 1
        self._since_fit += 1
        waited_s = arrival_s - self._arrivals[-self._unsettled][0]
        slots = []
        has_started = len(self._arrivals) >= FIRST_FRAMES or arrival_s - self._arrivals[0][0] >= 2
        if has_started and waited_s >= 1.5 * self._patience_s and self._unsettled >= MIN_FRAMES:
            slots = self._settle(arrival_s - self._patience_s)
        elif self._origin_s is not None and self._since_fit >= REFIT_FRAMES:
            self._settle(-np.inf)
        if self._origin_s is not None:
            late_s = arrival_s - self._origin_s - self._count * self.period_s
            if abs(late_s) < ON_TIME_PERIODS * self.period_s:
                slots += self._caught_up()
        while len(self._arrivals) > WINDOW_FRAMES + self._unsettled:
            self._arrivals.popleft()
        return slots

    def _caught_up(self) -> list[Slot]:
        latest = [count for _, count in islice(reversed(self._arrivals), self._unsettled + 1)]
        self._unsettled = 0
        steps = [latest[at - 1] - latest[at] for at in range(len(latest) - 1, 0, -1)]
        return [Slot(step, step * self.period_s) for step in steps]

    def _settle(self, until_s: float) -> list[Slot]:
        """Fit the grid again, and settle the frames that had arrived by then."""
        times_s, counts = np.array(self._arrivals).T
        self._since_fit = 0
        # After a change of rate, only the latest frames lie on one grid.
        size, least = len(times_s), max(self._unsettled + 1, 3 * MIN_FRAMES)
        while not (fit := _best_fit(times_s[-size:], counts[-size:], self._claimed_s)):
            if size <= least:
                break
            size = max(size // 2, least)
        times_s, counts = times_s[-size:], counts[-size:]
        first = size - self._unsettled
        end = max(first, int(np.searchsorted(times_s, until_s, side="right")))
        self._unsettled = size - end
        if fit:
            self.period_s, last = fit.period_s, end - 1
            self._origin_s = float(times_s[last] - (fit.late[last] + counts[last]) * fit.period_s)
            steps = np.diff(fit.slots, prepend=fit.slots[0] - 1)
            gaps_s = steps * fit.period_s
        else:
            self._origin_s = None
            gaps_s = np.diff(times_s, prepend=times_s[0] - self.period_s)
            steps = np.diff(counts, prepend=counts[0] - 1)  # with no grid, there are no holes in it
        return [Slot(int(steps[at]), float(gaps_s[at])) for at in range(first, end)]


def find_grid(times_s: Floats, claimed_s: float) -> tuple[Floats, float] | None:
    """Return each frame's slot and the period, or None if the recording's rate is not steady."""
    fit = _best_fit(times_s, np.arange(len(times_s), dtype=np.float64), claimed_s)
    return (fit.slots, fit.period_s) if fit else None


def _best_fit(times_s: Floats, counts: Floats, claimed_s: float) -> _Fit | None:
    """The steady rate that best explains the times, or None if none does."""
    times_s, counts = times_s - times_s[0], counts - counts[0]
    if len(times_s) < MIN_FRAMES or times_s[-1] <= 0:
        return None
    fits = []
    for guess_s in _guesses(times_s, counts, claimed_s):
        if _is_steady(fit := _fit(times_s, counts, guess_s, claimed_s)):
            if not fit.has_hole.any():
                return fit
            fits.append(fit)
    return min(fits, key=_cost, default=None)


def _guesses(times_s: Floats, counts: Floats, claimed_s: float) -> Iterator[float]:
    """Periods to start from: as claimed, as if no frame were lost, and as if many were."""
    yield claimed_s
    half, mean_s = len(times_s) // 2, times_s[-1] / counts[-1]
    across_s = (times_s[half:] - times_s[:-half]) / (counts[half:] - counts[:-half])
    yield float(np.median(across_s)) or mean_s
    for interval_s in np.percentile(np.diff(times_s) / np.diff(counts), (50, 25)):
        yield _beat(times_s, max(interval_s, mean_s / 4))


def _beat(times_s: Floats, near_s: float) -> float:
    """The period at which the times are most in phase, which holes and stalls do not change."""
    recent_s = times_s[-WINDOW_FRAMES // 2 :]
    rates = np.linspace(0.8, 1.25, 3 * len(recent_s)) / near_s
    phases = (2 * np.pi * np.outer(rates, recent_s - recent_s[0])).astype(np.float32)
    strengths = np.hypot(np.cos(phases).sum(axis=1), np.sin(phases).sum(axis=1))
    return float(1 / rates[strengths.argmax()])


def _fit(times_s: Floats, counts: Floats, period_s: float, claimed_s: float) -> _Fit:
    for _ in range(3):
        slots = counts + _lost(times_s / period_s - counts)
        period_s = _refined(period_s, slots, times_s)
    late = times_s / period_s - slots
    jitter_s = np.median(np.abs(late - np.median(late))) * period_s
    if abs(period_s - claimed_s) * slots[-1] <= 2 * jitter_s:  # the times cannot tell them apart
        period_s, late = claimed_s, times_s / claimed_s - slots
    return _Fit(period_s, slots, late - np.median(late), np.diff(slots - counts) > 0)


def _lost(behind: Floats) -> Floats:
    """How many frames were lost before each, given how many periods it is behind its count."""
    for_good = np.minimum.accumulate(behind[::-1])[::-1]  # what is never caught up
    phase = np.angle(np.exp(2j * np.pi * for_good).sum()) / (2 * np.pi)
    lost = np.round(for_good - phase)
    # The last frames have had no time to catch up, so there a delay like the others is no loss.
    late = behind - phase - lost
    tail = slice(-MIN_FRAMES // 2, None)
    before, worst = lost[tail.start - 1], np.sort(late[: tail.start])[len(late) * 3 // 4 - 3]
    lost[tail] = np.where(for_good[tail] - phase - before <= 1.5 * worst, before, lost[tail])
    return np.asarray(lost - lost[0])


def _refined(period_s: float, slots: Floats, times_s: Floats) -> float:
    """The period by least squares, without the frames that a stall held up."""
    off_s = times_s - period_s * slots
    off_s = np.abs(off_s - np.median(off_s))
    kept = off_s <= 4 * np.median(off_s)
    centred = slots[kept] - slots[kept].mean()
    return max(float(centred @ times_s[kept] / (centred @ centred)), period_s / 2)


def _is_steady(fit: _Fit) -> bool:
    """Whether delays explain how far the times are from the grid."""
    count = len(fit.late)
    earliest = np.sort(fit.late)[count // 10]
    jitter = -earliest / 1.6  # from the early half of the frames, which no stall has touched
    on_time = np.abs(fit.late - earliest) <= 4 * jitter + 0.05
    # A stall ends with a frame that is on time again, and none is lost on the way there.
    next_on_time = np.minimum.accumulate(np.where(on_time, np.arange(count), count)[::-1])[::-1]
    holes = np.concatenate([[0], fit.has_hole.cumsum(), [-1]])
    stalled = (fit.late > 0) & (holes[next_on_time] == holes[:-1])
    if next_on_time[0] > 2 * fit.late[0] + 2:  # so slow a gain from the start is a faster rate
        stalled[: next_on_time[0]] = False
    if np.sum(~(on_time | stalled)) > max(2, MAX_UNEXPLAINED_SHARE * count):
        return False
    if jitter <= LIGHT_JITTER_PERIODS:
        return True
    # Delays do not add up from frame to frame, as the intervals of a rate that varies do.
    usual = fit.late.clip(-3 * jitter, 3 * jitter)
    is_scatter = np.var(np.diff(usual)) >= (1 + SCATTER_MARGIN / count) * np.var(usual)
    shows_holes = jitter <= 2 * LIGHT_JITTER_PERIODS
    return bool(is_scatter and fit.has_hole.mean() <= MAX_LOST_SHARE_IN_JITTER * shows_holes)


def _cost(fit: _Fit) -> float:
    off_s = np.abs(fit.late) * fit.period_s
    return float(np.log(off_s + 1e-4).sum() + HOLE_COST * fit.has_hole.sum())
