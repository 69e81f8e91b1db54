"""From an ONNX file to an engine plan, by the calls that TensorRT 10.3 to 11 share."""

import math
from dataclasses import dataclass
from typing import Any

from vetcasa.inference.backend import BackendError, power_of_two_from
from vetcasa.inference.engines.errors import CudaError, UnexplainedError
from vetcasa.inference.manifest import InputSpec

Shape = tuple[int, int, int, int]

_SIDE_PX = 1024
_FRAMES = 8
_CROPS = 256
_DOUBLINGS = 2
WORKSPACE_BYTES = 1 << 30
"""TensorRT would try tactics that need all of the GPU's memory, which a Jetson's CPU shares."""
WORKSPACE_BYTES_PER_PIXEL = 48
"""What the detector needs in FP32. That is more only for frames beyond the standard sizes."""


@dataclass(frozen=True)
class Shapes:
    """The inputs that one engine takes."""

    smallest: Shape
    usual: Shape
    largest: Shape

    @classmethod
    def standard(cls, spec: InputSpec) -> list["Shapes"]:
        """The engines that every device gets, smallest first: up to 4096 pixels a side."""
        sides = ((_SIDE_PX << step) // spec.binning for step in range(_DOUBLINGS + 1))
        return list(dict.fromkeys(cls.covering(spec, side, side) for side in sides))

    @classmethod
    def covering(cls, spec: InputSpec, height: int = 1, width: int = 1) -> "Shapes":
        """The smallest standard engine that takes such frames, or else one for them alone.

        An engine reserves memory for its largest input, so its batch shrinks as frames grow.
        """
        if spec.crop_px:
            crop = (spec.channels, spec.crop_px, spec.crop_px)
            return cls((1, *crop), (_CROPS // 4, *crop), (_CROPS, *crop))
        if spec.letterbox_px:
            rows, columns = spec.letterbox_px
            least = min(rows, spec.multiple_px), min(columns, spec.multiple_px)
            return cls((1, 1, *least), (_FRAMES, 1, rows, columns), (_FRAMES, 1, rows, columns))
        whole = height * spec.binning, width * spec.binning
        rows, columns = (max(_SIDE_PX, power_of_two_from(side)) for side in whole)
        if max(rows, columns) <= _SIDE_PX << _DOUBLINGS:
            rows = columns = max(rows, columns)
        batch = max(1, _FRAMES * _SIDE_PX**2 // (rows * columns))
        step = spec.multiple_px

        def padded(side: int) -> int:
            return -(-side // spec.binning // step) * step

        return cls(
            (1, 1, step, step),
            (batch, 1, padded(rows * 15 // 32), padded(columns * 5 // 8)),  # 640 x 480 in 1024
            (batch, 1, padded(rows), padded(columns)),
        )


class TensorRT:
    """The library, with the logger and the runtime that must outlive its engines."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.version = module.__version__
        self._logger = module.Logger(module.Logger.ERROR)
        self._runtime: Any = None

    def build(self, model: bytes, shapes: Shapes, timings: bytearray | None = None) -> bytes:
        """A plain plan. It is strongly typed: every layer's precision is the ONNX file's.

        `timings` is a timing cache, which may be empty. This build's measurements are added to it.
        """
        trt = self.module
        builder = trt.Builder(self._logger)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, self._logger)
        if not parser.parse(model):
            faults = "; ".join(parser.get_error(i).desc() for i in range(parser.num_errors))
            raise BackendError("TensorRT", f"cannot read the model ({faults})")
        profile = builder.create_optimization_profile()
        profile.set_shape(network.get_input(0).name, shapes.smallest, shapes.usual, shapes.largest)
        config = builder.create_builder_config()
        config.add_optimization_profile(profile)
        workspace = max(WORKSPACE_BYTES, WORKSPACE_BYTES_PER_PIXEL * math.prod(shapes.largest))
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace)
        # The configuration does not own the cache, so this name keeps it alive.
        known = None if timings is None else config.create_timing_cache(bytes(timings))
        if known is not None:
            config.set_timing_cache(known, ignore_mismatch=False)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise UnexplainedError("cannot build an engine from the model")
        if known is not None and timings is not None:
            timings[:] = bytes(known.serialize())
        return bytes(plan)

    def load(self, plan: bytes) -> Any:
        if self._runtime is None:
            self._runtime = self.module.Runtime(self._logger)
        engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise CudaError("cannot load an engine on this GPU")
        return engine

    def create_context(self, engine: Any) -> Any:
        context = engine.create_execution_context()
        if context is None:
            raise CudaError("cannot start an engine on this GPU")
        return context
