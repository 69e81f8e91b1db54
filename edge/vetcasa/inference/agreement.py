"""Whether two runs of one network gave the same answer."""

import math

import numpy as np

from vetcasa.inference.backend import Outputs

TOLERANCE = 0.02
"""FP16 arithmetic stays under half of this; a wrong layer or a lost peak goes far past it."""


def output_error(actual: Outputs, expected: Outputs) -> float:
    """The RMS difference in the worst channel, as a share of that channel's spread.

    Channel by channel, because positions in pixels would drown any error in the scores.
    """
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return math.inf
    # A table of boxes comes with its few columns first or last.
    channel = 2 if expected.ndim == 3 and expected.shape[2] < expected.shape[1] else 1
    others = tuple(axis for axis in range(expected.ndim) if axis != channel)
    reference = expected.astype(np.float64)
    difference = np.sqrt(np.square(actual - reference).mean(others))
    # A channel that is nearly constant is held to its size instead.
    spread = np.maximum(reference.std(others), 0.1 * np.abs(reference).mean(others) + 1e-3)
    return float((difference / spread).max())
