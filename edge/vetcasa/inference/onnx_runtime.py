"""The ONNX Runtime back ends: the CPU, and CUDA on a desktop."""

import os
import sys
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from vetcasa.core.errors import InputError
from vetcasa.core.machine import cores_switched_off
from vetcasa.inference.backend import Backend, Images, Outputs
from vetcasa.inference.bundle import DEFAULT_BUNDLE, onnx_file
from vetcasa.inference.manifest import CPU_VARIANTS, VariantName

CUDA_PROVIDER = "CUDAExecutionProvider"
ALL_CORES = "switch them all on: on a Jetson, choose such a power mode with nvpmodel"
_TRIAL = """
import sys, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
"""


@cache
def runtime_obstacle() -> str | None:
    """Say why ONNX Runtime must not be loaded here, if it must not.

    On Arm boards with cores switched off, some versions abort the process as they load or open a
    model. Nothing can catch that, so where cores are off a child process tries first.
    """
    if not (cores := cores_switched_off()):
        return None
    import subprocess

    command = [sys.executable, "-c", _TRIAL, str(DEFAULT_BUNDLE / onnx_file("fp32"))]
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    if subprocess.run(command, env=quiet, capture_output=True).returncode >= 0:
        return None
    return f"ONNX Runtime crashes as it starts, since {cores}"


def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off. It reads the setting only while it loads."""
    if cause := runtime_obstacle():
        raise InputError("processor", cause, ALL_CORES)
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


class OnnxRuntimeBackend(Backend):
    name = "cpu"
    _provider: tuple[str, dict[str, str]] = ("CPUExecutionProvider", {})

    def __init__(self, model: bytes, variant: VariantName, *, threads: int = 1) -> None:
        runtime = import_onnxruntime()
        options = runtime.SessionOptions()
        if variant not in CPU_VARIANTS:
            # Run as written, as a stand-in for a GPU. Fused for x86, signed INT8 saturates.
            options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it would reserve each size of input's memory twice
        # An idle pool that spins takes its cores from the decoder and the tracker.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.variant = variant
        try:
            self._session: Any = runtime.InferenceSession(model, options, [self._provider])
        except Exception as error:  # its errors share no narrower base
            source = f"onnxruntime {runtime.__version__}"
            remedy = "upgrade it, or export the bundle anew"
            raise InputError(source, f"cannot load the model ({error})", remedy) from error
        self._session.disable_fallback()
        self._input = self._session.get_inputs()[0].name

    def run(self, images: Images) -> Outputs:
        return self._session.run(None, {self._input: np.ascontiguousarray(images)})[0]

    def close(self) -> None:
        self._session = None


class CudaBackend(OnnxRuntimeBackend):
    name = "cuda"
    batch = 8
    # The default search times cuDNN's algorithms at each start, so its pick can vary.
    _provider = (CUDA_PROVIDER, {"cudnn_conv_algo_search": "HEURISTIC"})
    _shortlist: Backend | None = None

    def __init__(self, model: bytes, variant: VariantName) -> None:
        import_onnxruntime().preload_dlls()  # CUDA and cuDNN, where pip installed them
        super().__init__(model, variant)
        # A provider that fails to start is only logged, and the session runs on the CPU.
        if CUDA_PROVIDER not in self._session.get_providers():
            raise InputError(
                "onnxruntime-gpu",
                "could not start CUDA",
                "install the CUDA and cuDNN that it needs, or use --backend cpu",
            )

    def add_shortlist(self, shortlist: Backend) -> None:
        """Take over a back end that runs this network's shortlist graph."""
        self._shortlist, self.has_shortlist = shortlist, True

    def run_shortlist(self, images: Images) -> Outputs | None:
        return self._shortlist.run(images) if self._shortlist else None

    def close(self) -> None:
        super().close()
        if self._shortlist:
            self._shortlist.close()
