"""What holds for every tracker."""

import contextlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tracking.scenes import MOTION_ONLY, boxes, feed, follow, lattice
from vetcasa.core.errors import InputError
from vetcasa.tracking import create_tracker

pytestmark = pytest.mark.parametrize("name", MOTION_ONLY)


def new(name, fps=50, um_per_px=1):
    return create_tracker(name, fps=fps, um_per_px=um_per_px)


def test_ids_follow_the_cells_whatever_the_order_of_the_rows(name):
    tracker, rng = new(name), np.random.default_rng(0)
    places, steps = lattice(30), rng.uniform(-0.5, 0.5, (30, 2))
    first = feed(tracker, places)
    assert sorted(first) == list(range(1, 31))
    for frame in range(1, 25):
        order = rng.permutation(30)
        assert (feed(tracker, (places + frame * steps)[order]) == first[order]).all()
    assert [len(track) for track in tracker.finish()] == [25] * 30


def test_a_gap_is_filled_in_time_and_marked(name):
    tracker = new(name)
    indices = [*range(3, 15), 16, 17, *range(20, 30)]
    for index in indices:
        feed(tracker, [] if index in (14, 16, 17) else [100 + index, 80], index=index)
    (track,) = tracker.finish()
    assert track["frame"].tolist() == indices
    assert track["frame"][~track["measured"]].tolist() == [14, 16, 17]
    assert set(track["live_id"][~track["measured"]]) == {-1}
    np.testing.assert_allclose(track["time_s"], np.array(indices) / 50)
    np.testing.assert_allclose(track["x"], 100 + np.array(indices), atol=1e-4)


def test_a_lone_false_detection_makes_no_track(name):
    frames = [[[50, 50], [200, 200]] if n == 10 else [[50, 50]] for n in range(20)]
    assert [len(track) for track in follow(frames, name)] == [20]


def test_empty_frames_and_no_frames(name):
    assert len(new(name).finish()) == 0
    tracker = new(name)
    assert tracker.update([], []).shape == (0,)
    assert tracker.update(np.empty((0, 4)), np.empty(0)).shape == (0,)
    assert len(tracker.finish()) == 0


@pytest.mark.parametrize(
    ("box", "score"),
    [
        *(([0, 0, 5, value], 0.9) for value in (np.nan, np.inf, -1, 1e9)),
        ([np.nan, 0, 5, 5], 0.9),
        *(([0, 0, 5, 5], value) for value in (np.nan, -0.1, 1.1)),
    ],
)
def test_a_bad_row_is_named_and_changes_nothing(name, box, score):
    tracker = new(name)
    ids = feed(tracker, [50, 50])
    with pytest.raises(InputError, match="frame 1, row 1"):
        tracker.update([[45, 45, 55, 55], box], [0.9, score])
    for _ in range(5):
        assert feed(tracker, [50, 50]) == ids
    assert tracker.finish().points["frame"].tolist() == list(range(6))


@pytest.mark.parametrize(
    "shapes", [((3, 4), 2), ((3, 5), 3), (4, 1), ((2, 4), (2, 1)), ((0, 4), 1)]
)
def test_arrays_that_do_not_agree_are_refused(name, shapes):
    with pytest.raises(InputError, match="shape"):
        new(name).update(*map(np.ones, shapes))


@pytest.mark.parametrize(
    "late", [{"time_s": 1.0}, {"time_s": np.nan}, {"index": 4}, {"index": 2**31}]
)
def test_frames_must_come_in_order(name, late):
    tracker = new(name)
    feed(tracker, [5, 5], time_s=1.0, index=4)
    with pytest.raises(InputError):
        feed(tracker, [5, 5], **late)


@pytest.mark.parametrize("settings", [{"fps": 0}, {"fps": np.nan}, {"um_per_px": -1}])
def test_a_bad_rate_or_scale_is_refused(name, settings):
    with pytest.raises(InputError):
        new(name, **settings)


def test_a_finished_tracker_keeps_its_result_and_takes_no_more(name):
    tracker = new(name)
    feed(tracker, [5, 5])
    assert len(tracker.finish()) == len(tracker.finish()) == 1
    with pytest.raises(RuntimeError, match="finished"):
        feed(tracker, [5, 5])


def test_identical_boxes_stay_apart(name):
    assert [len(track) for track in follow([[[50, 50]] * 20] * 30, name)] == [30] * 20


@pytest.mark.parametrize("scatter_px", [0, 2])
def test_a_pile_of_5000_boxes_is_refused(name, scatter_px):
    tracker, rng = new(name), np.random.default_rng(0)
    feed(tracker, rng.normal(100, scatter_px, (5000, 2)))
    for _ in range(3):
        with pytest.raises(InputError, match="duplicate boxes"):
            feed(tracker, rng.normal(100, scatter_px, (5000, 2)))
    assert_sound(tracker.finish())


def test_heads_packed_side_by_side_are_not_a_pile(name):
    assert len(follow([lattice(2500, pitch=5)] * 12, name, fps=25, side=5)) == 2500


def assert_sound(tracks):
    points = tracks.points
    frames = np.unique(points["frame"])
    assert (np.diff(points["frame"]) >= 0).all()
    assert all(np.isfinite(points[field]).all() for field in ("time_s", "x", "y", "w", "h"))
    for number, track in enumerate(tracks, 1):
        assert track["track"][0] == number
        assert track["measured"][[0, -1]].all()
        assert (np.diff(np.searchsorted(frames, track["frame"])) == 1).all()


@given(
    seed=st.integers(0, 2**32 - 1),
    fps=st.sampled_from([1, 25, 200, 2000]),
    um_per_px=st.sampled_from([0.01, 0.5, 20]),
    field_px=st.sampled_from([0, 1e-3, 30, 300, 1e6]),
    side_px=st.sampled_from([0, 1e-20, 10, 1e6]),
    pause_s=st.sampled_from([1e-9, 0.1, 1e6]),
)
def test_wild_input_gives_sound_tracks(name, seed, fps, um_per_px, field_px, side_px, pause_s):
    tracker, rng = new(name, fps, um_per_px), np.random.default_rng(seed)
    places, time_s, given_rows = rng.uniform(-field_px, field_px, (25, 2)), 0.0, set()
    for frame in range(60):
        time_s += rng.choice([1 / fps, 2 / fps, pause_s], p=[0.8, 0.1, 0.1])
        places += rng.normal(0, rng.choice([0, 0.3, 3]), places.shape) + rng.choice([0, 0, 0, 9])
        seen = places[rng.random(25) < rng.choice([0, 0.7, 1], p=[0.1, 0.4, 0.5])]
        xyxy = boxes(seen, side_px * rng.choice([0, 0.9, 1], seen.shape, p=[0.05, 0.45, 0.5]))
        scores = rng.choice([0, 0.3, 0.7, 1], len(seen), p=[0.1, 0.1, 0.4, 0.4])
        ids = tracker.update(xyxy, scores, time_s=time_s)
        assert len(set(ids[ids != -1])) == (ids != -1).sum() == (ids > 0).sum()
        given_rows |= {(frame, live_id) for live_id in ids.tolist()}
    points = tracker.finish().points
    assert set(points[points["measured"]][["frame", "live_id"]].tolist()) <= given_rows
    assert_sound(tracker.finish())


def test_two_threads_on_one_tracker_cannot_crash_it(name):
    tracker, places = new(name), lattice(3000)

    def work(_):
        for _ in range(20):
            with contextlib.suppress(RuntimeError, InputError):
                feed(tracker, places)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))
    assert len(tracker.finish()) == 3000


LONG_RUN = """
import sys, numpy as np
from vetcasa.tracking import create_tracker
def resident_kb():
    return int(open("/proc/self/statm").read().split()[1]) * 4
tracker, rng = create_tracker(sys.argv[1], fps=50, um_per_px=1), np.random.default_rng(0)
places = np.repeat(rng.uniform(0, 300, (50, 6, 2)), 20, axis=0)  # new cells every 20 frames
places[:, 0], places[:, 1] = 50, rng.uniform(0, 300, (1000, 2))  # one that stays, one false
xyxy = np.concatenate([places - 5, places + 5], axis=2).astype(np.float32)
scores, frames = np.full(6, 0.9, np.float32), int(sys.argv[2])
for frame in range(frames):
    if frame == 20_000:
        before_kb = resident_kb()
    tracker.update(xyxy[frame % 1000], scores)
print(resident_kb() - before_kb)
"""


@pytest.mark.parametrize("frames", [150_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_long_run_does_not_grow_memory(name, frames):
    grown_kb = subprocess.check_output([sys.executable, "-c", LONG_RUN, name, str(frames)])
    assert int(grown_kb) < 2000
