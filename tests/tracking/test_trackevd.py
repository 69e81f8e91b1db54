import cv2
import numpy as np
import pytest

from tests.tracking.scenes import boxes, feed
from vetcasa.core.errors import InputError
from vetcasa.simulation import simulate_field
from vetcasa.tracking import create_tracker
from vetcasa.tracking.appearance import cut_crops
from vetcasa_native.tracking.published.trackevd import TrackEvd


def update(engine, frame, centres, vectors, score=1.0):
    ids = np.empty(len(centres), np.int32)
    engine.describe(np.array(vectors, np.float32))
    engine.update(
        boxes(centres, 20), np.full(len(ids), score, np.float32), None, frame / 30, frame, ids
    )
    return ids.tolist()


@pytest.mark.parametrize(
    ("looks", "ids"), [(np.eye(2, 3), [2, 1]), (np.ones((2, 3)) / 3**0.5, [1, 2])]
)
def test_appearance_overrules_overlap_where_cells_look_different(looks, ids):
    engine, places = TrackEvd(30, 3), [[50, 50], [54, 50]]
    for frame in range(5):
        assert update(engine, frame, places, looks) == [1, 2]
    assert update(engine, 5, places, looks[::-1]) == ids


@pytest.mark.parametrize(("score", "ids"), [(1.0, [-1, 1]), (0.61, [1, -1])])
def test_only_sure_detections_change_what_is_remembered(score, ids):
    engine, (old, new) = TrackEvd(30, 2), np.eye(2)
    update(engine, 0, [[50, 50]], [old])
    for frame in range(1, 60):
        update(engine, frame, [[50, 50]], [new], score)
    assert update(engine, 60, [[48, 50], [52, 50]], [old, new]) == ids


def test_a_frame_without_its_vectors_is_refused():
    with pytest.raises(ValueError, match="describe"):
        update(TrackEvd(30, 2), 0, [[50, 50], [90, 90]], [[1, 0]])


@pytest.mark.parametrize("um_per_px", [0.25, 0.5, 1])
def test_a_crop_is_16_um_about_the_centre_at_any_scale(um_per_px):
    picture = np.full((200, 300), 100, np.uint8)
    half_px = round(4 / um_per_px)
    picture[80 - half_px : 80 + half_px, 120 - half_px : 120 + half_px] = 200
    (crop,) = cut_crops(picture, np.array([[120, 80]], np.float32), um_per_px)[:, 0]
    assert cv2.boundingRect((crop > 190).astype(np.uint8)) == (8, 8, 16, 16)


def test_the_built_in_model_tracks_a_rendered_field():
    field = simulate_field("human", cells=15, duration_s=0.3, fps=100, um_per_px=0.5, speed_um_s=20)
    truth, tracker = field.tracks(), create_tracker("trackevd", fps=100, um_per_px=0.5)
    points = truth.points
    for frame in field.frames():
        now = points[points["frame"] == frame.index]
        feed(tracker, np.c_[now["x"], now["y"]], side=16, frame=frame.pixels)
    assert feed(tracker, [], frame=frame.pixels).size == 0
    assert sorted(map(len, tracker.finish())) == sorted(map(len, truth))


def test_it_refuses_to_run_blind_or_on_bad_boxes():
    tracker = create_tracker("trackevd", fps=50, um_per_px=0.5)
    with pytest.raises(InputError, match="no picture"):
        feed(tracker, [5, 5])
    with pytest.raises(InputError, match="row 0"):
        feed(tracker, [np.nan, 5], frame=np.zeros((64, 64), np.uint8))
    assert feed(tracker, [-900, 5e5], frame=np.zeros((64, 64), np.uint8)).tolist() == [1]
