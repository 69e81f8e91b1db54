"""The few CUDA driver calls that running an engine takes."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import driver
from numpy.typing import NDArray

from vetcasa.inference.backend import BackendError
from vetcasa.inference.engines.errors import CudaError


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    status, *values = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise CudaError(f"{function.__name__} failed with {status.name}")
    return values[0] if values else None


class Gpu:
    """The first visible GPU's primary context, which TensorRT works in too."""

    def __init__(self) -> None:
        _call(driver.cuInit, 0)
        device = _call(driver.cuDeviceGet, 0)
        attributes = driver.CUdevice_attribute
        major, minor = (
            _call(driver.cuDeviceGetAttribute, attribute, device)
            for attribute in (
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        name = _call(driver.cuDeviceGetName, 256, device).split(b"\0")[0].decode()
        cuda = _call(driver.cuDriverGetVersion)
        self.description = f"{name}, SM {major}.{minor}, CUDA {cuda // 1000}.{cuda % 1000 // 10}"
        # Never released: engines are freed by the garbage collector, which may come later.
        self._context = _call(driver.cuDevicePrimaryCtxRetain, device)
        self.bind()

    def bind(self) -> None:
        """Make the context current in the calling thread."""
        _call(driver.cuCtxSetCurrent, self._context)


class Buffer:
    """Device memory with a pinned twin, without which copies would not be asynchronous."""

    def __init__(self) -> None:
        self.device = self.host = self.size = self._capacity = 0

    def resize(self, shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
        """Resize, and return the pinned side. Earlier arrays, and the addresses, become invalid."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        if size > self._capacity:
            self.free()
            self.device = int(_call(driver.cuMemAlloc, size))
            self.host = int(_call(driver.cuMemAllocHost, size))
            self._capacity = size
        self.size = size
        pinned = memoryview((ctypes.c_byte * size).from_address(self.host))
        return np.frombuffer(pinned, dtype).reshape(shape)

    def free(self) -> None:
        device, host = self.device, self.host
        self.device = self.host = self.size = self._capacity = 0
        if device:
            _call(driver.cuMemFree, device)
        if host:
            _call(driver.cuMemFreeHost, host)


class Stream:
    """A queue of GPU work that waits for no other, and at most one graph recorded from it."""

    def __init__(self) -> None:
        flags = driver.CUstream_flags.CU_STREAM_NON_BLOCKING
        self._stream = _call(driver.cuStreamCreate, int(flags))
        self._graph: Any = None

    @property
    def handle(self) -> int:
        return int(self._stream)

    @property
    def has_graph(self) -> bool:
        return self._graph is not None

    def upload(self, buffer: Buffer) -> None:
        _call(driver.cuMemcpyHtoDAsync, buffer.device, buffer.host, buffer.size, self._stream)

    def download(self, buffer: Buffer) -> None:
        _call(driver.cuMemcpyDtoHAsync, buffer.host, buffer.device, buffer.size, self._stream)

    def wait(self) -> None:
        _call(driver.cuStreamSynchronize, self._stream)

    def record(self, enqueue: Callable[[], None]) -> None:
        """Keep what `enqueue` queues as the graph, unless some of it cannot be captured."""
        # Thread-local, or an allocation by any other thread would spoil the capture.
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        _call(driver.cuStreamBeginCapture, self._stream, mode)
        try:
            enqueue()
            complete = True
        except (BackendError, CudaError):
            complete = False
        finally:
            status, graph = driver.cuStreamEndCapture(self._stream)
        if status == driver.CUresult.CUDA_SUCCESS:
            if complete:
                self._graph = _call(driver.cuGraphInstantiate, graph, 0)
            _call(driver.cuGraphDestroy, graph)

    def replay(self) -> None:
        _call(driver.cuGraphLaunch, self._graph, self._stream)

    def drop_graph(self) -> None:
        graph, self._graph = self._graph, None
        if graph is not None:
            _call(driver.cuGraphExecDestroy, graph)

    def close(self) -> None:
        self.drop_graph()
        _call(driver.cuStreamDestroy, self._stream)
