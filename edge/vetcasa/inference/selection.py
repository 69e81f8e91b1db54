"""Which back end runs a bundle."""

from vetcasa.core.errors import InputError
from vetcasa.inference.backend import Backend
from vetcasa.inference.bundle import Bundle
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend

BACKENDS = ("auto", "cpu")


def open_backend(bundle: Bundle, backend: str = "auto", *, threads: int = 1) -> Backend:
    """Open a back end by name. `threads` is the number of CPU threads inside each call."""
    if backend not in BACKENDS:
        raise InputError(backend, "is not a back end", f"choose from {', '.join(BACKENDS)}")
    variant = bundle.manifest.cpu_variant
    return OnnxRuntimeBackend(bundle.onnx(variant), variant, threads=threads)
