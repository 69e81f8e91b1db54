"""The one factor that describes the ratios between two ways of counting."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vetcasa.results.intervals import mean_interval

MAX_SPREAD = 0.25
"""Of the ratios about their mean. Past it, one factor does not describe them."""


@dataclass(frozen=True, slots=True)
class MeanRatio:
    mean: float
    interval_95: tuple[float, float]
    spread: float
    """The SD of their logarithms."""
    odd_one: int | None
    """The place of the ratio that is furthest out, if they spread by over `MAX_SPREAD`."""


def mean_ratio(ratios: Sequence[float]) -> MeanRatio:
    """Return the geometric mean, since the errors of counting and pipetting grow with the count."""
    logs = np.log(ratios)
    spread, (low, high) = float(logs.std(ddof=1)), map(math.exp, mean_interval([*logs]))
    odd_one = int(np.abs(logs - np.median(logs)).argmax()) if spread > MAX_SPREAD else None
    return MeanRatio(math.exp(logs.mean()), (low, high), spread, odd_one)
