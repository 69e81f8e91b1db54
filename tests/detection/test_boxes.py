import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.core.records import CellClass
from vetcasa.detection.boxes import decode_boxes, find_boxes
from vetcasa.inference import Architecture, Manifest


def absolute(boxes, scores, overlap=0.5):
    output = np.column_stack([boxes, scores]).astype(np.float32).T
    return decode_boxes(output, (0, 0), (), threshold=0.1, overlap=overlap)


def all_pairs(boxes, limit):
    low, high = boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2
    areas = boxes[:, 2:].prod(axis=1)
    kept = []
    for i in range(len(boxes)):
        shared = (np.minimum(high[i], high[kept]) - np.maximum(low[i], low[kept])).clip(0).prod(1)
        if not (shared > limit * (areas[i] + areas[kept] - shared)).any():
            kept.append(i)
    return boxes[kept]


def test_offsets_are_taken_from_the_centre_of_each_planes_cell():
    output = np.zeros((6, 4 * 8 + 2 * 4), np.float32)
    output[:, 2 * 8 + 5] = 1, -2, 9, 5, 0.3, 0.6
    output[:, 32 + 1 * 4 + 0] = -3, 0.5, 7, 6, 0.9, 0.2
    found = decode_boxes(output, (32, 64), (8, 16), threshold=0.5, overlap=0.5)
    np.testing.assert_allclose(found, [[5, 24.5, 7, 6, 0.9, 0], [45, 18, 9, 5, 0.6, 1]], rtol=1e-6)


def test_one_object_seen_as_two_classes_gives_one_box():
    output = np.array([[20, 20, 10, 10, 0.6, 0], [21, 20, 10, 10, 0, 0.8]], np.float32).T
    found = decode_boxes(output, (0, 0), (), threshold=0.1, overlap=0.5)
    assert found[:, [0, 5]].tolist() == [[21, 1]]


@given(
    seed=st.integers(0, 10_000),
    count=st.integers(0, 300),
    field_px=st.sampled_from([0, 30, 300, 30_000]),
    spread=st.sampled_from([0, 0.3, 2]),
    limit=st.sampled_from([0.05, 0.3, 0.5, 0.7, 1]),
)
def test_the_grid_keeps_what_comparing_all_pairs_keeps(seed, count, field_px, spread, limit):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-field_px, field_px, (count, 2))
    boxes = np.hstack([centres, rng.lognormal(2.5, spread, (count, 2))]).astype(np.float32)
    found = absolute(boxes, np.linspace(1, 0.5, count), limit)
    np.testing.assert_array_equal(found[:, :4], all_pairs(boxes.astype(float), limit))


def test_there_is_no_cap_on_the_number_of_boxes():
    centres = 12 * np.indices((300, 300)).reshape(2, -1).T
    boxes = np.hstack([centres, np.full_like(centres, 8)])
    assert len(absolute(np.vstack([boxes, boxes + 1]), np.ones(180_000))) == 90_000


def test_values_that_are_not_numbers_give_no_box():
    boxes = [[np.nan, 0, 5, 5], [0, np.inf, 5, 5], [9, 9, 5, 5], [30, 30, 5, 5], [3e38, 0, 0, -1]]
    assert absolute(boxes, [1, 1, np.nan, 0.9, 0.8])[:, 1].tolist() == [30, 0]


@pytest.mark.parametrize("shape", [(5, 15), (5, 17), (4, 16), (16,)])
def test_an_output_of_another_layout_is_refused(shape):
    with pytest.raises(ValueError, match="does not fit"):
        decode_boxes(np.ones(shape, np.float32), (32, 32), (8,), threshold=0.5, overlap=0.5)


def test_scores_become_probabilities_and_classes_become_the_analyzers():
    manifest = Manifest(
        name="own",
        task="detect",
        decoder="boxes",
        architecture=Architecture(name="yolo11"),
        classes=("vacuole", "normal", "cluster"),
        counted=("normal",),
        thresholds={"even": 0.2, "candidate": 0.3, "sperm": 0.5, "overlap": 0.4},
    )
    rows = [
        [10, 10, 8, 8, 0, 0.5, 0],  # odds of 1, times 4
        [100, 10, 30, 20, 0, 0, 0.4],
        [200, 10, 8, 8, 0.25, 0, 0],
        [300, 10, 8, 8, 0.15, 0, 0],  # under even odds, and nothing looks at it again
        [400, 10, 8, 8, 0, 0.1, 0],
        [500, 10, 8, 8, 0, 0.09, 0],  # 0.28, so no candidate
    ]
    found = find_boxes(np.array(rows, np.float32).T, (32, 512), manifest, head_px=10)
    np.testing.assert_allclose(found.scores, [4 / 5, 8 / 11, 4 / 7, 4 / 13], rtol=1e-6)
    assert [CellClass(kind).name for kind in found.classes] == [
        "SPERM",
        "CLUSTER",
        "DEBRIS",
        "SPERM",
    ]
    assert found.cells.tolist() == [1, 6, 1, 1]
