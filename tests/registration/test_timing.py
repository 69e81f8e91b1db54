import numpy as np
import pytest
from pytest import approx

from tests.motility.scenes import dead, noise, result_of, swimmers, times
from vetcasa.registration.timing import Heads, mean_step_um


def sample(fps, duration_s=3):
    rng, t = np.random.default_rng(0), times(duration_s, fps)
    return np.r_[swimmers(rng, t, 30), dead(rng, t, 30)] + noise(rng, (60, len(t)), 0.1)


def assert_same(result, reference, rel):
    assert result.cells_per_frame == approx(60, rel=0.005)
    assert result.total_motility_pct == approx(50, abs=0.3)
    assert result.kinematics == approx(reference.kinematics, rel=rel)


@pytest.mark.parametrize("share", [0.05, 0.2])
@pytest.mark.parametrize("loss", ["dropped frames", "repeated frames", "missed points"])
def test_lost_frames_change_no_value(loss, share):
    paths = sample(60)
    kept = np.random.default_rng(1).random(paths.shape) > share
    kept[:, [0, -1]] = True
    if loss == "repeated frames":
        shown = np.maximum.accumulate(np.arange(paths.shape[1]) * kept[0])
        result = result_of(paths[:, shown], 60)
    else:
        result = result_of(paths, 60, keep=kept[0] if loss == "dropped frames" else kept)
    assert_same(result, result_of(paths, 60), rel=0.03)


@pytest.mark.parametrize(("camera_fps", "file_fps"), [(30, 60), (50, 60), (43, 60), (45, 100)])
def test_a_camera_padded_to_a_higher_rate(camera_fps, file_fps):
    paths = sample(camera_fps)
    shown = (times(3, file_fps) * camera_fps + 1e-9).astype(int)
    result = result_of(paths[:, shown], file_fps)
    assert_same(result, result_of(paths, camera_fps), rel=0.02)
    assert result.fields[0].measured_fps == approx(camera_fps, rel=0.01)


def test_tracks_of_every_other_frame():
    paths = sample(60)
    result = result_of(paths, 60, keep=np.arange(paths.shape[1]) % 2 == 0)
    assert_same(result, result_of(paths[:, ::2], 30), rel=0.005)


def test_a_cell_is_not_counted_through_a_long_absence():
    t = times(3, 60)
    result = result_of(sample(60), 60, keep=(t <= 1) | (t > 2))
    assert result.cells_per_frame == approx(40, rel=0.005)
    assert result.total_motility_pct == 50


def test_a_head_whose_score_dips_has_not_gone():
    places = np.arange(10) * (30 + 0j)
    assert mean_step_um(Heads(places[:6], places), Heads(places[4:], places)) == 0
