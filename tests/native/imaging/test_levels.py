import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa_native.imaging.levels import compare, full_range, tails_and_median

pictures = st.builds(
    lambda seed, rows, columns, kind: np.random.default_rng(seed).integers(
        0, np.iinfo(kind).max, (2, rows, columns), kind, endpoint=True
    ),
    st.integers(0, 2**31),
    st.integers(1, 200),
    st.integers(1, 200),
    st.sampled_from([np.uint8, np.uint16]),
)


@given(pictures)
def test_ranks_are_those_of_the_sorted_pixels(pair):
    pixels = pair[0, ::-1, ::2]
    ordered, tail = np.sort(pixels, axis=None), pixels.size // 1000
    assert [*tails_and_median(pixels)] == ordered[[tail, pixels.size // 2, -1 - tail]].tolist()


def test_every_video_level_is_widened_exactly():
    levels = np.tile(np.arange(256, dtype=np.uint8), (3, 2))[:, 1:300]
    expected = ((levels - 16.0) * 255 / 219).round().clip(0, 255)
    assert np.array_equal(full_range(levels), expected)


@given(pictures, st.integers(1, 255))
def test_differences_are_counted(pair, least):
    difference = np.abs(np.subtract(*pair, dtype=int))
    expected = difference.max(), np.count_nonzero(difference), (difference >= least).sum()
    assert compare(*pair, least) == expected


def test_what_would_be_read_out_of_bounds_is_refused():
    pixels = np.zeros((4, 4), np.uint8)
    for call in (
        lambda: compare(pixels, pixels[:2], 1),
        lambda: full_range(pixels[:, ::-1]),
        lambda: tails_and_median(pixels[:0]),
    ):
        with pytest.raises(ValueError):
            call()
