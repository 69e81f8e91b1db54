"""The verifier's input, its network's symmetry, and what it adds to the built-in detector."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.detection import Detector, verifier
from vetcasa.detection.mirrors import MIRRORS
from vetcasa.inference import Backend
from vetcasa.pipeline.networks import open_networks
from vetcasa.simulation import simulate_field
from vetcasa_export.architectures import build_network
from vetcasa_export.torch_backend import TorchBackend
from vetcasa_export.training.verifying import find_doubts
from vetcasa_native.detection.pairing import nearby_scores, pair_nearest

IMAGE = np.random.default_rng(0).integers(0, 256, (90, 120), np.uint8)


class Sure(Backend):
    name, variant = "sure", "fp32"

    def run(self, images):
        assert images.shape[1:] == (1, verifier.SIDE_PX, verifier.SIDE_PX)
        return np.full((len(images), 1), 99, np.float32)

    def close(self):
        pass


@given(st.integers(0, 10_000), st.integers(0, 600))
def test_only_doubtful_scores_are_averaged_with_the_verifier_s(seed, count):
    heads = np.random.default_rng(seed).uniform((-3, -3, 0), (123, 93, 1), (count, 3))
    heads = heads.astype(np.float32)
    is_doubtful = (heads[:, 2] > 0.05) & (heads[:, 2] < 0.95)
    expected = np.where(is_doubtful, np.sqrt(heads[:, 2]), heads[:, 2])
    assert verifier.verify(Sure(), IMAGE, heads) == pytest.approx(expected, abs=1e-5)


def test_a_quarter_turn_of_the_picture_changes_no_verdict():
    torch.manual_seed(0)
    heads = np.float32([[30.5, 40.25, 0.5], [36, 44, 0.3], [3, 80, 0.7], [90, 20, 1]])
    turned = np.c_[heads[:, 1], IMAGE.shape[1] - heads[:, 0], heads[:, 2]]
    with TorchBackend(build_network("verifier"), "cpu") as backend:
        scores = verifier.verify(backend, IMAGE, heads)
        again = verifier.verify(backend, np.rot90(IMAGE).copy(), turned)
    assert again == pytest.approx(scores, abs=1e-3) and not np.allclose(scores, heads[:, 2])


@given(st.integers(0, 10_000), st.integers(0, 30), st.floats(0.5, 9))
def test_nearby_scores_fade_with_distance(seed, count, reach):
    rng = np.random.default_rng(seed)
    points, others = (rng.uniform(-30, 30, (n, 3)).astype(np.float32) for n in (20, count))
    squares = np.square(points[:, None, :2] - others[:, :2]).sum(axis=2)
    expected = (1 - squares / reach**2).clip(0) @ others[:, 2]
    assert nearby_scores(points, others, reach) == pytest.approx(expected, abs=1e-3)


def test_of_two_candidates_on_one_head_the_stronger_is_taught_as_the_sperm():
    heads = np.float32([[20, 20, 0.1], [23, 20, 0.6], [60, 60, 0.5], [80, 30, 0.99]])
    labels = np.float32([[20, 20, 9, 9], [80, 30, 9, 9], [60, 60, 3, 3]])
    doubts = find_doubts(IMAGE, heads, labels, np.array([0, 0, 1]), exact=True)
    assert doubts.is_sperm.tolist() == [False, True, False]


def test_it_cuts_the_errors_in_dirty_fields():
    errors = np.zeros(2)
    with open_networks() as networks:
        for seed, contrast in enumerate(["positive-phase", "negative-phase"] * 4, 9000):
            field = simulate_field(cells=110, debris=1, contrast=contrast, duration_s=0, seed=seed)
            truth, pixels = field.tracks().points, next(field.frames()).pixels
            for rank, helper in enumerate((None, networks.verifier)):
                parts = networks.bundle, networks.detector
                detector = Detector(*parts, head_length_px=9, verifier=helper)
                found = detector.classify(pixels, MIRRORS[:1]).sperm.xywh
                hits = (pair_nearest(np.c_[truth["x"], truth["y"]], found, 5) >= 0).sum()
                errors[rank] += len(truth) + len(found) - 2 * hits
    print(f"\n{errors[0]:.0f} errors without the verifier, {errors[1]:.0f} with it")
    assert errors[1] < 0.9 * errors[0]
