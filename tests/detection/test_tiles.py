import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.detection import tiles
from vetcasa.detection.mirrors import MIRRORS
from vetcasa.pipeline.networks import open_networks
from vetcasa.simulation import simulate_field
from vetcasa_native.detection.pairing import pair_nearest


@given(st.integers(1, 170), st.integers(1, 170))
def test_tiles_give_the_maps_of_the_whole_and_none_is_too_large(rows, columns):
    image = np.random.default_rng(rows).integers(0, 256, (16 * rows, 16 * columns), np.uint8)
    sides = []

    def maps_of(picture):
        return cv2.blur(picture[::8, ::8], (13, 13))[None]

    def run(tile):
        sides.extend(tile.shape)
        return maps_of(tile)

    assert np.array_equal(tiles.in_tiles(run, image), maps_of(image))
    assert max(sides) <= tiles.TILE_PX and not any(side % 16 for side in sides)


def test_seams_neither_lose_nor_double_a_head(monkeypatch):
    pixels = next(simulate_field(cells=300, debris=0, seed=4).frames()).pixels
    with open_networks() as networks:
        detector, _ = networks.detectors(9)
        whole = detector.classify(pixels, MIRRORS[:1]).sperm.xywh
        monkeypatch.setattr(tiles, "TILE_PX", 352)
        tiled = detector.classify(pixels, MIRRORS[:1]).sperm.xywh
    assert len(tiled) == pytest.approx(len(whole), rel=0.015)
    assert (pair_nearest(whole, tiled, 1) >= 0).mean() > 0.98
