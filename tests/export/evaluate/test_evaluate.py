import json

import numpy as np
import pytest

from tests.tracking.scenes import lattice
from vetcasa.core.errors import InputError
from vetcasa_export.evaluate.command import evaluate
from vetcasa_export.evaluate.detections import read_objects, score_detections

LABELS = "source,frame,x,y,w,h\na.png,0,10.5,10,10,10\na.png,0,50,50,10,10\n"


@pytest.fixture
def scores(tmp_path, capsys):
    def run(kind, found, labels, match="boxes"):
        (tmp_path / "found").write_text(found)
        (tmp_path / "labels").write_text(labels)
        evaluate(kind, tmp_path / "found", tmp_path / "labels", match)
        return json.loads(capsys.readouterr().out)

    return run


def test_track_scores_worked_out_by_hand(scores):
    """One cell in ten frames: found as track 1 in six, missed in one, then found as track 2."""
    labels = "".join(f"{n},1,0,0,10,10,1\n" for n in range(1, 11))
    found = "".join(f"{n},{1 + (n > 6)},0,0,10,10,1\n" for n in range(1, 13) if n != 7)
    association = (6 * 6 / 10 + 3 * 3 / 10) / 9
    assert scores("tracks", found, labels) == {
        "hota": round((0.9 * association) ** 0.5, 4),
        "mota": 0.8,
        "motp": 1,
        "idf1": round(12 / 19, 4),
        "id_switches": 1,
        "mostly_tracked": 1,
        "mostly_lost": 0,
        "labelled_tracks": 1,
        "found_tracks": 2,
    }


@pytest.mark.parametrize(("match", "similar"), [("boxes", "iou"), ("centres", "nearness")])
def test_track_scores_equal_the_yardsticks(scores, yardstick, data, tmp_path, match, similar):
    labels, rng = data / "visem" / "12.gt.txt", np.random.default_rng(0)
    rows = np.loadtxt(labels, delimiter=",")
    rows[:, 1] += 1000 * (rows[:, 0] // 150)
    rows[:, 2:4] += rng.normal(0, 3, (len(rows), 2))
    found = "".join(",".join(map(str, row)) + "\n" for row in rows[rng.random(len(rows)) < 0.9])
    ours = scores("tracks", found, labels.read_text(), match)
    theirs = yardstick.score_tracks(tmp_path / "found", labels, getattr(yardstick, similar))
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=2e-4)


def test_finding_nothing_is_a_result(scores):
    tracks = scores("tracks", "", "1,1,0,0,5,5,1\n")
    assert (tracks["idf1"], tracks["motp"], tracks["mostly_lost"]) == (0, None, 1)
    found = scores("detections", "source,frame,x,y,w,h,score,class\n", LABELS)
    assert (found["precision"], found["recall"], found["map50"]) == (None, 0, 0)


def test_detection_scores_worked_out_by_hand(scores):
    found = """source,frame,x,y,w,h,score,class
        in/a.png,0,10.5,10,10,10,0.9,sperm
        in/a.png,0,90,90,10,10,0.8,sperm
        in/a.png,0,50,50,10,7.2,0.7,sperm
        in/a.png,0,70,70,10,10,0.9,debris
        in/a.png,1,70,70,10,10,0.9,sperm"""
    # Precision is 1 at 51 of COCO's 101 recalls, and 2/3 at the rest while IoU 0.72 is enough.
    loose, strict = (51 + 50 * 2 / 3) / 101, 51 / 101
    assert scores("detections", found, LABELS) == {
        "precision": 0.6667,
        "recall": 1,
        "f1": 0.8,
        "map50": round(loose, 4),
        "map50_95": round((loose + strict) / 2, 4),
        "labelled": 2,
        "found": 3,
    }


def test_centres_forgive_a_smaller_box(scores):
    found = LABELS.replace("10,10\n", "4,4\n")
    assert [scores("detections", found, LABELS, m)["f1"] for m in ("boxes", "centres")] == [0, 1]


def test_a_dense_frame_is_scored_whole():
    objects = {("a.png", 0, "sperm"): np.c_[lattice(600), np.full((600, 2), 9), np.ones(600)]}
    assert score_detections(objects, objects)["map50"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LABELS.replace("\n", "\r\n\r\n"),
        "Bull 7\n" + LABELS.replace(",", ";").replace("10.5", "10,5"),
        LABELS.replace("source,frame", '"Source", FRAME').replace("a.png", "C:\\lab\\a.png"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    ((key, rows),) = read_objects(tmp_path / "labels.csv").items()
    assert key == ("a.png", 0, "sperm")
    assert rows.tolist() == [[10.5, 10, 10, 10, 1], [50, 50, 10, 10, 1]]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ("1,1,0,0,5,5,1\n", "no header"),
        (LABELS + "a.png,0,1,2,3\n", "line 4: 5 values"),
        (LABELS + "a.png,0,1,2,3,nan\n", "line 4"),
        (LABELS + "other/a.png,0,1,2,3,4\n", "share a name"),
        (LABELS.replace("a.png", "b.png"), "names none"),
    ],
)
def test_a_fault_is_named(scores, found, message):
    with pytest.raises(InputError, match=message):
        scores("detections", found, LABELS)
