"""Which back end runs a bundle, and why the others cannot."""

import ctypes
import logging
from importlib.util import find_spec
from typing import TYPE_CHECKING

from vetcasa.core.errors import InputError
from vetcasa.inference.agreement import check_against_onnx, check_shortlist
from vetcasa.inference.backend import Backend, BackendError
from vetcasa.inference.bundle import Bundle
from vetcasa.inference.cpu_precision import choose_cpu_variant
from vetcasa.inference.manifest import VariantName
from vetcasa.inference.onnx_runtime import (
    CUDA_PROVIDER,
    CudaBackend,
    OnnxRuntimeBackend,
    import_onnxruntime,
    runtime_obstacle,
)

if TYPE_CHECKING:
    from vetcasa.inference.engines.build import TensorRT
    from vetcasa.inference.engines.cuda import Gpu

BY_PREFERENCE = ("tensorrt", "cuda", "cpu")
BACKENDS = ("auto", *BY_PREFERENCE)
CUDA_VARIANT: VariantName = "fp32"

log = logging.getLogger(__name__)


def open_backend(bundle: Bundle, backend: str = "auto", *, threads: int = 1) -> Backend:
    """Open a back end by name. `threads` is the number of CPU threads inside each call."""
    name = choose_backend(backend)
    if name == "tensorrt":
        from vetcasa.inference.engines.tensorrt_backend import TensorRTBackend

        return TensorRTBackend(bundle, *start_tensorrt())
    if name == "cuda":
        return _open_cuda(bundle)
    variant = choose_cpu_variant(bundle)
    return OnnxRuntimeBackend(bundle.onnx(variant), variant, threads=threads)


def _open_cuda(bundle: Bundle) -> Backend:
    opened = CudaBackend(bundle.onnx(CUDA_VARIANT), CUDA_VARIANT)
    check_against_onnx(bundle, opened)
    if bundle.has_shortlist(CUDA_VARIANT):
        model = bundle.shortlist(CUDA_VARIANT)
        try:
            shortlist = CudaBackend(model, CUDA_VARIANT)
            check_shortlist(bundle, shortlist)
            opened.add_shortlist(shortlist)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            log.warning("No shortlist: %s", error)
    return opened


def choose_variant(bundle: Bundle, backend: str) -> VariantName:
    """Return the variant that a back end would run, without opening it. It is not `auto`."""
    if backend == "tensorrt":
        from vetcasa.inference.engines.cache import EngineCache

        return EngineCache(bundle, *start_tensorrt()).choice().variant
    return CUDA_VARIANT if backend == "cuda" else choose_cpu_variant(bundle)


def choose_backend(requested: str) -> str:
    """Return the back end to use: for `auto` the first that the machine has, else the one named."""
    name = requested.strip().lower()
    if name == "auto":
        return next((name for name in BY_PREFERENCE[:-1] if obstacle(name) is None), "cpu")
    if name not in BY_PREFERENCE:
        raise InputError(requested, "is not a back end", f"choose from {', '.join(BACKENDS)}")
    if name != "cpu" and (cause := obstacle(name)):
        raise InputError(f"--backend {name}", cause, "see docs/install.md, or use --backend cpu")
    return name


def obstacle(backend: str) -> str | None:
    """Return what a back end lacks on this machine, if anything."""
    if backend == "tensorrt":
        if not find_spec("tensorrt"):
            return "TensorRT is not installed"
        if not (find_spec("cuda") and find_spec("cuda.bindings")):
            return "cuda-bindings is not installed"
    elif cause := runtime_obstacle():
        return cause
    if backend == "cuda" and CUDA_PROVIDER not in import_onnxruntime().get_available_providers():
        return "onnxruntime-gpu is not installed, or onnxruntime hides it"
    return None if backend == "cpu" else gpu_obstacle()


def gpu_obstacle() -> str | None:
    """Asks the driver itself, since TensorRT crashes the process where there is none."""
    try:
        status = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        return "no NVIDIA driver is installed"
    return f"the NVIDIA driver finds no GPU open to this user (error {status})" if status else None


def start_tensorrt() -> tuple["TensorRT", "Gpu"]:
    from vetcasa.inference.engines.build import TensorRT
    from vetcasa.inference.engines.cuda import Gpu

    try:
        import tensorrt
    except ImportError as error:
        raise BackendError("TensorRT", f"is installed but does not load ({error})") from error
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < (10, 3):
        raise InputError(
            f"TensorRT {tensorrt.__version__}",
            "is older than 10.3",
            "upgrade it (on a Jetson, to JetPack 6.1 or later), or use --backend cpu",
        )
    return TensorRT(tensorrt), Gpu()
