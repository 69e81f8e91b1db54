import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vetcasa.calibration.micrometer import measure_scale
from vetcasa.capture import read_still
from vetcasa.core.errors import InputError
from vetcasa.simulation import simulate_field
from vetcasa.simulation.targets import render_beads, render_micrometer


def outcomes(count, pitches_px, blurs):
    """The error in percent, or None for a refusal. Blur is a share of the pitch."""
    for seed in range(count):
        rng = np.random.default_rng([seed, 1])
        pitch_px = np.exp(rng.uniform(*np.log(pitches_px)))
        picture = render_micrometer(
            10 / pitch_px,
            angle_deg=rng.uniform(-90, 90),
            blur_px=pitch_px * rng.uniform(*blurs),
            noise_grey=rng.uniform(1, 10),
            seed=seed,
        )
        try:
            yield abs(10 * measure_scale(picture, 10).um_per_px * pitch_px - 100)
        except InputError:
            yield None


@settings(max_examples=12)
@given(st.floats(0.2, 1.8), st.floats(-89, 89), st.integers(0, 1000))
def test_scale_is_within_half_a_percent_at_any_angle(um_per_px, angle_deg, seed):
    scale = measure_scale(render_micrometer(um_per_px, angle_deg=angle_deg, seed=seed), 10)
    assert scale.um_per_px == pytest.approx(um_per_px, rel=0.005)
    assert scale.angle_deg == pytest.approx(angle_deg, abs=1)
    length_um = np.hypot(*np.subtract(*scale.ends_px)) * um_per_px
    assert length_um == pytest.approx(10 * (scale.ticks - 1), rel=0.01)


@pytest.mark.parametrize("count", [12, pytest.param(200, marks=pytest.mark.slow)])
def test_ticks_that_melt_together_give_the_right_scale_or_none(count):
    """The long ticks stay clear longest, and would give a fifth of the scale."""
    errors = list(outcomes(count, (1.5, 30), (0.15, 0.6)))
    assert None in errors
    assert max(error for error in errors if error is not None) < 0.5


@pytest.mark.slow
def test_focused_micrometers_are_read():
    errors = list(outcomes(200, (5, 60), (0.03, 0.14)))
    read = [error for error in errors if error is not None]
    print(f"{len(read)} read; median {np.median(read):.4f}%, worst {max(read):.3f}%")
    assert len(read) >= 196 and max(read) < 0.5


def test_a_large_colour_picture_with_figures_and_a_field_stop():
    grey = np.full((1500, 2000), 200, np.uint8)
    for tick in range(51):
        x = 250 + 30 * tick
        cv2.line(grey, (x, 800), (x, 700 - 50 * (tick % 5 == 0)), 40, 5)
        if tick % 10 == 0:
            cv2.putText(grey, str(tick), (x - 30, 630), cv2.FONT_HERSHEY_SIMPLEX, 2, 40, 5)
    grey = cv2.warpAffine(grey, cv2.getRotationMatrix2D((1000, 750), 7, 1.03), (2000, 1500))
    grey *= cv2.circle(np.zeros_like(grey), (1000, 750), 850, 1, -1)
    scale = measure_scale(np.dstack([grey // 2, grey, grey]), 100)
    assert scale.um_per_px == pytest.approx(100 / 30.9, rel=0.001)
    assert (scale.ticks, round(scale.angle_deg)) == (51, -7)


def stripes(rows, columns):
    y, x = np.indices((480, 640))
    return np.where((x % columns < 3) | (y % rows < 3 * (rows > 1)), 60, 190).astype(np.uint8)


@pytest.mark.parametrize(
    "picture",
    [
        lambda: np.zeros((32, 32), np.uint8),
        lambda: np.random.default_rng(0).integers(256, size=(480, 640), dtype=np.uint8),
        lambda: next(simulate_field().frames()).pixels,
        lambda: render_beads(300),
        lambda: stripes(1, 12),
        lambda: stripes(50, 50),
    ],
    ids=["black", "noise", "sperm", "beads", "banding", "a chamber's grid"],
)
def test_what_is_no_micrometer_is_refused(picture):
    with pytest.raises(InputError, match="picture: "):
        measure_scale(picture(), 10)


def test_real_fields_are_refused(data):
    for path in sorted((data / "bull/stills").glob("*.jpg"))[::20]:
        with pytest.raises(InputError, match="picture: shows"):
            measure_scale(read_still(path), 10)


@pytest.mark.parametrize("division_um", [0, float("nan"), 0.01])
def test_a_division_that_cannot_be_in_micrometres_is_refused(division_um):
    with pytest.raises(InputError, match="division: "):
        measure_scale(render_micrometer(1), division_um)


@pytest.mark.parametrize(
    ("um_per_px", "angle_deg", "blur_px", "noise_grey", "seed"),
    [(0.9357, -61.6, 5.13, 9.11, 17), (5.6755, -27.8, 0.99, 2.23, 1093)],
    ids=["dust at a tip", "the ruler's two ends"],
)
def test_what_only_looks_like_a_longer_tick(um_per_px, angle_deg, blur_px, noise_grey, seed):
    picture = render_micrometer(
        um_per_px, angle_deg=angle_deg, blur_px=blur_px, noise_grey=noise_grey, seed=seed
    )
    with pytest.raises(InputError, match="picture: "):
        measure_scale(picture, 10)
