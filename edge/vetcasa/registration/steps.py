"""How things moved from one frame to the next. Places and steps are x + iy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.registration import Places

MIN_LANDMARKS = 3
"""Fewer that move alike may be swimmers."""


@dataclass(frozen=True, slots=True)
class Steps:
    """The landmarks that were found both in a frame and in the one before, in its pixels."""

    ids: NDArray[np.intp]
    places: Places
    steps: Places
    correlations: NDArray[np.float64]


NO_STEPS = Steps(np.empty(0, np.intp), np.empty(0, complex), np.empty(0, complex), np.empty(0))


def median_step(steps: Places) -> complex:
    """Return the median along each axis, or 0 of none."""
    if not len(steps):
        return 0
    half = len(steps) // 2
    return complex(np.partition(steps.real, half)[half], np.partition(steps.imag, half)[half])
