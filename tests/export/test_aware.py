"""Quantization-aware recovery, on the built-in follower."""

import numpy as np
import onnx
import pytest
import torch

from vetcasa.imaging import halved
from vetcasa.inference import load_bundle
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa_export.exporting import aware, variants
from vetcasa_export.exporting.gate import Accuracy, scenes
from vetcasa_export.exporting.quantizing import for_tensorrt, quantizable_layers
from vetcasa_export.exporting.topology import name_nodes
from vetcasa_export.scoring import Score
from vetcasa_export.training.distilling import Lesson, imitation_loss

FOLLOWER = load_bundle().follower


@pytest.fixture(scope="module")
def images():
    drawn = scenes(FOLLOWER.manifest.head_length_px, 48, seed=5)
    return np.stack([halved(picture.image) for picture in drawn])[:, None]


def by_module(model):
    name_nodes(model)
    layers = quantizable_layers(model)
    return {aware.module_of(node): node for node in model.graph.node if node.name in layers}


def test_it_brings_int8_nearer_to_fp32(images, monkeypatch):
    monkeypatch.setattr(aware, "SCHEDULE", aware.SCHEDULE.scaled(0.4))
    learnt, unseen = images[:32], images[32:]
    expected = torch.tensor(OnnxRuntimeBackend(FOLLOWER.onnx(), "fp32").run(unseen))

    def excess_loss(model):
        maps = torch.tensor(variants.as_deployed(model, "int8-gpu").run(unseen))
        lesson = Lesson(None, expected)
        return float(imitation_loss(maps, lesson) - imitation_loss(expected, lesson))

    model = onnx.load_from_string(FOLLOWER.onnx())
    nodes = by_module(model)
    calibrated = for_tensorrt(model, [node.name for node in nodes.values()], [learnt])
    retrained = aware.recover(FOLLOWER, nodes, [learnt])

    before, after = excess_loss(calibrated), excess_loss(retrained)
    print(f"\nINT8 adds {before:.4f} to the loss, and {after:.4f} after recovery")
    assert after < 0.9 * before


def test_it_is_tried_before_any_layer_goes_to_float(images, monkeypatch):
    monkeypatch.setattr(aware, "SCHEDULE", aware.SCHEDULE.scaled(0.01))
    good, bad = (Accuracy({"simulated": Score(hits, 1000, 1000)}, 0.1) for hits in (900, 800))
    verdicts = iter([bad, good])
    maker = variants.VariantMaker(
        FOLLOWER, [images], lambda _: next(verdicts), good, lambda: [images]
    )
    _, gpu = maker.make(["fp16", "int8-cpu"])
    assert gpu.is_retrained and gpu.refusal is None and gpu.int8_share >= 0.8
