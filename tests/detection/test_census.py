"""The census, with a stand-in for the detector, and the parts that it is made from."""

from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.core.records import CellClass, Detections, Frame
from vetcasa.detection import CensusTaker
from vetcasa.detection import census as census_module
from vetcasa.detection.census import CensusParameters
from vetcasa.detection.cover import find_covered
from vetcasa.detection.detector import Look
from vetcasa.detection.mirrors import MIRRORS, merge_mirrored
from vetcasa.detection.movement import count_unexplained, find_departures
from vetcasa.detection.opinions import Opinions
from vetcasa.detection.points import COVERED, OFFSETS, SCORES, find_heads
from vetcasa.imaging import normalise_locally
from vetcasa.simulation import simulate_field
from vetcasa.tracking import create_tracker
from vetcasa_native.detection.pairing import pair_nearest

FPS, BLANK = 50, np.full((160, 240), 128, np.uint8)


def heads_at(time_s, scores):
    """A dead cell at the top, and a swimmer below it."""
    xywh = np.float32([[40, 40, 9, 9], [40 + 2 * FPS * time_s % 160, 100, 9, 9]])
    return Detections(xywh, np.float32(scores), np.zeros(2, np.uint8), np.ones(2, np.float32))


class Scripted:
    threshold, head_length_px, factor = 0.45, 9, 1
    manifest = SimpleNamespace(decoder="points", thresholds={"candidate": 0.2})

    def __init__(self, scores, **changes):
        self.scores, self.changes, self.times_s = scores, changes, []

    def look(self, time_s, mirrors):
        self.times_s.append(time_s)
        look = Look(heads_at(time_s, self.scores), BLANK, np.ones(2, np.float32))
        return replace(look, **self.changes)


def counted(detector, follower_scores, seconds=1):
    """The rows of the picture in which a sperm was counted, and the census."""
    taker, tracker = CensusTaker(detector, has_follower=True), create_tracker(fps=FPS, um_per_px=1)
    for index in range(seconds * FPS):
        time_s = index / FPS
        found = taker.admit(Frame(index, time_s, time_s), heads_at(time_s, follower_scores))
        assert (found.classes == CellClass.SPERM).all()
        tracker.update(found.xyxy, found.scores)
    sperm, census = taker.verdict(tracker.finish())
    return sorted(set(sperm.points["y"].round())), census


@pytest.mark.parametrize(("score", "rows"), [(0.35, []), (0.55, [40, 100])])
def test_the_dead_and_the_swimming_meet_one_threshold(score, rows):
    assert counted(Scripted([score, score]), [0.6, 0.6])[0] == rows


def test_the_detector_overrules_the_follower_both_ways():
    rows, census = counted(Scripted([0.9, 0.2]), [0.05, 0.95])
    assert rows == [40] and census.debris == pytest.approx(1)


def test_where_the_swimmers_score_low_the_threshold_falls_for_the_dead_too(monkeypatch):
    detector, looks = Scripted([0.36, 0.33]), count()

    def swimmer_leaves(*_):
        return np.float32([[*heads_at(detector.times_s[next(looks)], [0, 0]).xywh[1, :2], 40]])

    monkeypatch.setattr(census_module, "find_departures", swimmer_leaves)
    monkeypatch.setattr(census_module, "PARAMETERS", CensusParameters(least_examples=4))
    assert counted(detector, [0.4, 0.4])[0] == [40, 100]


def test_nothing_is_counted_under_a_cover():
    closed = np.zeros((20, 30), bool)
    closed[:8] = True
    rows, census = counted(Scripted([1, 1], closed=closed, covered_share=0.4), [1, 1])
    assert rows == [100] and (census.covered_share, census.debris) == (pytest.approx(0.4), 0)


@pytest.mark.parametrize(("errors", "early_looks"), [(0.1, 5), (0.2, 6)])
def test_looks_are_frequent_at_first_and_never_over_a_second_apart(errors, early_looks):
    counted(detector := Scripted([1, 1], expected_errors=errors), [1, 1], seconds=10)
    assert sum(time_s < 1 for time_s in detector.times_s) >= early_looks
    assert len(detector.times_s) < 22
    assert np.diff(detector.times_s).max() <= 1 + 1.5 / FPS


def test_a_clean_field_gets_fewer_looks_than_a_doubtful_or_empty_one():
    clean, doubtful, empty = Scripted([1, 1]), Scripted([1, 1], expected_errors=1), Scripted([0, 0])
    for detector in (clean, doubtful, empty):
        counted(detector, [1, 1], seconds=2)
    assert len(clean.times_s) < len(doubtful.times_s) and doubtful.times_s == empty.times_s


@pytest.mark.parametrize(("arrivals_per_s", "longest_wait_s"), [(0, 4), (1, 1)])
def test_looks_are_rare_while_no_new_cell_comes(arrivals_per_s, longest_wait_s):
    taker = CensusTaker(detector := Scripted([1, 1]), has_follower=True)
    for index in range(30 * FPS):
        time_s = index / FPS
        found = taker.admit(Frame(index, time_s, time_s), heads_at(time_s, [1, 1]))
        taker.schedule.note_tracks(np.int32([1, 2 + arrivals_per_s * time_s]), found.scores)
    assert np.diff(detector.times_s).max() == pytest.approx(longest_wait_s, abs=1.5 / FPS)


def test_a_late_opinion_goes_to_the_head_that_it_was_of():
    opinions, scores = Opinions(step_px=3), np.float32([0.1, 0.1])
    asked = opinions.follow(np.float32([[0, 0], [50, 0]]), scores)
    for step in range(1, 26):  # the first swims to where the second was, which has gone
        opinions.follow(np.float32([[99, 9 * step], [2 * step, 0]]), scores)
    opinions.hear(asked, np.float32([0.9, 0.3]))
    assert opinions.held.tolist() == pytest.approx([0, 0.9])


@given(st.integers(0, 10_000), st.integers(0, 30), st.integers(0, 30))
def test_pairing_takes_the_nearest_pairs_first(seed, count, total):
    rng = np.random.default_rng(seed)
    points, others = (rng.uniform(0, 40, (n, 2)).astype(np.float32) for n in (count, total))
    distances, expected = np.linalg.norm(points[:, None] - others, axis=2), np.full(count, -1)
    while distances.min(initial=9) <= 4:
        row, partner = np.unravel_index(distances.argmin(), distances.shape)
        expected[row], distances[row], distances[:, partner] = partner, 9, 9
    assert pair_nearest(points, others, 4).tolist() == expected.tolist()


def maps_of(x, y):
    """One sure head, in a picture of 48 by 32 pixels."""
    maps = np.zeros((17, 4, 6), np.float32)
    maps[SCORES] = -12
    (column, across), (row, down) = divmod(int(x // 4), 2), divmod(int(y // 4), 2)
    quarter = 2 * down + across
    maps[SCORES][quarter, row, column] = 3
    maps[OFFSETS][[quarter, 4 + quarter], row, column] = x / 4 % 1 - 0.5, y / 4 % 1 - 0.5
    return maps


@given(st.floats(0.1, 47.9), st.floats(0.1, 31.9))
def test_every_mirror_puts_a_head_in_the_same_place(x, y):
    views = [maps_of(48 - x if -1 in m else x, 32 - y if -2 in m else y) for m in MIRRORS]
    (head,) = find_heads(merge_mirrored(views, MIRRORS), 0.5)
    assert head == pytest.approx([x, y, 0.953], abs=0.01)


def rim_maps():
    """The rim of a bubble that takes up the bottom right corner."""
    maps = np.full((17, 30, 40), -8, np.float32)
    cv2.circle(maps[COVERED][0], (40, 30), 15, (5,), 2)
    return maps


def test_the_inside_of_a_bubble_is_covered_unless_cells_lie_there():
    outside, inside = np.float32([[20, 20]]), np.float32([[300, 220]])
    covered = find_covered(rim_maps(), (240, 320), outside)
    assert covered[-1, -1] and covered.mean() == pytest.approx(np.pi * 16**2 / 4 / 1200, abs=0.02)
    assert not find_covered(rim_maps(), (240, 320), np.r_[outside, inside])[-1, -1]
    assert not find_covered(rim_maps(), (240, 320), outside[:0])[0, 0]


def test_a_bubble_larger_than_the_chamber_beside_it_is_covered_too():
    covered = find_covered(rim_maps(), (240, 320), np.float32([[300, 220]] * 12))
    assert covered[0, 0] and not covered[-1, -1]


def test_a_network_without_the_map_covers_nothing():
    assert not find_covered(rim_maps()[:16], (240, 320), np.empty((0, 2), np.float32)).any()


def departures_and_truth(**settings):
    field = simulate_field(cells=40, size_px=(400, 300), fps=6, duration_s=0.3, seed=3, **settings)
    earlier, later = (normalise_locally(frame.pixels) for frame in field.frames())
    points = field.tracks().points
    points = points[points["frame"] == 0]
    return find_departures(earlier, later, 9), np.c_[points["x"], points["y"]]


def test_swimmers_without_a_track_are_found():
    spots, cells = departures_and_truth(motile_fraction=1)
    explained, unexplained = count_unexplained([spots], [cells], 9)
    assert explained > len(cells) / 2 and unexplained <= 1
    assert count_unexplained([spots], [cells[:0]], 9)[1] > len(cells) / 2


@pytest.mark.parametrize("drift_um_s", [(0, 0), (50, -30)])
def test_what_only_drifts_is_no_swimmer(drift_um_s):
    spots, cells = departures_and_truth(motile_fraction=0, debris=1, drift_um_s=drift_um_s)
    assert count_unexplained([spots], [cells[:0]], 9)[1] <= 2
