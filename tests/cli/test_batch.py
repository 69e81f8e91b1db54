import csv
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

import vetcasa
from tests.capture.footage import write_folder, write_video
from tests.cli.running import BULL, PROGRAM, refusal, run
from vetcasa.api.batch import batch
from vetcasa.capture import list_fields, list_samples
from vetcasa.profiles.files import SPECIES_FOLDER
from vetcasa.simulation import simulate_field

SETTINGS = {"species": "bull", "um_per_px": 1, "chamber": "plain-20", "dilution": "1+9"}


@pytest.fixture(scope="module")
def pictures():
    options = {"cells": 15, "size_px": (192, 160), "fps": 50, "duration_s": 0.6}
    fields = (simulate_field(motile_fraction=share, seed=1, **options) for share in (0.9, 0.2))
    return [np.array([frame.pixels for frame in field.frames()]) for field in fields]


@pytest.fixture
def day(pictures, tmp_path):
    """Two raw clips, which are of one size."""
    (tmp_path / "day").mkdir()
    for name, frames in zip("ab", pictures, strict=True):
        write_video(tmp_path / "day" / f"{name}.avi", frames, 50, "rawvideo", "gray")
    return tmp_path / "day"


def table(out, delimiter=","):
    with (out / "samples.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["sample"]: row for row in csv.DictReader(file, delimiter=delimiter)}


def redone(day, **changes):
    done = batch(day, out=day.parent / "out", **SETTINGS | changes)
    assert not [each.problem for each in done.samples if each.problem]
    return "".join(each.sample for each in done.samples if not each.resumed)


def test_a_mixed_folder_ends_in_one_table(day, pictures, capfd):
    (day / "bull 10").mkdir()
    shutil.copy(day / "a.avi", day / "bull 10" / "1.AVI")
    write_folder(day / "bull 10" / "second field", pictures[1])
    write_folder(day / "bull 9", pictures[0])
    tifffile.imwrite(day / "=é.tif", pictures[0])
    (day / "cut.avi").write_bytes((day / "a.avi").read_bytes()[:99_999])
    (day / "empty").mkdir()
    (day / "notes.txt").write_text("stray")
    (day / "B.toml").write_text('Dilution = "1+19"')
    out, flags = day / "results", ["--fps=50", "--chamber=plain-20", "--dilution=1+9", *BULL]
    assert run("batch", day, *flags, "--out", out) == 1
    rows, said = table(out), capfd.readouterr()
    assert [*rows] == ["'=é", "a", "b", "bull 9", "bull 10", "cut", "empty"]
    assert (
        "5 analysed, 0 kept from before, 2 failed" in said.out and "over: notes.txt\n" in said.out
    )
    assert "cut off" in rows["cut"]["problem"] and rows["cut"]["problem"] in said.err
    assert (rows["cut"]["status"], rows["cut"]["total_motility_pct"]) == ("failed", "")
    assert [rows[name]["fields"] for name in ("a", "bull 9", "bull 10")] == ["1", "1", "2"]
    for name, dilution in (("a", "1+9"), ("b", "1+19")):
        alone = vetcasa.analyze(day / f"{name}.avi", **SETTINGS | {"dilution": dilution})
        assert json.loads((out / name / "result.json").read_text()) == alone.to_dict()
        assert float(rows[name]["concentration_m_per_ml"]) == alone.concentration_m_per_ml
        assert float(rows[name]["vsl_um_s"]) == alone.kinematics["vsl_um_s"]
        assert rows[name]["dilution"] == dilution

    assert run("batch", day, *flags, "--out", out, "--decimal-comma") == 1
    assert "0 analysed, 5 kept" in capfd.readouterr().out
    assert table(out, ";")["a"]["vsl_um_s"] == rows["a"]["vsl_um_s"].replace(".", ",")


def test_only_what_has_changed_is_done_again(day):
    profile = Path(shutil.copy(SPECIES_FOLDER / "bull.toml", day.parent))
    assert (redone(day), redone(day), redone(day, species=profile)) == ("ab", "", "")
    before = (day / "b.avi").stat()
    shutil.copy(day / "a.avi", day / "b.avi")
    os.utime(day / "b.avi", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (day / "b.avi").stat().st_size == before.st_size and redone(day) == "b"
    vetcasa.analyze(day / "a.avi", species="boar", um_per_px=1, out=day.parent / "out" / "a")
    assert redone(day) == "a"
    profile.write_text(profile.read_text().replace("str_pct = 70", "str_pct = 80"))
    assert redone(day, species=profile) == "ab"


def test_a_change_of_precision_is_done_again(day, monkeypatch):
    def redone_in(variant):
        monkeypatch.setattr("vetcasa.inference.selection.choose_cpu_variant", lambda _: variant)
        return redone(day, backend="cpu")

    assert [*map(redone_in, ["fp32", "fp32", "int8-cpu"])] == ["ab", "", "ab"]


def test_a_sample_that_has_gone_bad_loses_its_result(day, tmp_path):
    redone(day)
    (day / "a.avi").write_bytes(b"")
    (day / "b.toml").write_text("\ndilutoin = '1+9'")
    first, second = batch(day, out=tmp_path / "out", **SETTINGS).samples
    assert "is empty" in first.problem and "line 2, dilutoin" in second.problem
    assert not [*tmp_path.glob("out/*/result.json")]


def test_a_sample_confirms_its_dilution_with_the_inboxs_key(day, tmp_path):
    (day / "a.toml").write_text('dilution = "1+999"\ndilution_confirmed = true')
    (day / "b.toml").write_text("confirm_dilution = true")
    first, second = batch(day, out=tmp_path / "out", **SETTINGS).samples
    assert first.result["concentration_m_per_ml"] > 3000
    assert "may set" in second.problem and "dilution_confirmed" in second.problem


def test_a_crash_costs_one_sample(day, tmp_path, monkeypatch):
    shutil.copy(day / "a.avi", day / "c.avi")
    monkeypatch.setattr("vetcasa.api.batch.usable_cores", lambda: 1)
    started, start = [], subprocess.Popen

    def doomed_at_first(*arguments, **options):
        started.append(start(*arguments, **options))
        if len(started) == 1:
            started[0].kill()
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", doomed_at_first)
    first, *others = batch(day, out=tmp_path / "out", **SETTINGS).samples
    assert "crashed" in first.problem and all(each.result for each in others)
    assert [process.returncode is None for process in started] == [False, False]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_batch_leaves_no_table_and_resumes(day, tmp_path, stop):
    for number in range(30):
        os.link(day / "a.avi", day / f"copy {number}.avi")
    out = tmp_path / "out"
    out.mkdir()
    (out / "samples.csv").write_text("sample,status,fields\nold,ok,1\n")
    process = subprocess.Popen(
        [PROGRAM, "batch", day, *BULL, "--out", out],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not [*out.glob("*/.made-from")] and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(stop)
    # The pipe closes only when the workers have gone too.
    assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode in (130, -9) and not (out / "samples.csv").exists()
    done = batch(day, species="bull", um_per_px=1, out=out).samples
    assert 0 < sum(each.resumed for each in done) < 32 == sum(bool(each.result) for each in done)


@pytest.mark.parametrize(
    "flag", ["--dilution=1:10", "--tracker=none", "--model=nowhere", "--fps=0", "--chamber=cup"]
)
def test_a_bad_setting_is_refused_before_any_work(day, tmp_path, capfd, flag):
    assert flag.split("=")[1] in refusal(capfd, "batch", day, *BULL, flag, "--out", tmp_path / "o")
    assert not (tmp_path / "o").exists()


def test_nothing_of_the_users_is_overwritten(day, tmp_path, capfd):
    (tmp_path / "samples.csv").write_text("sample,owner\n")
    assert "not written by vetcasa" in refusal(capfd, "batch", day, *BULL, "--out", tmp_path)
    assert "itself" in refusal(capfd, "batch", day, *BULL, "--out", day)
    assert "not a folder" in refusal(capfd, "batch", day / "a.avi", *BULL, "--out", day / "o")
    assert (tmp_path / "samples.csv").read_text() == "sample,owner\n"


def test_samples_of_one_name_stay_apart(tmp_path):
    for name in ("a.avi", "a.mp4", "A.mp4", "b.avi", "._b.avi"):
        (tmp_path / name).touch()
    samples, _ = list_samples(tmp_path, lambda _: False)
    assert [each.name for each in samples] == ["A.mp4", "a.avi", "a.mp4+", "b"]


def test_a_folder_of_animals_is_not_pooled_into_one_sample(tmp_path):
    (tmp_path / "bull 7").mkdir()
    (tmp_path / "bull 7" / "1.avi").touch()
    with pytest.raises(vetcasa.InputError, match="too deep"):
        list_fields(tmp_path, lambda _: False)


def test_results_among_the_recordings_are_not_fields(day, tmp_path):
    (day / "c").mkdir()
    clip = Path(shutil.copy(day / "a.avi", day / "c"))
    for out in (day / "c", day / "c" / "earlier"):
        vetcasa.analyze(clip, out=out, overlay=True, **SETTINGS)
    assert len(batch(day, out=tmp_path / "out", **SETTINGS).samples[2].result["fields"]) == 1


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("analyze", "result.json", '{"schema_version": 1}'),
        ("measure", "result.json", '{"schema_version": 1}'),
        ("batch", "samples.csv", "sample,status,fields"),
    ],
)
def test_a_mistyped_command_withdraws_the_earlier_result(tmp_path, capfd, command, name, content):
    for out in (["--out", tmp_path], [f"--out={tmp_path}"]):
        (tmp_path / name).write_text(content)
        assert "--colour" in refusal(capfd, command, "--colour", "a.avi", *out)
        assert not (tmp_path / name).exists()
    (tmp_path / name).write_text("{}")
    assert "--species" in refusal(capfd, command, "a.avi", "--out", tmp_path)
    assert (tmp_path / name).exists()
