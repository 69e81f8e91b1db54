import cv2
import numpy as np
import pytest
from pytest import approx

from tests.registration.filming import (
    FPS,
    SHAKES,
    SIZE_PX,
    blurred,
    changed,
    field,
    moved,
    register,
)

PLACES = (np.linspace(30, 290, 4)[:, None] + 1j * np.linspace(30, 226, 12)).ravel()


def errors_px(registration, offset):
    """Of each frame's offsets at some places, about that place's mean error."""
    true = [offset(i, PLACES - complex(*SIZE_PX) / 2) for i in registration.frame_indices]
    errors = np.array([registration.poses.offsets_px(i, PLACES) for i in range(len(true))]) - true
    return errors - errors.mean(axis=0)


@pytest.mark.parametrize(
    ("shake", "motile_fraction"),
    [*((name, 0) for name in SHAKES), *((name, 0.6) for name in SHAKES if name != "fine ripple")],
)
def test_a_shake_is_measured_to_a_third_of_a_pixel(shake, motile_fraction):
    registration, left_out = register(moved(field(motile_fraction=motile_fraction), SHAKES[shake]))
    assert np.sqrt(np.mean(np.abs(errors_px(registration, SHAKES[shake])) ** 2)) < 0.33
    assert not left_out and not registration.shots.any()


@pytest.mark.parametrize("shake", ["vibration", "rolling shutter"])
def test_a_crowd_of_swimmers_alone_shows_a_shake(shake):
    crowd = field(cells=130, motile_fraction=1, debris=0, speed_um_s=60)
    registration, _ = register(moved(crowd, SHAKES[shake]))
    steps_px = np.diff(errors_px(registration, SHAKES[shake]), axis=0)
    assert np.sqrt(np.mean(np.abs(steps_px) ** 2)) < 0.8  # the shake's own steps are 2 px


def test_dust_on_the_camera_does_not_hide_a_shake():
    dust = np.zeros(SIZE_PX[::-1], np.uint8)
    for x, y in np.random.default_rng(0).uniform(0, SIZE_PX, (40, 2)).astype(int).tolist():
        cv2.circle(dust, (x, y), 2, 60, -1)
    shaken = moved(field(motile_fraction=0), SHAKES["rolling shutter"])
    registration, _ = register(changed(shaken, lambda p: cv2.subtract(p, dust), range(FPS)))
    steps_px = np.diff(errors_px(registration, SHAKES["rolling shutter"]), axis=0)
    assert np.sqrt(np.mean(np.abs(steps_px) ** 2)) < 0.3


@pytest.mark.parametrize("motile_fraction", [0, 0.6, 1])
@pytest.mark.parametrize("seed", range(3))
def test_a_steady_field_is_left_exactly_as_it_is(seed, motile_fraction):
    registration, left_out = register(field(seed, motile_fraction=motile_fraction))
    assert registration.poses is None and not left_out
    assert np.array_equal(registration.times_s, np.arange(FPS) / FPS)


@pytest.mark.parametrize("frames", [range(4), range(15), range(15, 30), range(12, 17), [9]])
def test_blurred_frames_are_left_out(frames):
    registration, left_out = register(changed(field(), blurred, frames))
    assert left_out == {"blurred": len(frames)}
    assert registration.frame_indices.tolist() == [i for i in range(FPS) if i not in frames]
    assert registration.times_s == approx(registration.frame_indices / FPS)


@pytest.mark.parametrize("contrast", [0.2, 1])
def test_the_cameras_noise_does_not_hide_a_loss_of_focus(contrast):
    rng = np.random.default_rng(0)

    def faint(pixels):
        noisy = 120 + contrast * (pixels - pixels.mean()) + rng.normal(0, 4, pixels.shape)
        return noisy.clip(0, 255).astype(np.uint8)

    soft = changed(field(), lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2.5), range(15, FPS))
    assert register(changed(field(), faint, range(FPS)))[1] == {}
    assert register(changed(soft, faint, range(FPS)))[0].frame_indices.tolist() == list(range(15))


def test_a_few_sharp_frames_do_not_cost_a_usable_clip():
    registration, _ = register(changed(field(), blurred, range(27)))
    assert registration.frame_indices[0] == 0 and len(registration.frame_indices) > 20


@pytest.mark.parametrize("gains", [(0.2, 0.3, 0.45, 0.6, 0.7), (2.2, 1.9, 1.6, 1.4)])
def test_a_settling_exposure_is_left_out(gains):
    moments = field()
    for index, gain in enumerate(gains):
        moments = changed(moments, lambda p, g=gain: cv2.convertScaleAbs(p, alpha=g), [index])
    assert register(moments)[1] == {"badly_exposed": len(gains)}


def test_flicker_and_a_dimmed_lamp_cost_no_frame():
    flickering = changed(field(), lambda p: cv2.convertScaleAbs(p, alpha=0.85), range(0, FPS, 2))
    dimmed = changed(field(), lambda p: cv2.convertScaleAbs(p, alpha=0.5), range(18, FPS))
    assert register(flickering)[1] == register(dimmed)[1] == {}


def test_a_shadow_over_half_the_picture_is_left_out():
    shade = np.interp(np.arange(SIZE_PX[0]), [140, 180], [0.2, 1])
    shaded = changed(field(), lambda pixels: (pixels * shade).astype(np.uint8), range(10, 20))
    assert register(shaded)[1] == {"badly_exposed": 10}


def test_frames_after_the_lamp_fails_are_left_out():
    dark = changed(field(), lambda p: cv2.convertScaleAbs(p, alpha=0.05), range(20, FPS))
    registration, left_out = register(dark)
    assert registration.frame_indices.tolist() == list(range(20))
    assert [*left_out] == ["badly_exposed"]


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("source", ["another field", "an earlier moment"])
def test_stale_frames_at_the_start_are_left_out(source, count):
    whole = field(duration_s=2)
    stale = whole[:count]
    if source == "another field":
        stale = [(p[::-1, ::-1].copy(), complex(*SIZE_PX) - heads) for p, heads in stale]
    registration, left_out = register(stale + whole[FPS:])
    assert left_out == {"stale": count}
    assert registration.frame_indices[0] == count


def test_no_path_crosses_a_cut_to_another_field():
    other = [(p[::-1].copy(), heads.conj() + 1j * SIZE_PX[1]) for p, heads in field()]
    registration, left_out = register(field()[:15] + other[15:])
    assert registration.shots.tolist() == [0] * 15 + [1] * 15 and not left_out


def test_frames_taken_while_the_stage_moves_are_left_out():
    registration, left_out = register(moved(field(), lambda i, z: 9 * min(i, 8) + 0 * z))
    assert [*left_out] == ["stage_moving"]
    assert 6 <= registration.frame_indices[0] <= 9


@pytest.mark.parametrize("repeats", [[3], [1, 4, 4, 6, 9], [2, 5, 8, 11], [20] * 8])
def test_no_time_passes_in_a_stall(repeats):
    shown = sorted([*range(FPS), *repeats])
    registration, _ = register([field()[index] for index in shown])
    assert registration.times_s == approx(np.arange(FPS) / FPS, abs=1e-6)


@pytest.mark.parametrize("lost", [[4], [3, 9, 10, 17], range(2, 28, 4)])
def test_time_does_pass_where_repeats_stand_in_for_lost_frames(lost):
    shown = np.maximum.accumulate([0 if index in lost else index for index in range(FPS)])
    registration, _ = register([field()[index] for index in shown])
    assert registration.times_s == approx(np.unique(shown) / FPS)


@pytest.mark.parametrize("file_fps", [36, 50, 60, 75])
def test_a_padded_camera_gets_its_own_rate(file_fps):
    padded = [field()[index * FPS // file_fps] for index in range(file_fps)]
    registration, _ = register(padded, file_fps)
    assert np.diff(registration.times_s) == approx(1 / FPS, rel=0.01)


def test_padding_is_told_from_a_few_stalls_among_it():
    whole = field(duration_s=2)
    shown = sorted([*(index * 5 // 6 for index in range(72)), 13, 13, 13, 32])
    registration, _ = register([whole[index] for index in shown], 36)
    assert np.diff(registration.times_s) == approx(1 / FPS, rel=0.03)


@pytest.mark.parametrize("count", [1, 2, 3, 16])
@pytest.mark.parametrize("level", [0, 128])
def test_short_and_blank_clips_are_passed_on_whole(count, level):
    blank = np.full((32, 32), level, np.uint8), np.empty(0, complex)
    for moments in (field()[:count], [blank] * count):
        assert len(register(moments)[0].frame_indices) == count
