"""From times of arrival to the camera's frame grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.capture.footage import arrivals
from vetcasa.capture.grid import FrameGrid
from vetcasa.capture.timestamps import time_frames

PATIENCE_S = 0.3


def followed(times_s, claimed_fps=60):
    grid = FrameGrid(claimed_fps, PATIENCE_S)
    slots = [slot for time_s in times_s for slot in grid.add(1000 + time_s)]
    return [slot.periods for slot in slots[1:]], np.array([slot.gap_s for slot in slots[1:]])


def troubled(seed, count, fps):
    """Jitter, three stalls and two losses, each at least ten frames from the next."""
    rng = np.random.default_rng(seed)
    places = rng.choice(np.arange(30, count - 40, 12), 5, replace=False)
    return arrivals(rng, count, fps, jitter=rng.uniform(0, 0.25), late=places[:3], lost=places[3:])


@pytest.mark.parametrize("fps", [60, 59.8, 60.5, 72, 47, 30])
@pytest.mark.parametrize("seed", range(10))
def test_late_frames_keep_their_slots_and_lost_ones_leave_holes(seed, fps):
    slots, times_s = troubled(seed, 150, fps)
    periods, gaps_s = followed(times_s)
    assert periods == [*np.diff(slots)]
    assert gaps_s == pytest.approx(np.diff(slots) / fps, rel=0.01)
    assert gaps_s.sum() == pytest.approx(slots[-1] / fps, rel=0.004)
    timing = time_frames(times_s, 1e-7)
    assert [*timing.periods] == [*slots] and timing.fps == pytest.approx(fps, rel=0.002)


def test_a_long_stall_is_no_loss():
    _, times_s = arrivals(np.random.default_rng(0), 150, 60, jitter=0.1, late=[70], stall_s=0.5)
    assert followed(times_s)[0] == [1] * 149


def test_a_frame_that_is_on_time_does_not_wait():
    grid = FrameGrid(60, PATIENCE_S)
    _, times_s = arrivals(np.random.default_rng(0), 100, 60, jitter=0.1, late=[80])
    settled = [len(grid.add(time_s)) for time_s in times_s]
    assert settled[50:] == [1] * 30 + [0, 0, 3] + [1] * 17


@pytest.mark.parametrize("later_fps", [75, 50, 30, 17])
def test_a_change_of_rate_is_followed(later_fps):
    gaps_s = np.repeat([1 / 60, 1 / later_fps], 400)
    periods, found_s = followed(np.append(0, gaps_s.cumsum()))
    assert found_s[450:] == pytest.approx(1 / later_fps, rel=0.001)
    assert found_s.sum() == pytest.approx(gaps_s.sum(), abs=0.05)
    assert periods[-100:] == [1] * 100


def test_a_long_file_is_followed_as_its_clock_wanders():
    slots, times_s = troubled(0, 3020, 50)
    timing = time_frames(times_s * (1 + 1e-6 * times_s), 1e-7)
    assert np.diff(timing.periods) == pytest.approx(np.diff(slots), rel=0.001)


@pytest.mark.parametrize("seed", range(10))
def test_a_rate_that_really_varies_is_believed(seed):
    rng = np.random.default_rng(seed)
    for gaps_s in (
        rng.uniform(0.012, 0.035, 100),
        rng.integers(2, 4, 100) / 100,
        np.where(np.arange(100) < rng.integers(20, 80), 0.02, 0.025),
        0.02 + 0.004 * np.sin(np.arange(100) / rng.uniform(3, 20)),
    ):
        timing = time_frames(gaps_s.cumsum(), 1e-7)
        assert np.diff(timing.periods) / timing.fps == pytest.approx(gaps_s[1:])


@given(st.lists(st.sampled_from([0, 1e-6, 0.001, 0.0167, 0.02, 0.05, 3]), max_size=80))
def test_any_times_come_out_rising(gaps_s):
    timing = time_frames(np.cumsum(gaps_s), 1e-6)
    assert timing is None or len(timing.periods) == len(gaps_s)
    assert timing is None or (np.diff(timing.periods) > 0).all()
    periods, found_s = followed(np.cumsum([gap_s for gap_s in gaps_s if gap_s]))
    assert all(step >= 1 for step in periods) and (found_s > 0).all()
