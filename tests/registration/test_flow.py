from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tests.motility.scenes import (
    anywhere,
    circle,
    codes,
    dead,
    line,
    noise,
    observe,
    result_of,
    sine,
    swimmers,
    times,
    wrapped,
)
from vetcasa.core.measures import is_motile
from vetcasa.core.records import Frame
from vetcasa.core.registration import Poses
from vetcasa.motility import measure_motility
from vetcasa.profiles import load_species
from vetcasa.registration.tracks import register_tracks


@pytest.mark.parametrize("species", ["bull", "human"])
@pytest.mark.parametrize("cells", [3, 5, 20, 300])
@pytest.mark.parametrize("drift_um_s", [4, 12j, 25 - 25j])
@pytest.mark.parametrize(
    ("fps", "duration_s", "noise_um"), [(25, 1, 0.3), (60, 1, 1), (60, 8, 0.5)]
)
def test_a_dead_sample_that_drifts(species, cells, drift_um_s, fps, duration_s, noise_um):
    rng, t = np.random.default_rng(cells), times(duration_s, fps)
    paths, ids = wrapped(dead(rng, t, cells, diffusion=0.2) + drift_um_s * t)
    result = result_of(paths + noise(rng, paths.shape, noise_um), fps, species, ids=ids)
    assert result.total_motility_pct < 1
    assert result.fields[0].drift_um_s == approx(abs(drift_um_s), abs=1.2)


@pytest.mark.parametrize("dead_cells", [5, 50])
@pytest.mark.parametrize("heading", [(0, 2 * np.pi), (1, 1.1)])
def test_swimmers_are_measured_against_the_flow(dead_cells, heading):
    rng, t = np.random.default_rng(0), times(2, 60)
    paths = np.r_[swimmers(rng, t, 100 - dead_cells, heading=heading), dead(rng, t, dead_cells)]
    paths += noise(rng, paths.shape, 0.2)
    calm, carried = result_of(paths, 60), result_of(paths + (20 + 15j) * t, 60)
    assert carried.total_motility_pct == calm.total_motility_pct == 100 - dead_cells
    assert carried.kinematics == approx(calm.kinematics, rel=0.01)
    assert codes(carried) - codes(calm) == {"drifting"}


@pytest.mark.parametrize("dead_cells", [0, 20, 50])
@pytest.mark.parametrize("drift_um_s", [0, 7j, 20])
def test_slow_swimmers_with_no_visible_beat_do_not_hide_the_flow(dead_cells, drift_um_s):
    rng, t = np.random.default_rng(0), times(2, 50)
    slow = swimmers(rng, t, 100 - dead_cells, speed=(8, 14), amplitude=0)
    paths = np.r_[slow, dead(rng, t, dead_cells)] + drift_um_s * t * (dead_cells > 0)
    result = result_of(paths + noise(rng, paths.shape, 0.3), 50, "human")
    assert result.total_motility_pct == approx(100 - dead_cells, abs=8 if drift_um_s == 7j else 1)
    assert result.kinematics["vsl_um_s"] == approx(11, rel=0.05)


def test_a_flow_that_dies_down():
    rng, t = np.random.default_rng(0), times(6, 60)
    paths = dead(rng, t, 40) + 60 * np.exp(-t / 1.5) + noise(rng, (40, len(t)), 0.3)
    assert result_of(paths, 60, "human").total_motility_pct < 1


def test_cells_stuck_to_the_glass_are_not_swimming_upstream():
    rng, t = np.random.default_rng(0), times(2, 60)
    paths = np.r_[dead(rng, t, 30, diffusion=0), dead(rng, t, 30) + 12 * t]
    assert result_of(paths + noise(rng, paths.shape, 0.3), 60, "human").total_motility_pct == 0


@pytest.mark.parametrize("drift_um_s", [0, 30, 120])
def test_in_video_a_shaking_stage_moves_no_cell(drift_um_s):
    rng, t = np.random.default_rng(0), times(2, 60)
    stage = drift_um_s * t + noise(rng, len(t), 1).cumsum()
    paths = dead(rng, t, 100) + stage + noise(rng, (100, len(t)), 0.3)
    seen = observe(paths, 60, first_frame=Frame(0, 0, np.zeros((32, 32), np.uint8)))
    assert not is_motile(measure_motility(seen, load_species("human")).windows).any()


@pytest.mark.parametrize("stuck", [5, 20])
def test_stuck_cells_stay_static_when_a_knocked_picture_follows_the_flow(stuck):
    rng, t = np.random.default_rng(0), times(1, 30)
    bump = 4.0 * np.clip(np.arange(len(t)) - 14, 0, 4)
    paths = np.r_[dead(rng, t, stuck, diffusion=0), dead(rng, t, 60 - stuck) + 30j * t] + bump
    picture = Frame(0, 0, np.zeros((32, 32), np.uint8))
    seen = observe(paths + noise(rng, paths.shape, 0.1), 30, um_per_px=1, first_frame=picture)
    poses = Poses((30j * t + bump)[:, None], np.zeros(len(t), complex), (600, 450))
    seen = replace(seen, registration=replace(register_tracks(seen), poses=poses))
    assert not is_motile(measure_motility(seen, load_species("human")).windows).any()


SAME_WAY = {
    "own beats": lambda rng, t, n: swimmers(rng, t, n, speed=(30, 30), heading=(1, 1)),
    "own speeds": lambda rng, t, n: swimmers(rng, t, n, (25, 44), amplitude=0, heading=(1, 1)),
    "copies of a line": lambda rng, t, n: anywhere(rng, n) + line(t, 60),
    "copies of a sine": lambda rng, t, n: anywhere(rng, n) + sine(t, 30, 2, 7),
    "copies of a circle": lambda rng, t, n: anywhere(rng, n) + circle(t, 40, 10),
}


@pytest.mark.parametrize("kind", SAME_WAY)
@pytest.mark.parametrize("cells", [1, 4, 100])
@pytest.mark.parametrize("dead_share", [0, 1])
@pytest.mark.parametrize("fps", [25, 60])
def test_cells_that_swim_the_same_way_are_no_flow(kind, cells, dead_share, fps):
    rng, t = np.random.default_rng(0), times(2, fps)
    paths = np.r_[SAME_WAY[kind](rng, t, cells), dead(rng, t, dead_share * cells)]
    result = result_of(paths + noise(rng, paths.shape, 0.2), fps)
    assert result.total_motility_pct == 100 / (1 + dead_share)
    assert result.fields[0].drift_um_s < 1


def test_slow_swimmers_do_not_form_a_flow_by_chance():
    for seed in range(30):
        rng, t = np.random.default_rng(seed), times(1, 60)
        paths = swimmers(rng, t, 20, speed=(30, 30), amplitude=0)
        assert result_of(paths + noise(rng, paths.shape, 0.2), 60).total_motility_pct == 100


def test_gliding_one_way_with_no_beat_is_pointed_out():
    rng, t = np.random.default_rng(0), times(1, 60)
    assert "drifting" in codes(result_of(anywhere(rng, 20) + line(t, 60), 60))
    assert "drifting" not in codes(result_of(swimmers(rng, t, 20, heading=(1, 1)), 60))
