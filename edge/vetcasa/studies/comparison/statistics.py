"""How well two methods agree. docs/studies.md defines each figure and names its source."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.results.intervals import Z, mean_interval, student_t

Column = NDArray[np.float64]
Interval = tuple[float, float]
Replicates = Sequence[Sequence[float]]
"""Each sample's readings by one method."""


@dataclass(frozen=True)
class Differences:
    """Bland and Altman's figures."""

    bias: float
    bias_interval_95: Interval
    sd: float
    limits_of_agreement: Interval
    limits_intervals_95: tuple[Interval, Interval]


@dataclass(frozen=True)
class Line:
    """Ours = intercept + slope × reference. Too few pairs give no intervals."""

    slope: float
    intercept: float
    slope_interval_95: Interval | None
    intercept_interval_95: Interval | None


@dataclass(frozen=True)
class Concordance:
    coefficient: float
    interval_95: Interval | None


@dataclass(frozen=True)
class Repeatability:
    samples: int
    """Those with more than one reading."""
    sd: float
    cv_pct: float | None
    coefficient: float
    """Two readings of one sample differ by less, 95 times in 100."""


def bland_altman(differences: Column) -> Differences:
    """Summarise two or more differences."""
    n, bias, sd = len(differences), float(differences.mean()), float(differences.std(ddof=1))
    low, high = _about(bias, Z * sd)
    reach = student_t(n - 1) * sd * math.sqrt(1 / n + Z**2 / (2 * (n - 1)))
    intervals = _about(low, reach), _about(high, reach)
    return Differences(bias, mean_interval([*differences]), sd, (low, high), intervals)


def single_reading_limits(means: Differences, *methods: Replicates) -> Interval:
    """Widen the limits for the means of replicates to those for one reading by each method."""
    variance = means.sd**2
    for readings in methods:
        if within := repeatability(readings):
            variance += (1 - float(np.mean([1 / len(each) for each in readings]))) * within.sd**2
    return _about(means.bias, Z * math.sqrt(variance))


def passing_bablok(reference: Column, ours: Column) -> Line | None:
    """Fit the shifted median of the slopes between all pairs. None if the methods are unrelated."""
    n = len(ours)
    one, other = np.triu_indices(n, 1)
    # Rounded, so that decimal readings which tie do so in binary too.
    runs, rises = ((column[other] - column[one]).round(9) for column in (reference, ours))
    usable = rises != -runs  # neither one point twice, nor a slope of -1
    runs, rises = runs[usable], rises[usable]
    slopes = np.sort(np.divide(rises, runs, out=np.full(len(runs), np.inf), where=runs != 0))
    count, shift = len(slopes), int((slopes < -1).sum())

    def ranked(*ranks: int) -> list[float] | None:
        if not all(rank >= 0 and rank + shift < count for rank in ranks):
            return None
        found = [float(slopes[rank + shift]) for rank in ranks]
        return found if math.isfinite(sum(found)) else None

    def intercept(slope: float) -> float:
        return float(np.median(ours - slope * reference))

    if not (middle := ranked((count - 1) // 2, count // 2)) or (slope := sum(middle) / 2) <= 0:
        return None
    lowest = round((count - Z * math.sqrt(n * (n - 1) * (2 * n + 5) / 18)) / 2)
    if not (ends := ranked(lowest - 1, count - lowest)):
        return Line(slope, intercept(slope), None, None)
    low, high = ends
    return Line(slope, intercept(slope), (low, high), (intercept(high), intercept(low)))


def concordance(reference: Column, ours: Column) -> Concordance | None:
    """Return Lin's coefficient, with its interval by Fisher's z. None if a method never varies."""
    if not (np.ptp(reference) and np.ptp(ours)):
        return None
    spreads, offset = reference.std() * ours.std(), ours.mean() - reference.mean()
    r = float(np.corrcoef(reference, ours)[0, 1])
    c = float(2 * r * spreads / (reference.var() + ours.var() + offset**2))
    if len(ours) < 3 or not r or abs(c) > 1 - 1e-12:
        return Concordance(c, None)
    shift, rest = offset**2 / spreads, 1 - c**2
    variance = (1 - r**2) * c**2 / (rest * r**2) + 2 * c**3 * (1 - c) * shift / (r * rest**2)
    variance -= c**4 * shift**2 / (2 * r**2 * rest**2)
    low, high = _about(math.atanh(c), Z * math.sqrt(max(variance, 0) / (len(ours) - 2)))
    return Concordance(c, (math.tanh(low), math.tanh(high)))


def repeatability(readings: Replicates) -> Repeatability | None:
    """Pool the spread within samples. None if no sample was read twice."""
    repeated = [np.array(each) for each in readings if len(each) > 1]
    if not repeated:
        return None
    squares = sum(((each - each.mean()) ** 2).sum() for each in repeated)
    sd = math.sqrt(squares / sum(len(each) - 1 for each in repeated))
    mean = float(np.concatenate(repeated).mean())
    return Repeatability(len(repeated), sd, 100 * sd / mean if mean else None, Z * 2**0.5 * sd)


def _about(centre: float, reach: float) -> Interval:
    return float(centre - reach), float(centre + reach)
