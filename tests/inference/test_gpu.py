"""The checks that need an NVIDIA GPU: `make test-gpu`. They need neither torch nor onnx."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.inference import lane_checks
from vetcasa.inference import load_bundle, open_backend
from vetcasa.inference.agreement import TOLERANCE, check_against_onnx, output_error, shortlist_error
from vetcasa.inference.backend import tiled
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa.inference.selection import obstacle
from vetcasa.inference.shortlist import read_shortlist

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", params=["detector", "follower", "verifier"])
def bundle(request):
    return load_bundle().networks[request.param]


@pytest.fixture(scope="module", params=["tensorrt", "cuda"])
def backend(request, bundle):
    if cause := obstacle(request.param):
        pytest.skip(cause)
    with open_backend(bundle, request.param) as opened:
        assert opened.name == request.param
        yield opened


def images_for(bundle, count, rows=480, columns=640):
    crop = bundle.manifest.input.crop_px
    return tiled(bundle.reference_frames(), (count, 1, crop or rows, crop or columns))


@pytest.mark.parametrize("check", lane_checks.ALL)
def test_buffers_streams_and_graphs(check):
    from cuda.bindings import driver

    def copy(target, source, size, stream):
        return not driver.cuMemcpyDtoDAsync(target, source, size, stream)[0]

    check(copy)


def test_a_gpu_back_end_is_installed():
    assert obstacle("tensorrt") is None or obstacle("cuda") is None


@pytest.mark.parametrize("shape", [(19, 480, 640), (1, 480, 640), (3, 128, 160), (5, 960, 1280)])
def test_any_batch_and_frame_size_agrees_with_onnx(bundle, backend, shape):
    images = images_for(bundle, *shape)
    expected = OnnxRuntimeBackend(bundle.onnx(), "fp32").run(images)
    allowed = TOLERANCE + 2 * bundle.manifest.variant_errors.get(backend.variant, 0)
    assert output_error(backend.run(images), expected) <= allowed


def test_the_shortlist_agrees_with_onnx_and_repeats(bundle, backend):
    assert backend.has_shortlist == bundle.has_shortlist(backend.variant)
    if backend.has_shortlist:
        images = images_for(bundle, 3, 237, 315)
        first, *later = (backend.run_shortlist(images) for _ in range(3))
        assert first is not None and all(np.array_equal(first, each) for each in later)
        expected = OnnxRuntimeBackend(bundle.shortlist("fp32"), "fp32").run(images)
        allowed = TOLERANCE + 2 * bundle.manifest.variant_errors.get(backend.variant, 0)
        for pair in zip(first, expected, strict=True):
            lists = (read_shortlist(each, (237, 315), bundle.manifest.input) for each in pair)
            assert shortlist_error(*lists) <= allowed


def test_threads_and_repeats_get_identical_results(bundle, backend):
    batches = [np.roll(images_for(bundle, 8), 5 * shift, axis=3) for shift in range(4)]
    expected = [backend.run(batch) for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        for index, output in enumerate(pool.map(backend.run, batches * 10)):
            np.testing.assert_array_equal(output, expected[index % 4])


def test_a_reopened_back_end_gives_identical_results(bundle, backend):
    images = images_for(bundle, 8)
    with open_backend(bundle, backend.name) as again:
        assert again.variant == backend.variant
        np.testing.assert_array_equal(again.run(images), backend.run(images))


def test_every_variant_builds_and_a_damaged_engine_is_rebuilt(bundle):
    if cause := obstacle("tensorrt"):
        pytest.skip(cause)
    with open_backend(bundle, "tensorrt") as backend:
        assert [trial.refusal for trial in backend.cache.choice().trials if trial.refusal] == []
        for plan in backend.cache.folder.glob("*.plan"):
            plan.write_bytes(plan.read_bytes()[:1000])
        check_against_onnx(bundle, backend)
