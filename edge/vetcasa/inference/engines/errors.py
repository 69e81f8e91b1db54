"""Faults that say nothing lasting about a variant. A plain `BackendError` does."""

from vetcasa.core.errors import InputError
from vetcasa.inference.backend import BackendError


class CudaError(InputError):
    """The GPU's fault: it is never recorded against a variant."""

    def __init__(self, cause: str) -> None:
        super().__init__("CUDA", cause, "check that the GPU has free memory, or use --backend cpu")


class UnexplainedError(BackendError):
    """TensorRT failed in a way that a shortage of memory and an unfit variant have in common."""

    def __init__(self, cause: str) -> None:
        super().__init__("TensorRT", cause)
