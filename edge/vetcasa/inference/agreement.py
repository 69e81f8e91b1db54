"""Whether two runs of one network gave the same answer."""

import math

import numpy as np

from vetcasa.inference.backend import Backend, BackendError, Images, Outputs
from vetcasa.inference.bundle import Bundle
from vetcasa.inference.manifest import VariantName
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend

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


def check_against_onnx(bundle: Bundle, backend: Backend, images: Images) -> float:
    """The back end's error against the FP32 ONNX model. More than its variant's own is refused."""

    def on_cpu(variant: VariantName) -> Outputs:
        with OnnxRuntimeBackend(bundle.onnx(variant), variant) as reference:
            return np.concatenate([reference.run(image[None]) for image in images])

    expected = on_cpu("fp32")
    # Export accepted the variant with the error that its ONNX file has. Rounding differs between
    # runtimes, so a right back end's error is about as large, but not the same.
    allowed = TOLERANCE + 1.5 * output_error(on_cpu(backend.variant), expected)
    # Twice, since a GPU's second run is its captured graph's.
    error = max(output_error(backend.run(images), expected) for _ in range(2))
    if not error <= allowed < math.inf:
        cause = f"output is {error:.1%} from the ONNX model's, where {allowed:.1%} is allowed"
        raise BackendError(backend.name, cause)
    return error
