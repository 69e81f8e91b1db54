"""A container's timestamps to seconds.

Matroska and WMV round time to milliseconds, and headers often misstate the rate. So the rate
comes from the stamps, and a stamp within one tick of that rate's grid is moved onto it.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np

MIN_UNBROKEN_SHARE = 0.2


def recorded_fps(
    stamps: Sequence[int], tick_s: Fraction, declared: Iterable[Fraction | None]
) -> float | None:
    """The rate that the first stamps follow, dropped frames aside, or else their mean rate."""
    times_s = np.unique(stamps) * float(tick_s)
    if len(times_s) < max(2, len(stamps) / 2):
        return None
    times_s -= times_s[0]
    mean_fps = float((len(times_s) - 1) / times_s[-1])
    for fps in [*(float(rate) for rate in declared if rate), float(round(mean_fps))]:
        periods = times_s * fps
        on_grid = np.abs(periods - periods.round()).max() <= fps * float(tick_s) + 1e-9
        if on_grid and np.mean(np.diff(periods.round()) == 1) >= MIN_UNBROKEN_SHARE:
            return fps
    return mean_fps


class Clock:
    """Counts frame periods from the first frame, so that a rate given by the user keeps gaps."""

    def __init__(self, tick_s: Fraction, fps: float | None) -> None:
        self._periods_per_tick = float(tick_s) * fps if fps else None
        self._origin: float | None = None
        self._periods = -1.0

    def periods(self, stamp: int | None) -> float:
        """A frame whose stamp is missing, or no later than the last, follows by one period."""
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
