import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.imaging import BACKGROUND, SPREAD, crops, normalise, pad, rescale

seeds = st.integers(0, 2**31)


@given(seeds, st.sampled_from([16, 256, 257]))
def test_bit_depth_does_not_change_the_normalised_picture(seed, factor):
    rng = np.random.default_rng(seed)
    pixels = rng.normal(rng.uniform(20, 230), rng.uniform(1, 40), (60, 80)).clip(0, 255)
    pixels = pixels.astype(np.uint8)
    deep = normalise(pixels.astype(np.uint16) * factor)
    assert np.abs(normalise(pixels).astype(int) - deep).max() <= 1


@given(st.integers(60, 190), st.integers(4, 20))
def test_any_lamp_and_gain_give_the_standard_contrast(level, noise):
    pixels = np.random.default_rng(0).normal(level, noise, (480, 640)).clip(0, 255)
    low, median, high = np.percentile(normalise(pixels.astype(np.uint8)), [0.1, 50, 99.9])
    assert median == pytest.approx(BACKGROUND, abs=SPREAD / 20)
    assert high - low == pytest.approx(SPREAD, rel=0.1)


@pytest.mark.parametrize("level", [0, 90, 255])
def test_a_blank_picture_becomes_background(level):
    assert (normalise(np.full((7, 3), level, np.uint8)) == BACKGROUND).all()


@pytest.mark.parametrize("factor", [0.3, 0.8, 1, 1.9])
def test_rescaling_moves_a_spot_by_the_ratio_of_the_sizes(factor):
    rows, columns = np.mgrid[:101, :151] + 0.5
    spot = 250 * np.exp(-((columns - 90.3) ** 2 + (rows - 40.7) ** 2) / 72)
    image = rescale(spot.round().astype(np.uint8), factor).astype(float)
    centre = ((np.indices(image.shape) + 0.5) * image).sum(axis=(1, 2)) / image.sum()
    assert centre * spot.shape / image.shape == pytest.approx([40.7, 90.3], abs=0.05)


def test_padding_keeps_the_origin():
    padded = pad(np.zeros((17, 32), np.uint8), 16)
    assert padded.shape == (32, 32)
    assert (padded[:17] == 0).all() and (padded[17:] == BACKGROUND).all()


def test_a_crop_about_a_pixel_corner_is_a_plain_slice():
    image = np.random.default_rng(0).integers(0, 255, (40, 50), np.uint8)
    assert np.array_equal(crops(image, np.float32([[20, 10]]), 8)[0, 0], image[6:14, 16:24])
