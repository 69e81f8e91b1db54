import re
import shutil
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest

import vetcasa
from tests.cli.running import BULL, PROGRAM, refusal, run
from vetcasa.core.errors import InputError
from vetcasa.inference import load_bundle
from vetcasa.simulation import simulate_field
from vetcasa_export.bundling import read_network, write_bundle
from vetcasa_export.scoring import score_pictures
from vetcasa_export.training.pictures import hash_pictures, load_pictures
from vetcasa_export.training.recipe import load_recipe
from vetcasa_export.training.run import Run


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Two recordings of three frames, with YOLO labels."""
    folder = tmp_path_factory.mktemp("labelled")
    for seed, name in enumerate("ab"):
        field = simulate_field(cells=40, size_px=(256, 192), duration_s=0.3, fps=10, seed=seed)
        points = field.tracks().points
        for frame in field.frames():
            cv2.imwrite(str(folder / f"{name}_{frame.index}.png"), frame.pixels)
            heads = points[points["frame"] == frame.index]
            rows = np.c_[0 * heads["x"], heads["x"], heads["y"], heads["w"], heads["h"]]
            np.savetxt(folder / f"{name}_{frame.index}.txt", rows / [1, 256, 192, 256, 192], "%g")
    return folder


def test_the_default_recipe_learns_from_the_simulator_alone(labelled, tmp_path):
    assert run("train", "--recipe", "default", "--steps", 250, "--out", tmp_path / "model") == 0
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    pictures, _ = load_pictures([labelled], ["sperm"], 9.5)
    assert score_pictures(load_bundle(tmp_path / "model"), pictures).f1 > 0.4


def test_fine_tuning_reports_on_a_recording_that_it_did_not_see(labelled, tmp_path, capfd):
    out = tmp_path / "tuned"
    assert (
        run("train", "--from", "default", "--data", labelled, *BULL, "--steps", 8, "--out", out)
        == 0
    )
    output = capfd.readouterr()
    assert "3 labelled pictures; 3 are held back" in output.err
    before, after = map(float, re.findall(r"F1 (\d\.\d+)", output.out))
    assert before > 0.85 and after > before - 0.05
    record = load_bundle(out).manifest.training
    assert record["from"] == load_bundle().manifest.training
    assert record["data_sha256"] == hash_pictures(load_pictures([labelled], ["sperm"], 9, 0.2)[0])
    assert len(record["data_sha256"]) == 1
    counts = vetcasa.detect(
        labelled, species="bull", um_per_px=1, model=out, out=tmp_path / "f.csv"
    )
    assert counts["sperm"] > 150


def test_a_pupil_learns_what_its_teacher_sees(labelled, tmp_path):
    """This teacher sees nothing, so a pupil that heeded the labels would go on finding cells."""
    shipped = load_bundle()
    blind = read_network(shipped)
    blind.maps.bias.data[:4] = -100
    write_bundle(blind, shipped.manifest, tmp_path / "blind", shipped.reference_frames())
    budget = "crop_px = 64\nreuse = 8\ndetector = { steps = 40, batch = 4, learning_rate = 0.01 }"
    (tmp_path / "quick.toml").write_text(f"[gpu]\n{budget}\n[cpu]\n{budget}\n")
    options = "--recipe", tmp_path / "quick.toml", "--teacher", tmp_path / "blind"
    assert run("train", "--from", "default", *options, "--out", tmp_path / "pupil") == 0
    pupil, pictures = load_bundle(tmp_path / "pupil"), load_pictures([labelled], ["sperm"], 9.5)[0]
    assert score_pictures(pupil, pictures).found == 0
    assert pupil.manifest.training["teacher"] == shipped.manifest.training


def test_the_built_in_model_can_be_the_teacher(tmp_path):
    options = "--from", "default", "--teacher", "default", "--steps", 1
    assert run("train", *options, "--out", tmp_path / "pupil") == 0
    taught_by = load_bundle(tmp_path / "pupil").manifest.training["teacher"]
    assert taught_by == load_bundle().manifest.training


def test_a_box_detector_takes_no_teacher():
    with pytest.raises(InputError, match="only a point detector"):
        Run(load_recipe("iegs-yolo"), teacher=load_bundle())


def test_recordings_are_never_split(labelled):
    taught, held = load_pictures([labelled], ["sperm"], 9.5, hold_back=0.01)
    assert len(taught) == len(held) == 3
    levels = [[picture.image.astype(float).ravel() for picture in part] for part in (taught, held)]
    likeness = np.corrcoef([*levels[0], *levels[1]])
    assert likeness[:3, 3:].max() < min(likeness[:3, :3].min(), likeness[3:, 3:].min())


def test_faulty_requests_are_refused_before_any_training(labelled, tmp_path, capfd):
    train = "train", "--out", tmp_path / "model"
    assert "neither a built-in recipe nor a file" in refusal(capfd, *train, "--recipe", "yolo99")
    assert "--um-per-px" in refusal(capfd, *train, "--data", labelled)
    mixed = shutil.copytree(labelled, tmp_path / "mixed")
    (mixed / "a_0.txt").write_text("1 .5 .5 .1 .1")
    assert "classes.txt" in refusal(capfd, *train, "--data", mixed, *BULL)
    assert "other than a model bundle" in refusal(capfd, "train", "--out", mixed)


@pytest.mark.slow
def test_a_killed_run_resumes(tmp_path):
    command = [PROGRAM, "train", "--from", "default", "--steps", "700", "--out", tmp_path / "m"]
    with subprocess.Popen(command) as first:
        while not (tmp_path / "m.detector.checkpoint").exists() and first.poll() is None:
            time.sleep(0.1)
        first.kill()
    second = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.search(r"resuming after step [1-9]", second.stderr)
    assert load_bundle(tmp_path / "m").follower and not list(tmp_path.glob("*.checkpoint"))


@pytest.mark.slow
def test_two_processes_train_one_model(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    train = [PROGRAM, "train", "--steps", "8", "--out", tmp_path / "m"]
    command = [*torchrun, "--nproc-per-node=2", "--no-python", *train]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    assert done.stdout.count("Wrote") == 1 and load_bundle(tmp_path / "m").follower
