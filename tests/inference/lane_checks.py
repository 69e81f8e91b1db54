"""Checks of the buffer, stream and graph code, run on the driver's double and on a real GPU.

The engine here only copies its input's bytes to its output, so no TensorRT is needed. Each
check takes `copy(target, source, size, stream) -> bool`, which queues that copy.
"""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from vetcasa.inference import InputSpec
from vetcasa.inference.backend import BackendError
from vetcasa.inference.engines.build import Shapes


class CopyingContext:
    def __init__(self, copy):
        self.copy, self.addresses, self.enqueued, self.fail_at = copy, {}, 0, None

    def set_input_shape(self, name, shape):
        self.shape = shape
        return shape[2] <= 1024

    def get_tensor_shape(self, name):
        return (*self.shape[:3], self.shape[3] // 4)

    def set_tensor_address(self, name, memory):
        self.addresses[name] = memory

    def execute_async_v3(self, stream_handle):
        self.enqueued += 1
        size = int(np.prod(self.shape))
        copied = self.copy(self.addresses["out"], self.addresses["in"], size, stream_handle)
        return copied and self.enqueued != self.fail_at


def copying_runner(copy):
    from vetcasa.inference.engines.cuda import Gpu
    from vetcasa.inference.engines.runner import EngineRunner

    contexts = [CopyingContext(copy), CopyingContext(copy)]
    unused = list(contexts)
    engine = SimpleNamespace(num_io_tensors=2, get_tensor_name=["in", "out"].__getitem__)
    engine.get_tensor_dtype = lambda name: name
    trt = SimpleNamespace(load=lambda plan: engine, create_context=lambda engine: unused.pop())
    trt.module = SimpleNamespace(DataType=SimpleNamespace(UINT8="in", FLOAT="out"))
    return EngineRunner(trt, Gpu(), b"", "fp32", Shapes.covering(InputSpec())), contexts


def assert_copied(runner, seed, count, rows=480, columns=640):
    images = np.random.default_rng(seed).integers(0, 256, (count, 1, rows, columns), np.uint8)
    assert np.array_equal(runner.run(images).view(np.uint8), images)


def a_repeated_shape_replays_its_graph_on_new_pixels(copy):
    runner, contexts = copying_runner(copy)
    with runner:
        for seed in range(6):
            assert_copied(runner, seed, 8 - seed % 3)
        assert sum(context.enqueued for context in contexts) == 2


def changes_of_shape_never_replay_an_old_graph(copy):
    runner, _ = copying_runner(copy)
    with runner:
        for shape in [(1, 64, 64), (8, 480, 640), (2, 640, 480), (2, 480, 640), (1, 64, 64)]:
            for seed in range(3):
                assert_copied(runner, seed, *shape)


def a_long_batch_goes_down_both_lanes_in_order(copy):
    runner, contexts = copying_runner(copy)
    with runner:
        assert_copied(runner, 0, 59)
        assert all(context.enqueued for context in contexts)


def threads_get_their_own_outputs(copy):
    runner, _ = copying_runner(copy)
    with runner, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: assert_copied(runner, n, 1 + n % 23, 32 + n // 9), range(150)))


def an_engine_that_cannot_be_captured_runs_without_a_graph(copy):
    runner, contexts = copying_runner(copy)
    contexts[0].fail_at = 2
    with runner:
        for seed in range(4):
            assert_copied(runner, seed, 2)
        assert not any(lane.stream.has_graph for lane in runner.lanes)


def a_fault_is_raised_and_the_next_call_is_right(copy):
    runner, contexts = copying_runner(copy)
    contexts[1].fail_at = 1
    with runner:
        with pytest.raises(BackendError, match="failed to run"):
            assert_copied(runner, 0, 16)
        with pytest.raises(BackendError, match="does not take images"):
            assert_copied(runner, 0, 1, 2048)
        assert_copied(runner, 1, 40)


ALL = [
    a_repeated_shape_replays_its_graph_on_new_pixels,
    changes_of_shape_never_replay_an_old_graph,
    a_long_batch_goes_down_both_lanes_in_order,
    threads_get_their_own_outputs,
    an_engine_that_cannot_be_captured_runs_without_a_graph,
    a_fault_is_raised_and_the_next_call_is_right,
]
