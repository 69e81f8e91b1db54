import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.core.records import CellClass
from vetcasa.detection.points import CLUMPED, OFFSETS, PINHEADS, SCORES, SIZES, decode_points

THRESHOLDS = {"candidate": 0.2, "pinhead": 0.5, "cluster_cells": 8}


def perfect_maps(heads, side_px=64, confidence=0.9):
    """What a network that has learnt its targets would answer."""
    y, x = 4 * (np.mgrid[: side_px // 4, : side_px // 4] + 0.5)
    dx, dy = (np.array(heads, float).T[..., None, None] - np.stack([x, y])[:, None]) / 4
    shares = confidence * ((1 - abs(dx)).clip(0) * (1 - abs(dy)).clip(0)).sum(0)
    nearest = np.hypot(dx, dy).argmin(0)[None]

    def quarters(plane):
        return [plane[row::2, column::2] for row in (0, 1) for column in (0, 1)]

    maps = np.full((16, side_px // 8, side_px // 8), -20, np.float32)
    shares = shares.clip(1e-6, 0.999)
    maps[SCORES] = quarters(np.log(shares / (1 - shares)))
    maps[OFFSETS] = [q for d in (dx, dy) for q in quarters(np.take_along_axis(d, nearest, 0)[0])]
    maps[SIZES] = np.log([10 / 8, 5 / 8])[:, None, None]
    return maps


@given(st.floats(2, 62), st.floats(2, 62))
def test_score_and_position_do_not_depend_on_the_grid(x, y):
    found = decode_points(perfect_maps([(x, y)]), THRESHOLDS)
    assert found.xywh.tolist() == [pytest.approx([x, y, 10, 5], abs=1e-3)]
    assert found.scores[0] == pytest.approx(0.9, abs=0.035)


@given(st.floats(20, 40), st.floats(20, 40), st.floats(0, 6.28))
def test_heads_that_lie_side_by_side_stay_two(x, y, angle):
    heads = np.array([(x, y), (x + 4.7 * np.cos(angle), y + 4.7 * np.sin(angle))])
    found = decode_points(perfect_maps(heads), THRESHOLDS).xywh[:, :2]
    assert len(found) == 2
    assert np.linalg.norm(found[:, None] - heads, axis=2).min(axis=0).max() < 0.01


def test_there_is_no_cap_on_the_number_of_heads():
    maps = np.zeros((16, 100, 100), np.float32)
    maps[PINHEADS] = maps[CLUMPED] = -20
    assert len(decode_points(maps, THRESHOLDS)) == 40_000


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_votes_that_point_nowhere_are_dropped(value):
    maps = perfect_maps([(30, 30)])
    maps[OFFSETS] = value
    assert len(decode_points(maps, THRESHOLDS)) == 0


def test_a_cluster_replaces_the_heads_in_it_and_a_pinhead_is_its_own_class():
    maps = perfect_maps([(18, 18), (50, 50)])
    maps[CLUMPED, 1:4, 1:4] = np.log(2)
    maps[PINHEADS, 6, 1] = 3
    found = decode_points(maps, THRESHOLDS)
    assert found.classes.tolist() == [CellClass.SPERM, CellClass.PINHEAD, CellClass.CLUSTER]
    assert found.xywh[:, :2] == pytest.approx(np.array([[50, 50], [12, 52], [20, 20]]))
    assert found.cells == pytest.approx([1, 1, 18])
