"""95% intervals from the number of cells and the spread between fields.

A cell seen in sixty frames is one observation, so every count here is in cells per frame.
"""

import math
from collections.abc import Sequence

import numpy as np

Z = 1.96
# Student's t at 97.5%, by degrees of freedom. Its logarithm is nearly linear in their inverse.
_T = {math.inf: Z, 30: 2.042, 10: 2.228, 6: 2.447, 4: 2.776, 3: 3.182, 2: 4.303, 1: 12.706}


def student_t(freedom: int) -> float:
    return math.exp(np.interp(1 / freedom, [1 / key for key in _T], np.log([*_T.values()])))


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
