"""95% intervals from the number of cells and the spread between fields.

A cell seen in sixty frames is one observation, so every count here is in cells per frame.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

Z = 1.96


@cache
def student_t(freedom: int) -> float:
    """Return Student's t at 97.5%, by bisection on Abramowitz and Stegun's 26.7.3 and 26.7.4."""
    odd, steps = freedom % 2, 2 * np.arange(1, freedom // 2)
    ratios = (steps + odd - 1) / (steps + odd)
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        series = (freedom > 1) + np.cumprod(ratios * math.cos(angle) ** 2).sum()
        within = math.sin(angle) * series
        if odd:
            within = (angle + math.cos(angle) * within) / (math.pi / 2)
        low, high = (angle, high) if within < 0.95 else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """Return Student's interval for the mean of two or more values."""
    mean, error = float(np.mean(values)), float(np.std(values, ddof=1)) / math.sqrt(len(values))
    half = student_t(len(values) - 1) * error
    return mean - half, mean + half


def dispersion(
    counts: Sequence[float], totals: Sequence[float], *, is_share: bool
) -> tuple[float, int]:
    """Return the variance between fields over that of counting alone, and the fields used."""
    pairs = [(count, total) for count, total in zip(counts, totals, strict=True) if total > 0]
    rate = sum(counts) / sum(totals)
    unit_variance = rate * (1 - rate) if is_share else rate
    if len(pairs) < 2 or unit_variance <= 1e-12:
        return 0, len(pairs)
    squares = sum((count - rate * total) ** 2 / total for count, total in pairs)
    return squares / unit_variance / (len(pairs) - 1), len(pairs)


def _quantile_squared(ratio: float, fields: int) -> float:
    """Counting error at the normal quantile, plus the spread beyond it at Student's.

    A few fields often agree by luck, so a little less than the counting error is taken off.
    """
    if fields < 2:
        return Z**2
    return Z**2 + student_t(fields - 1) ** 2 * max(ratio - (1 - 0.7 / fields), 0)


def share_interval(counts: Sequence[float], totals: Sequence[float]) -> tuple[float, float]:
    """Return Wilson's interval for the fields' combined share, from 0 to 1."""
    share = sum(counts) / sum(totals)
    spread = _quantile_squared(*dispersion(counts, totals, is_share=True)) / sum(totals)
    half = math.sqrt(spread * max(share * (1 - share), 0) + spread**2 / 4)
    centre = share + spread / 2
    return max((centre - half) / (1 + spread), 0), min((centre + half) / (1 + spread), 1)


def density_interval(counts: Sequence[float], areas: Sequence[float]) -> tuple[float, float]:
    """Return the score interval for the fields' combined count per unit of area."""
    squared = _quantile_squared(*dispersion(counts, areas, is_share=False))
    centre, half = sum(counts) + squared / 2, math.sqrt(squared * sum(counts) + squared**2 / 4)
    return max(centre - half, 0) / sum(areas), (centre + half) / sum(areas)
