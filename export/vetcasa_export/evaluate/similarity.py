"""How alike labelled and found boxes are. A pair matches from `MATCH` up."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

Boxes = NDArray[np.float64]
"""Rows of centre and size."""
Similarity = Callable[[Boxes, Boxes], NDArray[np.float64]]
Scores = dict[str, float | int | None]

MATCH = 0.5
_TINY = 1e-12


def overlap(labels: Boxes, found: Boxes) -> NDArray[np.float64]:
    """Intersection over union."""
    shared = np.ones((len(labels), len(found)))
    for axis in (0, 1):
        a, a_side = labels[:, axis, None], labels[:, axis + 2, None]
        b, b_side = found[:, axis], found[:, axis + 2]
        shared *= np.clip((a_side + b_side) / 2 - np.abs(a - b), 0, np.minimum(a_side, b_side))
    areas = labels[:, 2:].prod(axis=1)[:, None] + found[:, 2:].prod(axis=1)
    return shared / np.maximum(areas - shared, _TINY)


def nearness(labels: Boxes, found: Boxes) -> NDArray[np.float64]:
    """1 at the label's centre and `MATCH` at half its longer side, whatever the found size."""
    sides = labels[:, 2:].max(axis=1, initial=_TINY)[:, None]
    return np.maximum(1 - cdist(labels[:, :2], found[:, :2]) / sides, 0)


SIMILARITIES: dict[str, Similarity] = {"boxes": overlap, "centres": nearness}
