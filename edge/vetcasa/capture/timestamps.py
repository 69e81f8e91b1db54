"""A file's timestamps to seconds.

Matroska and WMV round time to milliseconds, and headers often misstate the rate. So the rate
comes from the stamps, and a stamp within one tick of that rate's grid is moved onto it. Stamps
that are plainly times of arrival from a steady camera are moved onto that camera's grid.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from vetcasa.capture.grid import Floats, find_grid

MIN_UNBROKEN_SHARE = 0.2
STRETCH_FRAMES = 1000
"""A long recording is fitted in stretches, since clocks wander."""
OVERLAP_FRAMES = 50
WINDOWS_TICK_S = 1 / 64


@dataclass(frozen=True, slots=True)
class Timing:
    """When a recording's frames were exposed."""

    fps: float
    periods: Floats
    """Each frame's time since the first, in frame periods. It always rises."""
    moved: bool = False
    """Whether any frame was moved by more than the rounding of its stamp."""


def time_frames(
    stamps_s: ArrayLike, tick_s: float, declared: Iterable[Fraction | float | None] = ()
) -> Timing | None:
    """Return the rate and the frames' times that the stamps show, or None if no time passes.

    The stamps are in the frames' order and rounded to `tick_s`. `declared` are rates to try first.
    """
    times_s = np.asarray(stamps_s, np.float64)
    if len(times_s) < 2 or not np.isfinite(times_s).all():
        return None
    times_s = times_s - times_s[0]
    gaps_s = np.diff(times_s)
    if gaps_s.min() < 0 or np.count_nonzero(gaps_s) < len(gaps_s) / 2:
        return None
    mean_fps = float(len(gaps_s) / times_s[-1])
    rates = [*(float(rate) for rate in declared if rate), float(round(mean_fps))]
    for fps in rates:
        periods = (times_s * fps).round()
        on_grid = np.abs(times_s * fps - periods).max() <= fps * tick_s + 1e-9
        steps = np.diff(periods)
        if on_grid and steps.min() > 0 and np.mean(steps == 1) >= MIN_UNBROKEN_SHARE:
            return Timing(fps, periods)
    if _is_clock_tick(times_s):
        line = np.polyfit(order := np.arange(len(times_s), dtype=np.float64), times_s, 1)
        if np.ptp(times_s - np.polyval(line, order)) < 1.2 * WINDOWS_TICK_S:
            return Timing(round(1 / float(line[0]), 3), order, moved=True)
    likeliest = min(rates, key=lambda fps: abs(fps - mean_fps)) or mean_fps
    if steadied := _steadied(times_s, likeliest):
        return steadied
    # Frames that share a stamp are spread over the time up to the next one.
    distinct_s, firsts = np.unique(times_s, return_index=True)
    firsts, periods = np.append(firsts, len(times_s)), distinct_s * mean_fps
    periods = np.interp(np.arange(len(times_s)), firsts, np.append(periods, periods[-1] + 1))
    return Timing(mean_fps, periods)


def _is_clock_tick(times_s: Floats) -> bool:
    """Whether the stamps are those of Windows' clock, which would pass for a rate of 64."""
    ticks = times_s / WINDOWS_TICK_S
    return bool(np.abs(ticks - ticks.round()).max() < 0.07)


def _steadied(times_s: Floats, claimed_fps: float) -> Timing | None:
    """The times on the camera's frame grid, if every stretch of them has one."""
    fps, steps = 0.0, []
    for start in range(0, max(1, len(times_s) - OVERLAP_FRAMES), STRETCH_FRAMES):
        end, before = start + STRETCH_FRAMES + OVERLAP_FRAMES, min(start, OVERLAP_FRAMES)
        if not (grid := find_grid(times_s[start - before : end], 1 / claimed_fps)):
            return None
        slots, period_s = grid
        fps = fps or round(1 / period_s, 6)
        own = np.diff(slots)[before:][: STRETCH_FRAMES if end < len(times_s) else None]
        steps.append(own * round(period_s * fps, 6))
    periods = np.append(0, np.concatenate(steps).cumsum())
    return Timing(fps, periods, moved=True)


class PeriodCounter:
    """Counts frame periods from the first frame, so that a rate given by the user keeps gaps."""

    def __init__(self, tick_s: Fraction, fps: float | None) -> None:
        self._periods_per_tick = float(tick_s) * fps if fps else None
        self._origin: float | None = None
        self._periods = -1.0

    def periods(self, stamp: float | None) -> float:
        """Return a frame's time in periods. A missing or stale stamp follows the last by one."""
        periods = following = self._periods + 1
        if stamp is not None and self._periods_per_tick:
            position = stamp * self._periods_per_tick
            if self._origin is None or position - self._origin < self._periods - 1.5:
                self._origin = position - following  # also where joined clips restart the clock
            periods = position - self._origin
            if abs(periods - round(periods)) <= min(self._periods_per_tick + 1e-9, 0.5):
                periods = round(periods)
        self._periods = periods if periods > self._periods else following
        return self._periods
