import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tests.motility.scenes import circle, line, noise, result_of, sine, swimmers, times

RATES = [25, 30, 50, 60, 100, 200]


def kinematics(path, fps, **options):
    return result_of(path, fps, **options).kinematics


def from_the_points(path, fps):
    steps = np.diff(path)
    duration_s = len(steps) / fps
    return {
        "vcl_um_s": np.abs(steps).sum() / duration_s,
        "vsl_um_s": abs(path[-1] - path[0]) / duration_s,
        "mad_deg": np.degrees(np.abs(np.angle(steps[1:] / steps[:-1]))).mean(),
    }


def with_ratios(values):
    vcl, vsl, vap = (values[f"{name}_um_s"] for name in ("vcl", "vsl", "vap"))
    return values | {
        "lin_pct": 100 * vsl / vcl,
        "str_pct": 100 * vsl / vap,
        "wob_pct": 100 * vap / vcl,
    }


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize("speed", [25, 100, 250])
@pytest.mark.parametrize("duration_s", [0.5, 1, 3.4])
def test_line(fps, speed, duration_s):
    speeds = dict.fromkeys(["vcl_um_s", "vsl_um_s", "vap_um_s"], speed)
    expected = with_ratios(speeds | {"alh_um": 0, "bcf_hz": 0, "mad_deg": 0})
    found = kinematics(line(times(duration_s, fps), speed), fps)
    assert found == approx(expected, rel=0.001, abs=0.05)


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize(("speed", "radius"), [(100, 100), (100, 25), (120, 12), (40, 3)])
@pytest.mark.parametrize("duration_s", [1, 3.4])
def test_circle(fps, speed, radius, duration_s):
    expected = {
        "vcl_um_s": speed,
        "vap_um_s": speed,
        "vsl_um_s": 2 * radius * abs(np.sin(speed / radius / 2)),  # the chord of one second
        "alh_um": 0,
        "bcf_hz": 0,
        "mad_deg": np.degrees(speed / radius / fps),
    }
    found = kinematics(circle(times(duration_s, fps), speed, radius), fps)
    assert found == approx(with_ratios(expected), rel=0.02, abs=0.02)


SINES = [(fps, hz) for fps in RATES for hz in (2, 3, 5, 7.3, 10, 14.6, 22, 30) if hz <= 0.4 * fps]


@pytest.mark.parametrize(("fps", "beat_hz"), SINES)
@pytest.mark.parametrize(("speed", "amplitude"), [(80, 3), (40, 2), (150, 0.5), (60, 5)])
def test_sine(fps, beat_hz, speed, amplitude):
    path = sine(times(1, fps), speed, amplitude, beat_hz)
    closed_form = {"vap_um_s": speed, "alh_um": 2 * amplitude, "bcf_hz": 2 * beat_hz}
    expected = with_ratios(from_the_points(path, fps) | closed_form)
    assert kinematics(path, fps) == approx(expected, rel=0.02)


@pytest.mark.parametrize(("fps", "beat_hz"), [(25, 2.5), (60, 6), (100, 10), (200, 20)])
def test_vcl_is_the_arc_length_from_ten_frames_a_beat(fps, beat_hz):
    arc_um = np.abs(np.diff(sine(times(1, 100_000), beat_hz=beat_hz))).sum()
    assert kinematics(sine(times(1, fps), beat_hz=beat_hz), fps)["vcl_um_s"] == approx(arc_um, 0.02)


@pytest.mark.parametrize("fps", [25, 60, 200])
def test_a_beat_on_a_circle(fps):
    found = kinematics(circle(times(2, fps), 100, 25, amplitude=2, beat_hz=8), fps)
    assert [found[name] for name in ("vap_um_s", "alh_um", "bcf_hz")] == approx([100, 4, 16], 0.02)


@pytest.mark.parametrize("fps", [60, 200])
@pytest.mark.parametrize("noise_um", [0.15, 0.5, 1])
def test_noise_moves_only_vcl_and_is_reported(fps, noise_um):
    rng, t = np.random.default_rng(0), times(2, fps)
    paths = sine(t, 80, 3, 12) + 40j * np.arange(40)[:, None]
    result = result_of(paths + noise(rng, paths.shape, noise_um), fps)
    names = ("vap_um_s", "vsl_um_s", "alh_um", "bcf_hz")
    assert [result.kinematics[name] for name in names] == approx([80, 80, 6, 24], 0.05)
    inflation = result.kinematics["vcl_um_s"] / kinematics(paths, fps)["vcl_um_s"]
    warned = any(notice.code == "noisy_positions" for notice in result.warnings)
    assert warned == (inflation > 1.1)


def test_noise_is_not_taken_for_a_beat():
    rng, t = np.random.default_rng(0), times(1, 60)
    paths = line(t) + noise(rng, (200, len(t)), 0.3)
    result = result_of(paths + 9j * np.arange(200)[:, None], 60)
    assert result.kinematics["bcf_hz"] is None
    assert result.kinematics["alh_um"] < 0.4


def test_filled_points_are_never_measured():
    t = times(2, 60)
    path, filled = sine(t), np.isin(np.arange(len(t)) % 30, [11, 12, 13, 14])
    whole = kinematics(path, 60)
    straight = np.interp(t, t[~filled], path[~filled])
    with_fills = kinematics(straight, 60, measured=~filled)
    assert with_fills == kinematics(path + 9 * filled, 60, measured=~filled)
    assert with_fills == kinematics(path, 60, keep=~filled)
    assert with_fills == approx(whole, rel=0.03)


def test_a_jump_to_another_cell_is_no_speed():
    t = times(2, 60)
    result = result_of(line(t) + 300j * (t > 0.7), 60)
    assert result.kinematics["vcl_um_s"] == approx(100, 0.001)
    assert result.cells_per_frame == 1


@given(st.floats(0, 2 * np.pi), st.sampled_from([0.1, 0.5, 2]), st.booleans())
def test_values_do_not_depend_on_heading_scale_or_mirroring(angle, um_per_px, mirrored):
    paths = swimmers(np.random.default_rng(1), times(1.5, 60), 2)
    moved = (paths.conj() if mirrored else paths) * np.exp(1j * angle)
    assert kinematics(moved, 60, um_per_px=um_per_px) == approx(kinematics(paths, 60), 0.002)
