import math

import numpy as np
import pytest
import torch

from vetcasa.core.records import Frame
from vetcasa.core.tracks import POINT, Tracks
from vetcasa.inference import load_bundle, open_backend
from vetcasa.inference.bundle import DEFAULT_BUNDLE
from vetcasa_export.training import appearance


def test_sightings_come_track_by_track_and_leave_out_filled_and_unfilmed_points():
    points = np.ones(8, POINT)
    points["frame"], points["track"] = [0, 0, 1, 1, 2, 2, 3, 3], [2, 1] * 4
    points["x"], points["y"], points["measured"][3] = [30, 90] * 4, 30, False
    pixels = np.full((64, 128), 100, np.uint8)
    pixels[26:34, 26:34], pixels[26:34, 86:94] = 200, 0
    frames = [Frame(index, index / 50, pixels) for index in range(3)]
    crops, tracks = appearance.sightings(frames, Tracks(points), 0.5)
    assert tracks.tolist() == [1, 1, 2, 2, 2]
    assert (crops[:, 0, 16, 16] > 128).tolist() == [False, False, True, True, True]


def test_a_pair_is_one_track_a_short_time_apart():
    tracks = np.repeat([1, 2, 5], [1, 60, 3])
    crops = np.arange(64, dtype=np.uint8)[:, None, None, None] + np.zeros((1, 4, 4), np.uint8)
    batch = next(appearance.pairs([appearance.Sightings(crops, tracks)], [], torch.device("cpu")))
    levels = batch.images[:, 0, 0, 0].long().numpy()
    first, second = np.minimum(levels, 255 - levels).reshape(2, -1)
    assert tracks[first].tolist() == tracks[second].tolist() == batch.tracks.flatten().tolist()
    assert 5 < abs(first - second).max() <= appearance.LONGEST_GAP


def test_the_loss_takes_no_sighting_of_the_same_track_as_a_rival():
    batch = appearance.Pairs(None, torch.tensor([[7, 7, 9]]))
    loss = appearance.pair_loss(torch.ones(6, 4) / 2, batch)
    assert loss == pytest.approx((2 * math.log(2) + math.log(3)) / 3)


def recognised(bundle, clips):
    """The share of cells whose likeliest match, three points later, is themselves."""
    hits = []
    with open_backend(bundle, "cpu") as backend:
        for crops, tracks in clips:
            _, first, counts = np.unique(tracks, return_index=True, return_counts=True)
            before, after = (backend.run(crops[first[counts > 3] + gap]) for gap in (0, 3))
            np.testing.assert_allclose(np.linalg.norm(before, axis=1), 1, atol=1e-4)
            hits += list((before @ after.T).argmax(axis=1) == np.arange(len(before)))
    return np.mean(hits)


def test_the_shipped_model_knows_cells_again_in_clips_that_it_never_saw():
    clips = [appearance.simulated_sightings(10**6 + seed) for seed in range(4)]
    assert recognised(load_bundle(DEFAULT_BUNDLE.with_name("appearance")), clips) > 0.5


@pytest.mark.slow
def test_training_learns_the_cells_of_a_clip(tmp_path):
    clips = [appearance.simulated_sightings(0)]
    before, after = (
        recognised(appearance.train_appearance(clips, [], tmp_path / "model", steps=steps), clips)
        for steps in (1, 160)
    )
    assert after > max(before + 0.1, 0.7)
