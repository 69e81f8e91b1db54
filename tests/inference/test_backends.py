import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.core.errors import InputError
from vetcasa.inference import open_backend, selection
from vetcasa.inference.agreement import TOLERANCE, output_error
from vetcasa.inference.backend import tiled
from vetcasa.inference.onnx_runtime import CUDA_PROVIDER, OnnxRuntimeBackend, import_onnxruntime


def test_the_cpu_result_depends_on_neither_batch_nor_threads(small_bundle):
    frames = tiled(small_bundle.reference_frames(), (4, 1, 96, 160))
    with open_backend(small_bundle, " CPU") as backend, ThreadPoolExecutor(4) as pool:
        assert (backend.name, backend.variant) == ("cpu", "fp32")
        singly = np.concatenate(list(pool.map(backend.run, frames[:, None])))
        np.testing.assert_array_equal(singly, backend.run(frames))
    assert singly.shape == (4, 16, 12, 20)


def test_without_a_gpu_auto_is_the_cpu_and_a_gpu_is_refused(small_bundle, machine, monkeypatch):
    monkeypatch.setattr(selection, "gpu_obstacle", lambda: "no NVIDIA driver is installed")
    assert open_backend(small_bundle).name == "cpu"
    for name, cause in [("tensorrt", "no NVIDIA driver"), ("cuda", "."), ("gpu", "not a back end")]:
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            open_backend(small_bundle, name)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_falls_back_to_the_cpu_is_refused(small_bundle, monkeypatch):
    """ONNX Runtime only logs a provider that does not start."""
    if CUDA_PROVIDER in import_onnxruntime().get_available_providers():
        pytest.skip("needs the CPU build of ONNX Runtime")
    monkeypatch.setattr(selection, "obstacle", lambda name: None)
    with pytest.raises(InputError, match="could not start CUDA"):
        open_backend(small_bundle, "cuda")


def test_a_model_that_onnx_runtime_cannot_load_is_refused():
    with pytest.raises(InputError, match="cannot load the model"):
        OnnxRuntimeBackend(b"not a model", "fp32")


def test_the_cpu_path_imports_nothing_heavy_and_sends_no_telemetry(small_bundle):
    script = f"""
import os, sys
from vetcasa.inference import load_bundle, open_backend
open_backend(load_bundle({str(small_bundle.path)!r}), "cpu")
heavy = {{"torch", "onnx", "cuda", "tensorrt"}} & set(sys.modules)
print(os.environ["ORT_DISABLE_TELEMETRY"], *heavy)
"""
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).split() == [
        b"1"
    ]


@pytest.mark.parametrize("columns_last", [False, True])
def test_sunken_scores_are_seen_beside_positions_in_pixels(columns_last):
    boxes = np.random.default_rng(0).random((2, 5, 300), np.float32)
    boxes[:, :4] *= 640
    sunken = boxes * np.float32([1, 1, 1, 1, 0.9])[:, None]
    if columns_last:
        boxes, sunken = boxes.swapaxes(1, 2), sunken.swapaxes(1, 2)
    assert output_error(boxes.astype(np.float16).astype(np.float32), boxes) < TOLERANCE / 10
    assert output_error(sunken, boxes) > 5 * TOLERANCE
    assert output_error(boxes * np.nan, boxes) == output_error(boxes[:1], boxes) == np.inf


@given(st.tuples(st.integers(1, 9), st.just(1), st.integers(1, 30), st.integers(1, 30)))
def test_tiling_gives_any_shape_and_keeps_the_corner(shape):
    images = np.arange(2 * 8 * 12, dtype=np.uint8).reshape(2, 1, 8, 12)
    result = tiled(images, shape)
    corner = tuple(slice(min(pair)) for pair in zip(shape, images.shape, strict=True))
    assert result.shape == shape
    assert np.array_equal(result[corner], images[corner])
