"""Whether two runs of one network gave the same answer."""

import math
from collections.abc import Callable

import numpy as np

from vetcasa.inference.backend import Backend, BackendError, Outputs
from vetcasa.inference.bundle import Bundle
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa.inference.shortlist import LOGIT, SLOT, Shortlist, read_shortlist

TOLERANCE = 0.02
"""FP16 arithmetic stays under half of this; a wrong layer or a lost peak goes far past it."""


def output_error(actual: Outputs, expected: Outputs) -> float:
    """Return the RMS difference in the worst channel, as a share of that channel's spread.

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


def shortlist_error(actual: Shortlist, expected: Shortlist) -> float:
    """Return the worst `output_error` of the sizes, the ranked logits and the votes in both lists.

    Rounding reorders the votes, and changes which of the weakest are listed.
    """
    ours, theirs = (each.votes.reshape(len(each.votes), -1) for each in (actual, expected))
    shared, here, there = np.intersect1d(ours[SLOT], theirs[SLOT], return_indices=True)
    if len(shared) < len(np.unique(theirs[SLOT])) / 2:
        return math.inf
    pairs = [
        (actual.log_sizes, expected.log_sizes),
        (ours[None, LOGIT], theirs[None, LOGIT]),
        (ours[LOGIT:, here], theirs[LOGIT:, there]),
    ]
    return max(output_error(first[None], second[None]) for first, second in pairs)


def check_shortlist(bundle: Bundle, backend: Backend) -> float:
    """Do as `check_against_onnx`, for a back end whose `run` is the shortlist graph."""
    images, expected = bundle.shortlist_reference()

    def error() -> float:
        actual, shape = backend.run(images), images.shape[2:]
        if actual.shape != expected.shape:
            return math.inf
        return max(
            shortlist_error(*(read_shortlist(each, shape, bundle.manifest.input) for each in pair))
            for pair in zip(actual, expected, strict=True)
        )

    return _checked(bundle, backend, error)


def check_against_onnx(bundle: Bundle, backend: Backend) -> float:
    """Return the back end's error on the reference frames. Refuses far more than its variant's."""
    images = bundle.reference_frames()
    if (expected := bundle.reference_outputs()) is None:
        with OnnxRuntimeBackend(bundle.onnx(), "fp32") as reference:
            expected = reference.run(images)
    return _checked(bundle, backend, lambda: output_error(backend.run(images), expected))


def _checked(bundle: Bundle, backend: Backend, measure: Callable[[], float]) -> float:
    # The variant's own error is the one recorded at export: ONNX Runtime 1.23, the newest for
    # JetPack 6, gets FP16 Q/DQ pairs wrong. Rounding differs between runtimes, so a right back
    # end's error is about as large, but not the same.
    allowed = TOLERANCE + 1.5 * bundle.manifest.variant_errors.get(backend.variant, 0)
    # Twice, since a GPU's second run is its captured graph's.
    error = max(measure() for _ in range(2))
    if error > allowed:
        cause = f"output is {error:.1%} from the ONNX model's, where {allowed:.1%} is allowed"
        raise BackendError(backend.name, cause)
    return error
