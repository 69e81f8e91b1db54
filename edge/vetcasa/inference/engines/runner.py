"""Feeding one engine: two lanes, so that one's copies overlap the other's compute."""

from collections import deque
from contextlib import suppress
from queue import Empty, LifoQueue
from typing import Any

import numpy as np

from vetcasa.inference.backend import Backend, BackendError, Images, Outputs, power_of_two_from
from vetcasa.inference.engines.build import Shapes, TensorRT
from vetcasa.inference.engines.cuda import Buffer, Gpu, Stream
from vetcasa.inference.engines.errors import CudaError, UnexplainedError
from vetcasa.inference.manifest import VariantName

_LANES = 2


class Lane:
    """An execution context with its own stream and buffers. One thread uses it at a time."""

    def __init__(self, context: Any, input_name: str, output_name: str) -> None:
        self._context, self._input_name, self._output_name = context, input_name, output_name
        self.stream = Stream()
        self._input, self._output = Buffer(), Buffer()
        self._shape: tuple[int, ...] = ()
        self._runs = self._count = 0

    def submit(self, images: Images) -> None:
        # Few batch sizes, because each change of shape costs the graph. The rows past the
        # images keep old pixels, and their outputs are dropped.
        shape = (power_of_two_from(len(images)), *images.shape[1:])
        if shape != self._shape:
            self._reshape(shape)
        self._count = len(images)
        self._images[: self._count] = images
        # TensorRT's first run at a shape does set-up that cannot be captured.
        if self._runs == 1:
            self.stream.record(self._enqueue)
        if self.stream.has_graph:
            self.stream.replay()
        else:
            self._enqueue()
        self._runs += 1

    def collect(self) -> Outputs:
        self.stream.wait()
        return self._outputs[: self._count].copy()

    def close(self) -> None:
        self.stream.close()
        self._context = None
        self._input.free()
        self._output.free()

    def _reshape(self, shape: tuple[int, ...]) -> None:
        # A graph holds addresses and the context's state, so it dies with the shape.
        self.stream.drop_graph()
        self._shape, self._runs = (), 0
        context = self._context
        if not context.set_input_shape(self._input_name, shape):
            raise BackendError("TensorRT", f"the engine does not take images of shape {shape}")
        output_shape = tuple(context.get_tensor_shape(self._output_name))
        if not output_shape or min(output_shape) < 1:
            raise BackendError(
                "TensorRT", f"the model's output has no fixed size for images of shape {shape}"
            )
        self._images = self._input.resize(shape, np.uint8)
        self._outputs = self._output.resize(output_shape, np.float32)
        context.set_tensor_address(self._input_name, self._input.device)
        context.set_tensor_address(self._output_name, self._output.device)
        self._shape = shape

    def _enqueue(self) -> None:
        self.stream.upload(self._input)
        if not self._context.execute_async_v3(self.stream.handle):
            raise UnexplainedError("the engine failed to run")
        self.stream.download(self._output)


class EngineRunner(Backend):
    """Runs the images that fit `shapes`, any number at a call."""

    name = "tensorrt"

    def __init__(
        self, trt: TensorRT, gpu: Gpu, plan: bytes, variant: VariantName, shapes: Shapes
    ) -> None:
        self.variant, self.batch = variant, shapes.largest[0]
        self._trt, self._gpu = trt, gpu
        gpu.bind()
        self._engine = engine = trt.load(plan)
        names = [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)]
        types = [engine.get_tensor_dtype(name) for name in names]
        if types != [trt.module.DataType.UINT8, trt.module.DataType.FLOAT]:
            raise BackendError(
                "TensorRT", "the model must have one uint8 input and one float32 output"
            )
        contexts = [trt.create_context(engine) for _ in range(_LANES)]
        self.lanes = [Lane(context, *names) for context in contexts]
        # Last in, first out: a lone caller keeps meeting the lane whose graph is warm.
        self._idle: LifoQueue[Lane] = LifoQueue()
        for lane in self.lanes:
            self._idle.put(lane)

    def run(self, images: Images) -> Outputs:
        self._gpu.bind()
        lanes = [self._idle.get()]
        if len(images) > self.batch:
            with suppress(Empty):  # waiting for a second lane could deadlock two callers
                lanes.append(self._idle.get_nowait())
        busy: deque[Lane] = deque()
        outputs = []
        try:
            for start in range(0, len(images), self.batch):
                if len(busy) == len(lanes):
                    outputs.append(busy.popleft().collect())
                busy.append(lanes[start // self.batch % len(lanes)])
                busy[-1].submit(images[start : start + self.batch])
            while busy:
                outputs.append(busy.popleft().collect())
        finally:
            for lane in busy:  # after a fault, the next caller must find the buffers at rest
                with suppress(CudaError):
                    lane.stream.wait()
            for lane in reversed(lanes):
                self._idle.put(lane)
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)

    def close(self) -> None:
        self._gpu.bind()
        while self.lanes:
            self.lanes.pop().close()
        self._engine = None
