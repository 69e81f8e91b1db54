"""Each paper's recipe, at a small width, from training to a result."""

from importlib import import_module
from importlib.util import find_spec
from itertools import repeat
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch

import vetcasa
from tests.inference.test_tensorrt_api import require
from vetcasa.detection import Detector
from vetcasa.imaging import normalise
from vetcasa.inference.engines.build import Shapes, TensorRT
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa.simulation import simulate_field
from vetcasa_export.architectures import build_network
from vetcasa_export.bundling import read_network
from vetcasa_export.exporting import quantizing
from vetcasa_export.exporting.half import to_half, with_half_rounding
from vetcasa_export.pruning import count_macs, prune
from vetcasa_export.scoring import match
from vetcasa_export.torch_backend import TorchBackend
from vetcasa_export.training.boxes import box_objective
from vetcasa_export.training.loop import fit
from vetcasa_export.training.pool import Batch
from vetcasa_export.training.recipe import Schedule, load_recipe
from vetcasa_export.training.run import write_trained

WIDTHS = {"yolov5s-sa": 0.125, "spermyolov8-e": 0.25, "iegs-yolo": 0.25, "yolov3-p2": 0.06}
MARKS = {"spermyolov8-e": pytest.mark.slow}
UM_PER_PX = 1.0


@pytest.fixture(scope="module")
def field():
    simulated = simulate_field(
        "bull", cells=6, motile_fraction=0, duration_s=0.6, fps=30, size_px=(64, 64), seed=3
    )
    frames = [frame.pixels for frame in simulated.frames()]
    points = simulated.tracks().points
    xywh = np.column_stack([points[name] for name in "xywh"]).reshape(len(frames), -1, 4)
    images = np.stack([normalise(frame) for frame in frames])[:, None]
    return SimpleNamespace(simulated=simulated, frames=frames, images=images, xywh=xywh)


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=MARKS.get(name, ())) for name in WIDTHS]
)
def model(request, field, tmp_path_factory):
    torch.manual_seed(0)
    recipe = load_recipe(request.param)
    recipe.architecture.options["width"] = WIDTHS[request.param]
    network = build_network(recipe.architecture.name, **recipe.architecture.options)
    images, boxes = torch.tensor(field.images[::6]).float(), torch.tensor(field.xywh[::6])
    batch = Batch(
        images, boxes, torch.zeros(boxes.shape[:2]).long(), torch.ones(3).bool(), images[:, 0] < 0
    )
    objective = box_objective(network, recipe.classes, recipe.boxes)
    fit(network, objective, repeat(batch), Schedule(steps=70, batch=3, learning_rate=0.01))
    pruned = prune(network, keep_macs=0.97, losses=[lambda net: objective(net(images), batch)])
    fit(pruned, objective, repeat(batch), Schedule(steps=60, batch=3, learning_rate=0.01))
    bundle = write_trained(recipe, pruned, {}, {}, tmp_path_factory.mktemp("model") / "bundle")
    graph = onnx.load_from_string(bundle.onnx())
    whole = [name for name, layer in pruned.named_modules() if layer in pruned.output_layers]
    layers = quantizing.quantizable_layers(graph, whole)
    return SimpleNamespace(
        whole=network,
        bundle=bundle,
        fp32=graph,
        fp16=to_half(graph),
        int8_cpu=quantizing.for_cpu(graph, layers, [field.images]),
        int8_gpu=quantizing.for_tensorrt(graph, layers, [field.images]),
    )


def test_the_pruned_network_is_smaller_and_matches_onnx_runtime_at_another_size(model):
    network = read_network(model.bundle)
    assert count_macs(network, 256) <= 0.97 * count_macs(model.whole, 256)
    images = np.random.default_rng(0).integers(100, 156, (3, 1, 32, 96), np.uint8)
    exported = OnnxRuntimeBackend(model.bundle.onnx(), "fp32").run(images)
    np.testing.assert_allclose(exported, TorchBackend(network, "cpu").run(images), atol=2e-3)


@pytest.mark.parametrize("variant", ["fp32", "fp16", "int8_cpu", "int8_gpu"])
def test_each_precision_finds_the_cells_that_it_learnt(model, field, variant):
    graph = getattr(model, variant)
    graph = with_half_rounding(graph) if variant in ("fp16", "int8_gpu") else graph
    backend = OnnxRuntimeBackend(graph.SerializeToString(), variant)
    (found,) = Detector(model.bundle, backend, head_length_px=9).find(field.frames[:1])
    found = found[found.scores >= model.bundle.manifest.thresholds["sperm"]]
    rows, labels = match(found.xywh[:, :2], field.xywh[0])
    assert len(found) == len(rows) == field.xywh.shape[1]
    np.testing.assert_allclose(found.xywh[rows, :2], field.xywh[0, labels, :2], atol=1.5)


def test_int8_leaves_a_dynamic_heads_sampling_in_float(model):
    nodes = model.int8_cpu.graph.node
    makers = {name: node for node in nodes for name in node.output}
    grids = [makers[node.input[1]] for node in nodes if node.op_type == "GridSample"]
    assert [node.op_type for node in grids] == ["Concat"] * len(grids)
    assert any(node.op_type == "QuantizeLinear" for node in nodes)


@pytest.mark.parametrize("variant", [pytest.param("fp16", marks=pytest.mark.slow), "int8_gpu"])
def test_nvidias_parser_builds_it(model, variant):
    require(find_spec("tensorrt_rtx"), "tensorrt-rtx")
    library = TensorRT(import_module("tensorrt_rtx"))
    shapes = Shapes.covering(model.bundle.manifest.input)
    assert len(library.build(getattr(model, variant).SerializeToString(), shapes)) > 10_000


def test_it_runs_in_analyze(model, field, tmp_path):
    field.simulated.write_video(tmp_path / "field.mp4")
    result = vetcasa.analyze(
        [tmp_path / "field.mp4"], species="bull", um_per_px=UM_PER_PX, model=model.bundle.path
    )
    assert result.cells_per_frame == pytest.approx(field.xywh.shape[1], abs=1)
