import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from vetcasa.imaging import (
    BACKGROUND,
    SPREAD,
    crops,
    normalise,
    normalise_locally,
    pad,
    rescale,
    sample_about,
)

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


depths, sides = st.sampled_from([np.uint8, np.uint16]), st.integers(1, 300)


def noise(seed, shape, depth):
    return np.random.default_rng(seed).integers(0, np.iinfo(depth).max, shape, depth, endpoint=True)


@given(seeds, sides, sides, st.floats(0.02, 1), depths)
def test_shrinking_gives_the_mean_of_the_area(seed, rows, columns, factor, depth):
    pixels = noise(seed, (rows, 2 * columns), depth)[:, ::2]
    small = rescale(pixels, factor)
    means = cv2.resize(pixels.astype(float), small.shape[::-1], interpolation=cv2.INTER_AREA)
    assert small.dtype == depth
    assert np.abs(small - means).max() <= 1 + np.iinfo(depth).max / 1000


@given(seeds, sides, sides, depths)
def test_a_pattern_is_sampled_between_pixels_and_the_edge_repeats(seed, rows, columns, depth):
    pixels, rng = noise(seed, (rows, columns), depth), np.random.default_rng(seed)
    centres, turns, pattern = (
        rng.normal(0, size, (count, 2)) @ (1, 1j) for size, count in ((150, 5), (1, 5), (20, 300))
    )
    places = centres[:, None] + turns[:, None] * pattern - (0.5 + 0.5j)
    grey = map_coordinates(pixels, [places.imag, places.real], float, order=1, mode="nearest")
    top = np.iinfo(depth).max
    floats = sample_about(pixels, centres, pattern, turns, dtype=np.float32)
    assert np.abs(floats - grey).max() <= top / 2000
    levels = sample_about(pixels, centres, pattern, turns, gains=-510 / top, offsets=400)
    assert np.abs(levels - (400 - 510 / top * grey).clip(0, 255)).max() <= 0.75


@pytest.mark.parametrize("place", [np.nan, np.inf, -1e30])
def test_sampling_never_reads_outside_the_picture(place):
    pixels = np.full((5, 4), 7, np.uint8)
    assert (sample_about(pixels, np.array([complex(place, place)]), np.ones(3)) == 7).all()


def test_padding_keeps_the_origin():
    padded = pad(np.zeros((17, 32), np.uint8), 16)
    assert padded.shape == (32, 32)
    assert (padded[:17] == 0).all() and (padded[17:] == BACKGROUND).all()


def test_a_crop_about_a_pixel_corner_is_a_plain_slice():
    image = np.random.default_rng(0).integers(0, 255, (40, 50), np.uint8)
    assert np.array_equal(crops(image, np.float32([[20, 10]]), 8)[0, 0], image[6:14, 16:24])


def spotted(seed=0):
    """Forty dark spots on an even grey."""
    rng, pixels = np.random.default_rng(seed), np.full((240, 330), 120, np.uint8)
    for x, y in rng.integers(10, (320, 230), (40, 2)).tolist():
        pixels[y - 2 : y + 3, x - 3 : x + 4] = 90
    return pixels


def test_local_contrast_is_deaf_to_depth_gain_and_a_vignette():
    plain = normalise_locally(spotted()).astype(int)
    assert np.median(plain) == BACKGROUND and plain.min() < 50
    assert np.abs(normalise_locally(spotted().astype(np.uint16) * 200) - plain).max() <= 1
    shaded = (spotted() + np.linspace(-25, 25, 330)).round().astype(np.uint8)
    assert np.abs(normalise_locally(shaded) - plain)[:, 16:-16].mean() < 2


def test_a_caption_changes_local_contrast_only_around_itself():
    captioned = spotted()
    captioned[8:20, 10:90:3] = 255
    change = normalise_locally(captioned).astype(int) - normalise_locally(spotted())
    assert np.abs(change[80:]).max() <= 2


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, -1]))
def test_local_contrast_takes_any_size_and_layout(rows, columns, step):
    view = spotted()[:rows, :columns:][:, ::step]
    assert np.array_equal(normalise_locally(view), normalise_locally(view.copy()))
    assert (normalise_locally(np.full((rows, columns), 9, np.uint8)) == BACKGROUND).all()


def test_a_bright_patch_on_black_saturates_and_does_not_wrap():
    pixels = np.zeros((480, 640), np.uint8)
    pixels[160:208, 160:208] = 255
    assert normalise_locally(pixels)[184, 152:168].tolist() == [0] * 8 + [255] * 8
