import csv
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tifffile
from pypdf import PdfReader

import vetcasa
from tests.capture.footage import weave, write_folder, write_video
from tests.cli.running import BULL, PROGRAM, analyze, refusal, run
from vetcasa.cli import progress
from vetcasa.simulation import simulate_field

FILES = {
    "result.json",
    "result.pdf",
    "result.html",
    "cells.csv",
    "field-1.tracks.txt",
    "field-1.tracks.jpg",
    "field-1.kept.npz",
}


@pytest.fixture(scope="module")
def field():
    return simulate_field("bull", cells=40, motile_fraction=0.6, size_px=(320, 256), fps=50)


@pytest.fixture(scope="module")
def pictures(field):
    return [frame.pixels for frame in field.frames()]


@pytest.fixture(scope="module")
def video(pictures, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("input") / "bull.mp4", pictures, 50, crf=14)


def names(folder):
    return {path.name for path in folder.iterdir()}


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_pdf_shows_a_field_whose_motility_counts(video, tmp_path):
    other = simulate_field("bull", cells=20, size_px=(256, 256), fps=50, duration_s=0.2, seed=5)
    brief = write_video(tmp_path / "brief.mp4", [frame.pixels for frame in other.frames()], 50)

    def picture(*videos):
        analyze(tmp_path / "out", *videos, *BULL)
        (image,) = PdfReader(tmp_path / "out" / "result.pdf").pages[0].images
        return image.data

    assert picture(brief, video) == picture(video) != picture(brief)


def test_the_program_analyses_a_sample(field, video, tmp_path):
    command = [PROGRAM, "analyze", video, *BULL, "--chamber", "plain-20", "--dilution", "1+9"]
    done = subprocess.run([*command, "--out", tmp_path], capture_output=True, text=True)
    assert (done.returncode, names(tmp_path)) == (0, FILES)
    result = json.loads((tmp_path / "result.json").read_text())
    cells = len(field.motile) / 50
    assert (result["frames"], result["fps"], result["tracker"]) == (50, 50, "casa")
    assert result["cells_per_frame"] == pytest.approx(cells, rel=0.08)
    assert result["concentration_m_per_ml"] == pytest.approx(cells * 1e7 / 320 / 256 / 20, rel=0.08)
    assert result["total_motility_pct"] == pytest.approx(100 * field.motile.mean(), abs=5)
    assert f"{result['total_motility_pct']:.1f}%" in done.stdout


def test_python_gives_what_the_command_writes(video, tmp_path):
    result = vetcasa.analyze(str(video), species="bull", um_per_px=1.0)
    assert result.to_dict() == analyze(tmp_path, video, *BULL)


def test_measure_agrees_with_the_analysis_that_wrote_the_tracks(video, tmp_path):
    sample = ["--chamber", "leja-20", "--dilution", "1+0", *BULL]
    analysed = analyze(tmp_path, video, *sample)
    tracks = tmp_path / "field-1.tracks.txt"
    assert (
        run("measure", tracks, *sample, "--fps=50", "--size-px", 320, 256, "--out", tmp_path) == 0
    )
    measured = json.loads((tmp_path / "result.json").read_text())
    for key in ("cells_per_frame", "total_motility_pct", "concentration_m_per_ml", "kinematics"):
        assert measured[key] == pytest.approx(analysed[key], rel=0.01)
    assert tracks.exists()


def test_detect_lists_what_analyze_counts(video, tmp_path):
    analyze(tmp_path, video, *BULL)
    assert run("detect", video, *BULL, "--out", tmp_path / "found.csv") == 0
    rows = [row for row in read_rows(tmp_path / "found.csv") if row["class"] == "sperm"]
    found = np.array([[float(row[name]) for name in ("frame", "x", "y")] for row in rows])
    tracks = np.loadtxt(tmp_path / "field-1.tracks.txt", delimiter=",")
    counted = np.c_[tracks[:, 0] - 1, tracks[:, 2:4] + tracks[:, 4:6] / 2]
    assert np.sort(found, axis=0) == pytest.approx(np.sort(counted, axis=0), abs=0.02)


def test_detect_takes_stills_folders_and_untimed_stacks(pictures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / '=a,"b" 5%', pictures[:3])
    write_folder(tmp_path / "framed", [np.pad(pictures[0], ((30, 30), (50, 10)))])
    tifffile.imwrite("stack.tif", np.array(pictures[:2]))
    assert run("detect", '=a,"b" 5%', "framed/frame1.png", "stack.tif", *BULL, "--out=a/f.csv") == 0
    found = {}
    for row in read_rows(tmp_path / "a" / "f.csv"):
        found.setdefault((row["source"], row["frame"]), []).append([float(row[n]) for n in "xy"])
    first, second, third = ((f'./=a,"b" 5%/frame{n}.png', "0") for n in (1, 2, 3))
    framed = ("framed/frame1.png", "0")
    assert [*found] == [first, second, third, framed, ("stack.tif", "0"), ("stack.tif", "1")]
    assert found[second] == found["stack.tif", "1"]
    assert np.subtract(found[framed], found[first]) - [50, 30] == pytest.approx(0, abs=0.011)


def test_detect_lists_a_repeated_frame_too(pictures, tmp_path):
    video = write_video(tmp_path / "a.mkv", [*pictures[:20], *pictures[19:]], 50, "ffv1", "gray")
    assert run("detect", video, *BULL, "--out", tmp_path / "found.csv") == 0
    rows = read_rows(tmp_path / "found.csv")
    original, copy = ([row["x"] for row in rows if row["frame"] == n] for n in ("19", "20"))
    assert len(copy) > 20 and copy == original
    assert rows[-1]["frame"] == "50"


def test_an_interlaced_clip_is_numbered_by_the_frames_of_the_file(pictures, tmp_path):
    video = write_video(tmp_path / "a.mkv", weave(pictures), 25, "ffv1", "gray")
    result = analyze(tmp_path, video, *BULL)
    (field,) = result["fields"]
    assert (result["frames"], result["fps"], field["distinct_frames"]) == (25, 25, 25)
    assert (field["measured_fps"], field["duration_s"]) == (50, 1)
    tracks = np.loadtxt(tmp_path / "field-1.tracks.txt", delimiter=",")
    assert {*tracks[:, 0]} == {*range(1, 26)}
    assert len(tracks) / 25 == pytest.approx(result["cells_per_frame"], rel=0.01)
    cells = read_rows(tmp_path / "cells.csv")
    assert [max(int(row[name]) for row in cells) for name in ("last_frame", "frames")] == [24, 25]
    assert run("detect", video, *BULL, "--out", tmp_path / "found.csv") == 0
    assert {int(row["frame"]) for row in read_rows(tmp_path / "found.csv")} == set(range(25))


def test_a_field_with_no_cells_is_a_result(tmp_path):
    video = write_video(tmp_path / "a.mp4", [np.full((96, 128), 120, np.uint8)] * 30, 50)
    result = analyze(tmp_path, video, *BULL)
    assert (result["frames"], result["cells_per_frame"]) == (30, 0)
    assert result["total_motility_pct"] is None and result["warnings"]


def test_a_picture_that_never_changes_is_counted(pictures, tmp_path):
    result = analyze(tmp_path, write_video(tmp_path / "a.mp4", pictures[:1] * 50, 50), *BULL)
    assert result["frames"] == 50 and result["cells_per_frame"] > 25
    assert not result["total_motility_pct"]


def test_a_second_run_replaces_only_its_own_files(video, pictures, tmp_path_factory, tmp_path):
    mine = {"notes.txt", "field-2.mp4", "field-notes.tracks.txt"}
    for name in mine:
        (tmp_path / name).write_text("mine")
    turned = [picture[::-1].copy() for picture in pictures]
    other = write_video(tmp_path_factory.mktemp("other") / "bull.mp4", turned, 50)
    result = analyze(tmp_path, video, other, *BULL, "--overlay")
    assert result["frames"] == 100 and "field-2.overlay.mp4" in names(tmp_path)
    analyze(tmp_path, video, *BULL)
    assert names(tmp_path) == FILES | mine
    assert all((tmp_path / name).read_text() == "mine" for name in mine)


@pytest.mark.parametrize("command", ["analyze", "detect"])
@pytest.mark.parametrize("fault", ["missing", "empty", "text", "cut off", "one frame", "folder"])
def test_a_bad_file_gets_one_line_and_leaves_no_result(
    video, pictures, tmp_path, capfd, command, fault
):
    bad = tmp_path / "bad\nname.mp4"
    contents = {"empty": b"", "text": b"frame,x\n" * 99, "cut off": video.read_bytes()[:9000]}
    if fault in contents:
        bad.write_bytes(contents[fault])
    elif fault == "one frame":
        write_video(bad, pictures[:1], 50)
    elif fault == "folder":
        bad.mkdir()
    out = tmp_path / "out"
    out.mkdir()
    if command == "analyze":
        (out / "result.json").write_text('{"schema_version": 1}')
    target = out if command == "analyze" else out / "found.csv"
    if (command, fault) == ("detect", "one frame"):
        assert run(command, bad, *BULL, "--out", target) == 0
        return
    assert "bad name.mp4: " in refusal(capfd, command, video, bad, *BULL, "--out", target)
    assert not names(out)


@pytest.mark.parametrize("command", ["analyze", "detect"])
@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--species bull", "--um-per-px"),
        ("--um-per-px 1", "--species"),
        *(
            (f"--species bull --um-per-px={x}", "--um-per-px")
            for x in ["nan", "inf", "0", "-1", "500", "9", "x"]
        ),
        ("--species bull --um-per-px 0.01", "--um-per-px"),
        *((f"--species bull --um-per-px 1 --fps={x}", "--fps") for x in ["nan", "0", "-50", "1e6"]),
        ("--species unicorn --um-per-px 1", "unicorn"),
        ("--species bull --um-per-px 1 --tracker none", "casa"),
        ("--species bull --um-per-px 1 --backend abacus", "abacus"),
        ("--species bull --um-per-px 1 --model nowhere", "nowhere"),
        ("--species bull --um-per-px 1 --colour", "--colour"),
    ],
)
def test_a_bad_option_gets_one_line(video, tmp_path, capfd, command, options, named):
    assert named in refusal(capfd, command, video, *options.split(), "--out", tmp_path / "out")
    assert not names(tmp_path)


def test_output_that_cannot_be_written_gets_one_line(video, tmp_path, capfd):
    (tmp_path / "file").write_text("mine")
    before = video.read_bytes()
    for command, out in [
        ("analyze", tmp_path / "file"),
        ("analyze", tmp_path / "file" / "out"),
        ("analyze", tmp_path / ("x" * 300)),
        ("detect", tmp_path / "file" / "found.csv"),
        ("detect", tmp_path),
        ("detect", video),
    ]:
        assert str(out) in refusal(capfd, command, video, *BULL, "--out", out)
    assert str(tmp_path / "file") in refusal(capfd, "demo", "--out", tmp_path / "file")
    assert (tmp_path / "file").read_text() == "mine" and video.read_bytes() == before


def test_ctrl_c_ends_quietly_and_leaves_no_result(pictures, tmp_path):
    video = write_video(tmp_path / "a.avi", pictures, 50, "mjpeg", "yuvj420p")
    out = tmp_path / "out"
    out.mkdir()
    (out / "result.json").write_text('{"schema_version": 1}')
    process = subprocess.Popen(
        [PROGRAM, "analyze", *[video] * 300, *BULL, "--out", out],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while names(out) and process.poll() is None:
        time.sleep(0.05)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60)[1].strip(), process.returncode) == (b"", 130)
    assert not names(out)


def test_long_work_shows_progress(video, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL_S", 0)
    analyze(tmp_path, video, *BULL)
    assert capfd.readouterr().err.splitlines()[-1] == "bull.mp4: frame 50 of 50 (100%)"


def test_the_demo_reads_close_to_its_truth(tmp_path):
    result, truth = vetcasa.demo(tmp_path)
    assert result.total_motility_pct == pytest.approx(truth.total_motility_pct, abs=3)
    assert result.cells_per_frame == pytest.approx(truth.cells_per_frame, rel=0.05)
    assert names(tmp_path) >= FILES
    assert "doubtful_cells" not in [notice.code for notice in result.warnings]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy torch av cv2 onnxruntime rich"),
        (["measure", "{tracks}", "--fps=50", *BULL, "--out={out}"], "torch av cv2 onnxruntime"),
        (["detect", "{still}", *BULL, "--out={out}"], "torch av tifffile"),
        (["analyze", "{video}", *BULL, "--out={out}"], "torch tifffile scipy onnx rich"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_command_imports_only_what_it_needs(pictures, video, tmp_path, arguments, unwanted):
    (tmp_path / "tracks.txt").write_text("1,1,5,5,9,9,1\n2,1,6,5,9,9,1\n")
    paths = {"tracks": tmp_path / "tracks.txt", "out": tmp_path / "out", "video": video}
    paths["still"] = write_folder(tmp_path / "still", pictures[:1])
    script = "import sys, vetcasa.cli; assert not vetcasa.cli.main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, *(part.format(**paths) for part in arguments)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert not set(unwanted.split()) & set(output.splitlines()[-1].split())
