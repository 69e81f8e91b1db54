import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from vetcasa_native.tracking.assignment import assign


def assert_optimal(gains):
    gains = np.ascontiguousarray(gains, np.float32)
    pairs = [(row, column) for row, column in enumerate(assign(gains)) if column >= 0]
    assert len({column for _, column in pairs}) == len(pairs)
    assert all(gains[pair] > 0 for pair in pairs)
    worth = np.maximum(gains, 0).astype(float)
    best = worth[linear_sum_assignment(worth, maximize=True)].sum()
    assert sum(worth[pair] for pair in pairs) == pytest.approx(best, rel=1e-9)


@settings(max_examples=500)
@given(
    shape=st.tuples(st.integers(0, 40), st.integers(0, 40)),
    fill=st.floats(0, 1),
    levels=st.sampled_from([1, 2, 5, 10**6]),
    seed=st.integers(0, 2**32 - 1),
)
def test_the_total_gain_is_scipys_optimum(shape, fill, levels, seed):
    rng = np.random.default_rng(seed)
    gains = rng.integers(1, levels + 1, shape) / levels  # few levels make many ties
    assert_optimal(np.where(rng.random(shape) < fill, gains, -rng.random(shape)))


@pytest.mark.parametrize("reach", [0.02, 0.05, 0.3])
def test_large_groups_of_neighbours_are_solved_exactly(reach):
    rng = np.random.default_rng(0)
    tracks, found = rng.random((700, 1, 2)), rng.random((650, 2))
    assert_optimal(reach - np.linalg.norm(tracks - found, axis=2))


def test_every_row_wanting_the_same_columns():
    assert_optimal(np.outer(np.arange(1, 121), np.arange(1, 101)))


def test_one_good_pair_beats_two_poor_ones():
    assert assign(np.array([[10, 1], [1, 0]], np.float32)) == [0, -1]
    assert assign(np.array([[10, 6], [6, 0]], np.float32)) == [1, 0]
