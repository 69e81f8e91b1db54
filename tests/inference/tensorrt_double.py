"""A `tensorrt` module that computes with ONNX Runtime, on the driver's double.

It has only what the product calls. test_tensorrt_api.py holds every public name and signature
here to NVIDIA's bindings, so a call that works on this module exists in those.
"""

import ctypes
import enum
import json

import numpy as np
import onnx

from vetcasa_export.exporting.variants import as_deployed

__version__ = "10.3.0"
_world = None
"""Set by the fixture: the driver, a log of builds, and the faults to inject."""


class NetworkDefinitionCreationFlag(enum.IntEnum):
    STRONGLY_TYPED = 1


class DataType(enum.IntEnum):
    FLOAT = 0
    UINT8 = 5


class MemoryPoolType(enum.IntEnum):
    WORKSPACE = 0


class ITimingCache:
    def serialize(self):
        return memoryview(self._content)


class Logger:
    ERROR = 1

    def __init__(self, min_severity):
        pass


class ITensor:
    name = "images"


class INetworkDefinition:
    def get_input(self, index: int) -> "ITensor":
        return ITensor()


class ParserError:
    def desc(self) -> str:
        return "an unsupported operator"


class OnnxParser:
    num_errors = 1

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model) -> bool:
        self._network._model = model
        return _world.fault(model) != "parse"

    def get_error(self, index: int):
        return ParserError()


class IOptimizationProfile:
    def set_shape(self, input: str, min, opt, max) -> None:
        assert input == ITensor.name
        assert all(a <= b <= c for a, b, c in zip(min, opt, max, strict=True))
        self._limits = [min, max]


class IBuilderConfig:
    def add_optimization_profile(self, profile: "IOptimizationProfile") -> int:
        self._profile = profile
        return 0

    def set_memory_pool_limit(self, pool: "MemoryPoolType", pool_size: int) -> None:
        self._workspace = pool_size

    def create_timing_cache(self, serialized_timing_cache) -> "ITimingCache":
        cache = ITimingCache()
        cache._content = serialized_timing_cache
        return cache

    def set_timing_cache(self, cache: "ITimingCache", ignore_mismatch: bool) -> bool:
        assert not ignore_mismatch
        self._timings = cache
        return True


class Builder:
    def __init__(self, logger):
        pass

    def create_network(self, flags: int) -> "INetworkDefinition":
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_optimization_profile(self) -> "IOptimizationProfile":
        return IOptimizationProfile()

    def create_builder_config(self) -> "IBuilderConfig":
        return IBuilderConfig()

    def build_serialized_network(self, network: "INetworkDefinition", config: "IBuilderConfig"):
        _world.builds.append(network._model)
        _world.timings.append(config._timings._content)
        assert config._workspace <= 2**30
        side = config._profile._limits[1][-1]
        if _world.fault(network._model) == "build" or _world.fault(side) == "build":
            return None
        config._timings._content += b"+"
        return memoryview(json.dumps([network._model.hex(), *config._profile._limits]).encode())


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, serialized_engine) -> "ICudaEngine":
        if _world.refused_loads:
            _world.refused_loads -= 1
            return None
        engine = ICudaEngine()
        model, engine._smallest, engine._largest = json.loads(serialized_engine)
        engine._model = bytes.fromhex(model)
        return engine


class ICudaEngine:
    num_io_tensors = 2

    def get_tensor_name(self, index: int) -> str:
        return ["images", "output"][index]

    def get_tensor_dtype(self, name: str) -> "DataType":
        return DataType.UINT8 if name == "images" else DataType.FLOAT

    def create_execution_context(self) -> "IExecutionContext":
        if _world.fault(self._model) == "context":
            return None
        context = IExecutionContext()
        context._engine, context._addresses = self, {}
        context._network = as_deployed(onnx.load_from_string(self._model), "fp16")
        return context


class IExecutionContext:
    def set_input_shape(self, name: str, shape) -> bool:
        self._shape = shape
        limits = zip(self._engine._smallest, shape, self._engine._largest, strict=True)
        return all(low <= size <= high for low, size, high in limits)

    def get_tensor_shape(self, name: str):
        return self._network.run(np.zeros(self._shape, np.uint8)).shape

    def set_tensor_address(self, name: str, memory: int) -> bool:
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle: int) -> bool:
        shape, source, target = self._shape, self._addresses["images"], self._addresses["output"]

        def work():
            memory = _world.driver.memory
            images = np.frombuffer(memory[source], np.uint8, np.prod(shape)).reshape(shape)
            output = self._network.run(images)
            if _world.fault(self._engine._model) == "scores":
                output[:, 0] *= 0.5
            assert output.nbytes <= len(memory[target])
            ctypes.memmove(target, output.ctypes.data, output.nbytes)

        return _world.driver.enqueue(stream_handle, work)
