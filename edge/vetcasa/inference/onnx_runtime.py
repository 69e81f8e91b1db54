"""The ONNX Runtime back end."""

import os
from types import ModuleType

import numpy as np

from vetcasa.inference.backend import Backend, Images, Outputs


def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off. It reads the setting only while it loads."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


class OnnxRuntimeBackend(Backend):
    name = "cpu"

    def __init__(self, model: bytes, variant: str, *, threads: int = 1) -> None:
        runtime = import_onnxruntime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # An idle pool that spins takes its cores from the decoder and the tracker.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.variant = variant
        self._session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def run(self, images: Images) -> Outputs:
        return self._session.run(None, {self._input: np.ascontiguousarray(images)})[0]

    def close(self) -> None:
        self._session = None
