"""From cells counted by proposed form, and any answers about some of them, to shares.

Each proposed form is a stratum, whose size is known from all the cells. The answers for a random
few of its cells say what it really holds. The intervals come from posterior draws of both.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.forms import DEFECTS, FIELD_FORMS, GROUP_PARTS, NORMAL
from vetcasa.core.quantities import (
    DEFECT_SHARES,
    DROPLETS,
    MOTILE_SOUND,
    NORMAL_FORMS,
    PROGRESSIVE_SOUND,
    SOUND_TAILS,
)

STATIC, MOTILE, PROGRESSIVE = range(3)
"""How a cell moves. Here `MOTILE` leaves out the progressive cells."""
KNOWN = len(FIELD_FORMS) - 1
"""The forms but `unclear`, which is the last."""
DRAWS = 2000
UNCLEAR_PRIOR = 2
"""Unclear cells are taken to be like the others, with the weight of this many answers."""

Floats = NDArray[Any]


def _prior() -> Floats:
    """What each stratum is taken to hold before any answer, in answers: [proposed, true].

    Each row is about as weak as Jeffreys's. It is fitted for coverage by benchmarks/forms.py.
    """
    prior = np.full((KNOWN, KNOWN), 0.03)
    prior[0] = 0.5, 0.16, 0.16, 0.09, 0.09, 0.07, 0.05
    prior[1:, 0] = 0.3
    np.fill_diagonal(prior, 0.6)
    return prior


def estimate_shares(cells: Floats, answers: Floats, tolerated: Collection[str]) -> dict[str, float]:
    """Return each share, from 0 to 1.

    `cells` is [movement, proposed form], and `answers` is [proposed form, true form]. A stratum
    with no answers is taken at the model's word. Normal forms are the most that they can be, where
    the defects in `tolerated` count as normal.
    """
    contents = _normalised(answers[:KNOWN] + 1e-9 * np.eye(KNOWN))
    judged = cells[:, :KNOWN] @ contents
    alike = _normalised(judged + 1e-3 * _normalised(judged.sum(axis=0)))
    unclear = _normalised(answers[KNOWN] + UNCLEAR_PRIOR * alike)
    shares = _named(judged + cells[:, KNOWN:] * unclear, tolerated)
    return {name: float(share) for name, share in shares.items()}


def corrected_intervals(
    cells: Floats, answers: Floats, tolerated: Collection[str]
) -> dict[str, tuple[float, float]]:
    """Return each share's 95% interval, for the counting of cells and of answers together."""
    rng = np.random.default_rng(0)  # the same answers always give the same result

    def draw(weights: Floats) -> Floats:
        return _normalised(rng.standard_gamma(weights))

    drawn = rng.standard_gamma(
        cells + 0.1 * (cells.sum(axis=1, keepdims=True) > 0), (DRAWS, *cells.shape)
    )
    contents = draw(np.broadcast_to(answers[:KNOWN] + _prior(), (DRAWS, KNOWN, KNOWN)))
    judged = drawn[..., :KNOWN] @ contents
    unclear = draw(answers[KNOWN] + UNCLEAR_PRIOR * _normalised(judged.sum(axis=1)) + 0.02)
    shares = _named(judged + drawn[..., KNOWN:] * unclear[:, None], tolerated)
    limits = np.quantile([*shares.values()], (0.025, 0.975), axis=1).T.tolist()
    best = estimate_shares(cells, answers, tolerated)
    return {
        name: (min(low, best[name]), max(high, best[name]))
        for name, (low, high) in zip(shares, limits, strict=True)
    }


def _normalised(weights: Floats) -> Floats:
    return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)


def _named(cells: Floats, tolerated: Collection[str]) -> dict[str, Floats]:
    """Name the shares of `cells`, which is [..., movement, true form]."""
    shares = cells / cells.sum(axis=(-2, -1), keepdims=True)
    named = {DEFECT_SHARES[name]: shares[..., FIELD_FORMS.index(name)].sum(-1) for name in DEFECTS}
    free = shares[..., FIELD_FORMS.index(NORMAL)]
    return named | {
        **{
            group: (shares @ np.isin(FIELD_FORMS[:KNOWN], parts)).sum(-1)
            for group, parts in GROUP_PARTS.items()
        },
        DROPLETS: named["proximal_droplets_pct"] + named["distal_droplets_pct"],
        NORMAL_FORMS: (shares @ np.isin(FIELD_FORMS[:KNOWN], [NORMAL, *tolerated])).sum(-1),
        SOUND_TAILS: free.sum(-1),
        MOTILE_SOUND: free[..., MOTILE:].sum(-1),
        PROGRESSIVE_SOUND: free[..., PROGRESSIVE],
    }
