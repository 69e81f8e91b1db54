import numpy as np
import pytest

from vetcasa.cli import main
from vetcasa.formats.mot import read_tracks, write_tracks
from vetcasa.simulation import simulate_field
from vetcasa.tracking import TRACKERS


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    field = simulate_field(cells=12, duration_s=0.2, fps=100, size_px=(256, 192), speed_um_s=40)
    field.write_video(folder / "clip.mp4")
    write_tracks(folder / "det.txt", field.tracks())
    return folder, field.tracks()


def track(detections, out, *more):
    words = ["track", detections, "--fps", 100, "--um-per-px", 1, "--out", out, *more]
    return main([str(word) for word in words])


@pytest.mark.parametrize("name", TRACKERS)
def test_each_tracker_with_the_video(recording, tmp_path, name):
    folder, truth = recording
    options = "--tracker", name, "--video", folder / "clip.mp4"
    assert track(folder / "det.txt", tmp_path / "out.txt", *options) == 0
    found = read_tracks(tmp_path / "out.txt", 50)
    assert len(truth) <= len(found) < 2 * len(truth)
    assert len(found.points) == pytest.approx(len(truth.points), rel=0.1)


def test_frames_without_detections_are_filled_and_marked(tmp_path):
    frames = [n for n in range(101, 113) if n not in (105, 106)]
    (tmp_path / "det.txt").write_text("".join(f"{n},-1,{n},20,10,8,0.9\n" for n in frames))
    assert track(tmp_path / "det.txt", tmp_path / "out.txt") == 0
    expected = [[n, 1, n, 20, 10, 8, 0.9 * (n in frames), -1, -1, -1] for n in range(101, 113)]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "out.txt", delimiter=","), expected)


def test_no_detections_give_no_tracks(tmp_path):
    (tmp_path / "det.txt").touch()
    assert track(tmp_path / "det.txt", tmp_path / "out.txt") == 0
    assert (tmp_path / "out.txt").read_text() == ""


@pytest.mark.parametrize(
    ("text", "with_video", "message"),
    [
        ("1,-1,5,5,9,9,0.9\n2000000000,-1,5,5,9,9,0.9\n", False, "over the limit"),
        ("1,-1,5,5,9,9,0.9\n" * 2000 + "2,-1,5,5,9,9,0.9\n" * 2000, False, "det.txt, frame 2"),
        ("21,-1,5,5,9,9,0.9\n", True, "has 20"),
        ("1,-1,500,5,9,9,0.9\n", True, "outside the 256 x 192"),
    ],
    ids=["far frame", "pile", "short video", "small video"],
)
def test_bad_input_gets_one_line_and_no_file(
    recording, tmp_path, capsys, text, with_video, message
):
    (tmp_path / "det.txt").write_text(text)
    options = ["--video", recording[0] / "clip.mp4"] * with_video
    assert track(tmp_path / "det.txt", tmp_path / "out.txt", *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["det.txt"]


def test_the_input_is_not_overwritten(tmp_path):
    (tmp_path / "det.txt").write_text("1,-1,5,5,9,9,0.9\n")
    assert track(tmp_path / "det.txt", tmp_path / "det.txt") == 2
    assert (tmp_path / "det.txt").read_text() == "1,-1,5,5,9,9,0.9\n"
