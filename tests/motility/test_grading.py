import numpy as np
import pytest
from pytest import approx

import vetcasa
from tests.motility.scenes import (
    anywhere,
    circle,
    codes,
    dead,
    line,
    noise,
    result_of,
    sine,
    split,
    swimmers,
    times,
    wrapped,
)


def half_alive(rng, t, count=100):
    return wrapped(np.r_[swimmers(rng, t, count), dead(rng, t, count)])


@pytest.mark.parametrize("duration_s", [1, 10])
@pytest.mark.parametrize("fps", [25, 60, 200])
@pytest.mark.parametrize("noise_um", [0.15, 1])
def test_half_motile_reads_50_however_long_the_clip(duration_s, fps, noise_um):
    rng = np.random.default_rng(0)
    paths, ids = half_alive(rng, times(duration_s, fps))
    result = result_of(paths + noise(rng, paths.shape, noise_um), fps, ids=ids)
    assert result.cells_per_frame == 200
    assert result.total_motility_pct == approx(50, abs=0.5)
    assert result.progressive_motility_pct == approx(50, abs=2)


@pytest.mark.parametrize("broken", [slice(0, 100), slice(100, 200), slice(None)])
@pytest.mark.parametrize("mean_frames", [4, 10, 30])
def test_broken_tracks_change_neither_count_nor_motility(broken, mean_frames):
    rng = np.random.default_rng(0)
    paths, ids = half_alive(rng, times(2, 60))
    breaks = np.diff(ids, prepend=0) != 0
    breaks[broken] |= rng.random(breaks[broken].shape) < 1 / mean_frames
    result = result_of(paths + noise(rng, paths.shape, 0.25), 60, ids=split(breaks))
    assert result.cells_per_frame == 200
    assert result.total_motility_pct == approx(50, abs=1.5)


def test_tracks_too_brief_to_grade_are_counted_and_motility_is_withheld():
    paths = dead(np.random.default_rng(0), times(1, 60), 30)
    result = result_of(paths, 60, ids=split(np.ones(paths.shape, bool)))
    assert result.cells_per_frame == 30
    assert result.total_motility_pct is None
    assert "short_tracks" in codes(result)


@pytest.mark.parametrize("species", ["bull", "boar", "ram", "human"])
@pytest.mark.parametrize(("fps", "duration_s"), [(25, 0.5), (60, 1), (200, 1), (60, 10)])
@pytest.mark.parametrize(("noise_um", "diffusion"), [(0, 0.1), (0.15, 0.05), (1, 0.5)])
def test_noise_and_brownian_motion_are_not_motility(species, fps, duration_s, noise_um, diffusion):
    rng = np.random.default_rng(0)
    paths = dead(rng, times(duration_s, fps), 300, diffusion)
    result = result_of(paths + noise(rng, paths.shape, noise_um), fps, species)
    assert result.total_motility_pct < 1


def test_a_few_much_noisier_cells_stay_dead():
    rng = np.random.default_rng(0)
    paths = dead(rng, times(1, 60), 100)
    spread_um = np.where(np.arange(100) < 20, 1.5, 0.1)[:, None]
    result = result_of(paths + spread_um * noise(rng, paths.shape, 1), 60, "human")
    assert result.total_motility_pct == 0


def test_a_track_with_many_misses_must_travel_to_be_motile():
    rng, t = np.random.default_rng(0), times(1, 60)
    hopping = 6 * (np.arange(len(t)) // 20 % 2) + 8j * t
    paths = np.r_[[hopping, line(t, 40)], dead(rng, t, 8)]
    keep = (np.arange(len(t)) % 20 < 12) | (np.arange(10) > 1)[:, None]
    assert result_of(paths, 60, "boar", keep=keep).total_motility_pct == approx(10, abs=0.1)
    assert result_of(paths, 60, "boar").total_motility_pct == approx(20, abs=0.1)


def test_cells_that_never_move_at_all():
    result = result_of(anywhere(np.random.default_rng(0), 20) + np.zeros(60), 60)
    assert (result.cells_per_frame, result.total_motility_pct) == (20, 0)
    assert set(result.kinematics.values()) == {None}
    assert "no_motile_cells" in codes(result)


@pytest.mark.parametrize(("speed", "radius"), [(100, 12), (60, 3), (100, 2), (120, 1.5)])
def test_a_tight_circler_is_motile_and_not_progressive(speed, radius):
    result = result_of(circle(times(2, 60), speed, radius), 60)
    assert (result.total_motility_pct, result.progressive_motility_pct) == (100, 0)


def test_a_species_classes():
    t = times(1, 60)
    paths = [line(t, speed, heading) for heading, speed in enumerate([0, 15, 30, 60, 70, 90, 120])]
    result = result_of([*paths, circle(t, 90, 15)], 60)
    assert result.speed_classes_pct == {"static": 25, "slow": 12.5, "medium": 25, "rapid": 37.5}
    assert (result.total_motility_pct, result.progressive_motility_pct) == (75, 50)
    assert result.who_grades_pct is None


def test_who_grades():
    rng, t = np.random.default_rng(0), times(2, 50)
    groups = [
        swimmers(rng, t, 10, speed=(30, 60), amplitude=1),
        swimmers(rng, t, 20, speed=(8, 22), amplitude=1),
        swimmers(rng, t, 30, speed=(0, 1), amplitude=1.5),
        dead(rng, t, 40),
    ]
    result = result_of(np.vstack(groups) + noise(rng, (100, len(t)), 0.2), 50, "human")
    assert result.who_grades_pct == {"a": 10, "b": 20, "c": 30, "d": 40}
    assert (result.total_motility_pct, result.progressive_motility_pct) == (60, 30)


def test_a_cell_that_stops_is_motile_while_it_swims():
    t = times(4, 60)
    assert result_of(sine(np.minimum(t, 1)), 60).total_motility_pct == approx(25, abs=0.5)


def test_the_labelled_human_tracks(data):
    result = vetcasa.measure(data / "visem/12.gt.txt", species="human", fps=49, um_per_px=0.5)
    rows = np.loadtxt(data / "visem/12.gt.txt", delimiter=",")
    assert result.cells_per_frame == approx(len(rows) / 493, rel=0.02)  # gaps count too
    # By a plainer rule, a cell is alive while its box ranges over a head length in a second.
    seconds = rows[:, 1] * 100 + rows[:, 0] // 50
    alive = {key: np.ptp(rows[seconds == key, 2:4], axis=0).max() > 8 for key in set(seconds)}
    assert result.total_motility_pct == approx(100 * np.mean([*map(alive.get, seconds)]), abs=3)
