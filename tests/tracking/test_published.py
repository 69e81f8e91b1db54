"""The marks of each published algorithm."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from tests.tracking.scenes import boxes, feed, follow, lattice
from vetcasa.core.errors import InputError
from vetcasa.tracking import create_tracker
from vetcasa_export.evaluate.similarity import overlap


def new(name):
    return create_tracker(name, fps=30, um_per_px=1)


class MatrixFilter:
    """SORT's seven-state Kalman filter, as its paper writes it."""

    F, H = np.eye(7) + np.eye(7, k=4), np.eye(4, 7)
    Q, R = np.diag([1, 1, 1, 1, 0.01, 0.01, 1e-4]), np.diag([1, 1, 10, 10])

    def __init__(self, box):
        self.x, self.P = np.r_[self.measure(box), 0, 0, 0], np.diag([10.0] * 4 + [1e4] * 3)

    @staticmethod
    def measure(box):
        return np.r_[box[:2], box[2] * box[3], box[2] / box[3]]

    def predict(self):
        self.x[6] *= self.x[2] + self.x[6] > 0
        self.x, self.P = self.F @ self.x, self.F @ self.P @ self.F.T + self.Q
        width = np.sqrt(self.x[2] * self.x[3])
        return np.r_[self.x[:2], width, self.x[2] / width]

    def correct(self, box):
        gain = self.P @ self.H.T @ np.linalg.inv(self.H @ self.P @ self.H.T + self.R)
        self.x = self.x + gain @ (self.measure(box) - self.H @ self.x)
        self.P = self.P - gain @ self.H @ self.P


@given(st.integers(0, 2**32 - 1))
def test_sort_decides_as_a_dense_matrix_implementation_does(seed):
    rng, tracker = np.random.default_rng(seed), new("sort")
    places, steps = rng.uniform(0, 90, (20, 2)), rng.normal(0, 2, (20, 2))
    sizes, filters = rng.uniform(10, 25, (20, 2)), {}
    for frame in range(3):  # while every new track is given its id at once
        found = np.c_[places + frame * steps, sizes] + rng.normal(0, 1.5, (20, 4))
        ids = tracker.update(boxes(found[:, :2], np.abs(found[:, 2:])), np.ones(20))
        ious = overlap(np.reshape([each.predict() for each in filters.values()], (-1, 4)), found)
        ious[ious < 0.3] = 0
        pairs = zip(*linear_sum_assignment(ious, maximize=True), strict=True)
        expected = {column: [*filters][row] for row, column in pairs if ious[row, column]}
        assert {n: i for n, i in enumerate(ids.tolist()) if i in filters} == expected
        for box, live_id in zip(found, ids.tolist(), strict=True):
            if live_id in filters:
                filters[live_id].correct(box)
            else:
                filters[live_id] = MatrixFilter(box)


@pytest.mark.parametrize(("name", "wait"), [("sort", 2), ("ocsort", 2), ("botsort", 1)])
def test_a_later_track_is_named_after_its_probation_and_finished_whole(name, wait):
    tracker = new(name)
    ids = [feed(tracker, [50, 50] if frame >= 5 else []).tolist() for frame in range(10)]
    assert ids[5:] == [[-1]] * wait + [[1]] * (5 - wait)
    assert tracker.finish().points["frame"].tolist() == [5, 6, 7, 8, 9]


@pytest.mark.parametrize(("name", "continued"), [("botsort", 1), ("sort", -1), ("ocsort", -1)])
def test_only_botsort_continues_on_a_low_score_and_none_starts_on_one(name, continued):
    tracker = new(name)
    feed(tracker, [50, 50])
    for _ in range(3):
        assert feed(tracker, [[50, 50], [150, 50]], score=0.3).tolist() == [continued, -1]


@pytest.mark.parametrize(("name", "tracks"), [("ocsort", 1), ("sort", 2)])
def test_ocsort_recovers_a_cell_that_stopped_while_unseen(name, tracks):
    frames = [[] if 10 <= n < 18 else [50 + 3 * min(n, 9), 50] for n in range(30)]
    assert len(follow(frames, name)) == tracks


@pytest.mark.parametrize(("name", "chosen"), [("ocsort", 1), ("sort", 0)])
def test_ocsort_prefers_the_detection_that_keeps_the_heading(name, chosen):
    tracker = new(name)
    for frame in range(10):
        feed(tracker, [50 + frame / 2, 50], side=30)
    assert feed(tracker, [[52, 50], [58.5, 50]], side=30)[chosen] == 1


def slide():
    noise = np.random.default_rng(0).normal(0, 1, (480, 640)).astype(np.float32)
    return cv2.normalize(
        cv2.GaussianBlur(noise, (0, 0), 4), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U
    )


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
@pytest.mark.parametrize(("with_frames", "tracks"), [(True, 16), (False, 32)])
def test_botsort_follows_a_moved_camera_when_it_sees_the_frames(depth, with_frames, tracks):
    tracker, picture = new("botsort"), slide()
    moves = [np.eye(2, 3), cv2.getRotationMatrix2D((100, 100), 1.5, 1)]
    moves[1][:, 2] += 13, -9
    for frame in range(12):
        move = moves[frame >= 6]
        pixels = cv2.warpAffine(picture, move, (640, 480)).astype(depth) if with_frames else None
        feed(tracker, np.c_[lattice(16, pitch=60), np.ones(16)] @ move.T, frame=pixels)
    assert len(tracker.finish()) == tracks


@pytest.mark.parametrize("shape", [(100, 100), (1, 1), (3, 500)])
def test_blank_and_tiny_frames_mean_no_camera_motion(shape):
    assert len(follow([[50, 50]] * 5, "botsort", frame=np.zeros(shape, np.uint8))) == 1


def test_a_colour_frame_is_refused():
    with pytest.raises(InputError, match="grey"):
        feed(new("botsort"), [5, 5], frame=np.zeros((64, 64, 3), np.uint8))


def test_an_unknown_name_lists_the_trackers():
    with pytest.raises(InputError, match="casa, sort, botsort, ocsort"):
        new("deepsort")
