import re
import shutil

import pytest

from vetcasa.api.diagnosis import conflicts
from vetcasa.cli import main
from vetcasa.inference import load_bundle, selection
from vetcasa.simulation import simulate_field


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(selection, "gpu_obstacle", lambda: "no NVIDIA driver is installed")


def test_doctor_says_what_will_run_and_runs_it(capsys):
    main(["doctor"])
    output = capsys.readouterr().out
    assert re.search(r"Back end tensorrt +not available: \w", output)
    assert re.search(r"Will run on +cpu, the first available", output)
    assert re.search(r"Detector +default, \S+: passed on its reference frames", output)
    assert re.search(r"Follower +\S+, \S+: passed on its reference frames", output)


def test_doctor_fails_on_a_missing_gpu_or_a_damaged_model(tmp_path, capsys):
    assert main(["doctor", "--backend", "tensorrt"]) == 1
    assert "FAULT: --backend tensorrt" in capsys.readouterr().out
    folder = shutil.copytree(load_bundle().path, tmp_path / "model")
    (folder / "model.onnx").write_bytes(b"")
    assert main(["doctor", "--model", str(folder)]) == 1
    assert "model.onnx: fails its checksum" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("packages", "is_jetson", "fault"),
    [
        ({"onnxruntime", "opencv-python-headless"}, False, ""),
        ({"onnxruntime"}, True, ""),
        ({"onnxruntime", "onnxruntime-gpu"}, False, "onnxruntime and onnxruntime-gpu share"),
        ({"opencv-python", "opencv-python-headless"}, False, "opencv-python and opencv-python-"),
        ({"opencv-python-headless"}, True, "pip's OpenCV hides JetPack's"),
    ],
)
def test_colliding_wheels_are_faults(packages, is_jetson, fault):
    found = list(conflicts(packages, is_jetson=is_jetson))
    assert len(found) == bool(fault)
    assert all(finding.is_fault and finding.text.startswith(fault) for finding in found)


def test_benchmark_times_every_stage(tmp_path, capsys):
    clip = tmp_path / "clip.mp4"
    simulate_field(cells=20, duration_s=0.2, size_px=(192, 128)).write_video(clip)
    assert main(["benchmark", str(clip), "--species", "bull", "--um-per-px", "1"]) == 0
    first, _, *rows = capsys.readouterr().out.splitlines()
    assert first.startswith("12 frames of 192 x 128") and "on cpu" in first
    stages = ["decoding", "detecting", "registering", "census", "tracking", "measuring", "whole"]
    assert [row.split()[0] for row in rows] == stages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["engine"], "the CPU needs no engine"),
        (["engine", "--size", "0", "0"], "under the limit"),
        (["benchmark", "clip.mp4"], "give --species"),
        (["benchmark", "--um-per-px", "0.5"], "without INPUT"),
        (["benchmark", "--backend", "tensorrt"], "--backend tensorrt"),
    ],
)
def test_bad_input_is_one_line(arguments, message, capsys):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
