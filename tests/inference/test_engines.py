"""The engine cache and the TensorRT back end, on the doubles of the driver and of TensorRT."""

import shutil

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.inference import tensorrt_double
from vetcasa.cli import main
from vetcasa.core.errors import InputError
from vetcasa.inference import Bundle, InputSpec, agreement, open_backend, selection
from vetcasa.inference.backend import tiled
from vetcasa.inference.engines import build, cache
from vetcasa.inference.engines.build import Shapes
from vetcasa_export.exporting.variants import as_deployed


@pytest.fixture(autouse=True)
def times_ms(monkeypatch):
    """Set times instead of measured ones, and engines for small frames."""
    times = {"fp32": 3.0, "fp16": 2.0, "int8-gpu": 1.0}
    monkeypatch.setattr(cache, "time_per_image_ms", lambda runner, _: times[runner.variant])
    monkeypatch.setattr(build, "_SIDE_PX", 128)
    return times


def run_once(bundle, shape=(3, 1, 64, 96)):
    images = tiled(bundle.reference_frames(), shape)
    with open_backend(bundle) as backend:
        assert backend.name == "tensorrt"
        expected = as_deployed(onnx.load_from_string(bundle.onnx(backend.variant)), "fp16").run(
            images
        )
        np.testing.assert_allclose(backend.run(images), expected, atol=1e-3)
        return backend


def test_the_fastest_variant_is_measured_once_and_kept(small_bundle, machine, times_ms):
    assert run_once(small_bundle).variant == "int8-gpu"
    times_ms["fp32"] = 0.1
    assert run_once(small_bundle).variant == "int8-gpu"
    assert len(machine.builds) == 5
    assert machine.timings == [b"+" * earlier for earlier in range(5)]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("parse", "unsupported operator"), ("build", "cannot build"), ("scores", "from the ONNX")],
)
def test_a_variant_that_fails_is_passed_over(small_bundle, machine, fault, cause):
    machine.faults[small_bundle.onnx("int8-gpu")] = fault
    backend = run_once(small_bundle)
    assert backend.variant == "fp16"
    assert cause in backend.cache.choice().trials[2].refusal
    assert not list(backend.cache.folder.glob("int8*"))


def test_with_no_good_engine_even_auto_refuses_and_records_nothing(small_bundle, machine):
    machine.faults.update({small_bundle.onnx(v): "scores" for v in small_bundle.manifest.variants})
    with pytest.raises(InputError, match="fp32: output is"):
        open_backend(small_bundle, "auto")
    machine.faults.clear()
    assert run_once(small_bundle).variant == "int8-gpu"


@pytest.mark.parametrize("damage", ["plan", "sha256", "absent", "unloadable"])
def test_a_damaged_engine_is_rebuilt_as_the_same_variant(small_bundle, machine, times_ms, damage):
    plan = run_once(small_bundle).cache.folder / "int8-gpu-128x128.plan"
    if damage == "unloadable":
        machine.refused_loads = 1
    elif damage == "absent":
        plan.unlink()
    else:
        plan.with_suffix(f".{damage}").write_bytes(b"\xff")
    times_ms["fp32"] = 0.1
    run_once(small_bundle)
    assert machine.builds[5:] == [small_bundle.onnx("int8-gpu")]


def test_a_damaged_record_is_measured_again(small_bundle, machine):
    (run_once(small_bundle).cache.folder / "choice.json").write_bytes(b"\xff{")
    assert run_once(small_bundle).variant == "int8-gpu"
    assert len(machine.builds) == 5


def test_a_damaged_timing_cache_is_started_afresh(small_bundle, machine):
    folder = run_once(small_bundle).cache.folder
    (folder / "timings.cache").write_bytes(b"\xff")
    (folder / "int8-gpu-256x256.plan").unlink()
    run_once(small_bundle)
    assert machine.timings[5:] == [b""]


def test_a_build_that_failed_once_is_tried_at_the_next_start(small_bundle, machine):
    machine.faults[small_bundle.onnx("int8-gpu")] = "build"
    assert run_once(small_bundle).variant == "fp16"
    machine.faults.clear()
    assert run_once(small_bundle).variant == "int8-gpu"


def test_a_build_that_keeps_failing_is_left_to_the_engine_command(small_bundle, machine):
    model = small_bundle.onnx("int8-gpu")
    machine.faults[model] = "build"
    for _ in range(cache.ATTEMPTS + 2):
        assert run_once(small_bundle).variant == "fp16"
    assert machine.builds.count(model) == cache.ATTEMPTS
    machine.faults.clear()
    assert main(["engine", "--model", str(small_bundle.path)]) == 0
    assert run_once(small_bundle).variant == "int8-gpu"


def test_a_gpu_with_no_room_for_an_engine_is_never_held_against_a_variant(small_bundle, machine):
    machine.faults[small_bundle.onnx("int8-gpu")] = "context"
    for _ in range(cache.ATTEMPTS + 1):
        with pytest.raises(InputError, match="free memory"):
            open_backend(small_bundle)
    machine.faults.clear()
    assert run_once(small_bundle).variant == "int8-gpu"
    assert machine.builds.count(small_bundle.onnx("fp32")) == 1


def test_another_gpu_version_or_model_has_its_own_engines(small_bundle, machine, monkeypatch):
    folders = {run_once(small_bundle).cache.folder}
    machine.driver.gpu_name = b"Another"
    folders.add(run_once(small_bundle).cache.folder)
    monkeypatch.setattr(tensorrt_double, "__version__", "11.4.0.106")
    folders.add(run_once(small_bundle).cache.folder)
    folders.add(run_once(small_bundle.follower).cache.folder)
    assert len(folders) == 4


def test_no_size_builds_an_engine_once_the_back_end_is_open(small_bundle, machine):
    frames = small_bundle.reference_frames()
    with open_backend(small_bundle) as backend:
        machine.builds.clear()
        shutil.rmtree(backend.cache.folder)
        for rows, columns in [(32, 32), (128, 160), (288, 64), (512, 512)]:
            outputs = backend.run(tiled(frames, (3, 1, rows, columns)))
            assert (len(outputs), *outputs.shape[2:]) == (3, rows // 8, columns // 8)
        with pytest.raises(InputError, match="run vetcasa engine --size 544 64"):
            backend.run(tiled(frames, (1, 1, 64, 544)))
    assert not machine.builds


def test_a_board_too_small_for_the_largest_engine_serves_smaller_frames(small_bundle, machine):
    machine.faults[512] = "build"
    run_once(small_bundle, (1, 1, 160, 256))
    with pytest.raises(InputError, match="has no engine for 288 x 160"):
        run_once(small_bundle, (1, 1, 160, 288))
    machine.faults.clear()
    run_once(small_bundle, (1, 1, 160, 288))


@given(st.integers(1, 6000), st.integers(1, 6000), st.sampled_from([8, 16, 32, 48]))
def test_an_engine_covers_its_frames(rows, columns, multiple):
    rows, columns = (-(-side // multiple) * multiple for side in (rows, columns))
    shapes = Shapes.covering(InputSpec(multiple_px=multiple), rows, columns)
    limits = np.array([shapes.smallest, shapes.usual, shapes.largest])
    assert (np.diff(limits, axis=0) >= 0).all()
    assert (limits[:, 2:] % multiple == 0).all()
    assert (limits[2, 2:] >= (rows, columns)).all()
    assert build.power_of_two_from(shapes.largest[0]) == shapes.largest[0]


def test_an_old_tensorrt_is_refused(small_bundle, machine, monkeypatch):
    monkeypatch.setattr(tensorrt_double, "__version__", "8.6.2")
    with pytest.raises(InputError, match=r"TensorRT 8\.6\.2: is older than 10\.3"):
        open_backend(small_bundle)


def test_a_cache_that_cannot_be_made_is_named(small_bundle, machine, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="XDG_CACHE_HOME"):
        open_backend(small_bundle)


def test_the_engine_and_doctor_commands(small_bundle, machine, times_ms, capsys):
    model = ["--model", str(small_bundle.path)]
    assert main(["engine", *model, "--size", "600", "100"]) == 0
    output = capsys.readouterr().out
    assert "TensorRT 10.3.0 on Double" in output
    assert "Detector: runs int8-gpu" in output and "Follower: runs int8-gpu" in output
    built = len(machine.builds)
    run_once(small_bundle, (1, 1, 96, 608))
    assert len(machine.builds) == built

    times_ms["fp16"] = 0.1
    assert main(["engine", *model, "--rebuild", "--size", "64", "64"]) == 0
    assert main(["doctor", *model]) == 0
    output = capsys.readouterr().out
    assert "tensorrt, the first available" in output and "points, fp16: passed on its" in output

    machine.faults[small_bundle.onnx("fp16")] = "scores"
    assert main(["doctor", *model]) == 1
    assert "FAULT: tensorrt: output is" in capsys.readouterr().out


def test_tensorrt_starts_where_onnx_runtime_cannot(small_bundle, machine, monkeypatch):
    """The double computes with ONNX Runtime, so it is spared."""
    monkeypatch.setattr(agreement, "OnnxRuntimeBackend", None)
    monkeypatch.setattr(selection, "import_onnxruntime", None)
    assert run_once(small_bundle).variant == "int8-gpu"


def test_a_bundle_with_no_reference_outputs_is_still_checked(small_bundle, machine, monkeypatch):
    monkeypatch.setattr(Bundle, "reference_outputs", lambda _: None)
    machine.faults[small_bundle.onnx("int8-gpu")] = "scores"
    assert run_once(small_bundle).variant == "fp16"
