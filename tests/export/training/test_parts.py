import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.imaging import BACKGROUND
from vetcasa.inference import HeadLengths
from vetcasa_export.scoring import match
from vetcasa_export.training.pool import Pool
from vetcasa_export.training.scenes import Picture, Scenes

HEADS = HeadLengths(low=7.5, target=9.5, high=12)


def spot_picture(head_px):
    """One bright spot, with its label."""
    rows, columns = np.mgrid[:120, :150] + 0.5
    spot = np.exp(-((columns - 80.3) ** 2 + (rows - 55.6) ** 2) / (2 * (head_px / 4) ** 2))
    image = (BACKGROUND + 100 * spot).round().astype(np.uint8)
    return Picture(image, np.array([[80.3, 55.6, head_px, head_px]]), np.array([0]), head_px)


def centroid(image):
    weights = np.abs(image - np.median(image))
    weights = (weights - weights.max() / 2).clip(0)
    return (((np.indices(image.shape) + 0.5) * weights).sum(axis=(1, 2)) / weights.sum())[::-1]


@given(st.integers(0, 10_000), st.sampled_from([6, 9, 30]))
def test_labels_follow_the_picture_through_turning_and_scaling(index, head_px):
    scene = Scenes(256, HEADS, [spot_picture(head_px)], real_share=1)[index]
    assert not scene.exact and scene.classes[:2].tolist() == [0, -1]
    assert scene.boxes[0, :2] == pytest.approx(centroid(scene.image), abs=0.3)


def test_labels_follow_the_scene_through_shifting_and_mirroring():
    torch.manual_seed(0)
    pool = Pool(Scenes(208, HEADS, [spot_picture(11)], real_share=1), 192, torch.device("cpu"))
    batch = next(pool.batches(24, reuse=8))
    for image, boxes in zip(batch.images.numpy(), batch.boxes.numpy(), strict=True):
        assert boxes[0, :2] == pytest.approx(centroid(image[0]), abs=0.75)


def test_matching_is_one_to_one_and_within_half_a_label():
    labels = np.array([[10, 10, 10, 4], [16, 10, 10, 4], [50, 50, 10, 4]], float)
    found, hit = match(np.array([[13, 10], [6, 10], [14, 10], [55.5, 50]], float), labels)
    assert len(set(found)) == 2 and sorted(hit) == [0, 1]
