import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, numpy_helper
from torch import nn

from tests.export.networks import frames_for, lively
from vetcasa.inference import InputSpec
from vetcasa.inference.agreement import TOLERANCE, output_error
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa_export.exporting.half import to_half, with_half_rounding
from vetcasa_export.exporting.quantizing import for_cpu, for_tensorrt, quantizable_layers
from vetcasa_export.onnx_graph import to_onnx

FRAMES = frames_for("points")


@pytest.fixture(scope="module")
def model():
    network = lively("points", stem=8, fine=16, coarse=16, depth=1)
    with torch.no_grad():
        network.down[1][0].weight[0] *= 1e-9  # a dead channel
    return to_onnx(network, InputSpec())


def run(model, variant="fp16"):
    onnx.checker.check_model(model, full_check=True)
    return OnnxRuntimeBackend(model.SerializeToString(), variant).run(FRAMES)


def constants(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def test_fp16_has_half_weights_and_only_the_casts_at_its_ends(model):
    half = to_half(model)
    layers = [node for node in half.graph.node if node.op_type == "Conv"]
    assert {constants(half)[node.input[1]].dtype for node in layers} == {np.dtype(np.float16)}
    casts = [node.attribute[0].i for node in half.graph.node if node.op_type == "Cast"]
    assert casts == [TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.FLOAT]
    assert 0 < output_error(run(with_half_rounding(half)), run(model)) < TOLERANCE / 2


class Scaled(nn.Module):
    """Values far past FP16's range before the layers, between them, or after them."""

    def __init__(self, place):
        super().__init__()
        self.first, self.second, self.place = nn.Conv2d(1, 2, 1), nn.Conv2d(2, 2, 1), place

    def swell(self, x, place):
        return (x.abs() * 1e4).sqrt() if place == self.place else x

    def forward(self, x):
        x = self.swell(self.first(self.swell(x, "before")), "between")
        return self.swell(self.second(x) + 1000, "after")


@pytest.mark.parametrize(
    ("place", "finite"), [("before", True), ("between", False), ("after", True)]
)
def test_the_ends_stay_fp32_and_an_overflow_between_them_shows(place, finite):
    torch.manual_seed(0)
    half = to_half(to_onnx(Scaled(place), InputSpec()))
    assert np.isfinite(run(with_half_rounding(half))).all() == finite


def test_the_first_last_and_named_layers_stay_in_float(model):
    layers = [node.name for node in model.graph.node if node.op_type == "Conv"]
    assert quantizable_layers(model) == layers[1:-1]
    assert quantizable_layers(model, ["refine"]) == layers[1:-5]


def test_the_tensorrt_form_is_signed_symmetric_and_fp16(model):
    layers = quantizable_layers(model)[2:]
    quantized = for_tensorrt(model, layers, [FRAMES])
    values, producers = constants(quantized), {n.output[0]: n for n in quantized.graph.node}
    for node in quantized.graph.node:
        if node.op_type == "Conv":
            assert (node.input[1] in producers) == (node.name in layers)
            assert values[node.input[2]].dtype == np.float16
        if node.name in layers:  # a cast in between would stop TensorRT from fusing them
            assert {producers[name].op_type for name in node.input[:2]} == {"DequantizeLinear"}
    assert output_error(run(with_half_rounding(quantized)), run(model)) < 0.15


def test_no_tensorrt_scale_is_zero(model):
    quantized = for_tensorrt(model, quantizable_layers(model), [FRAMES])
    values = constants(quantized)
    quantizers = [node for node in quantized.graph.node if node.op_type == "QuantizeLinear"]
    assert quantizers
    for _, scale, zero_point in (node.input for node in quantizers):
        assert values[scale].dtype == np.float16 and (values[scale] > 0).all()
        assert values[zero_point].dtype == np.int8 and not values[zero_point].any()


def test_the_cpu_form_cannot_saturate(model):
    layers = quantizable_layers(model)
    quantized = for_cpu(model, layers, [FRAMES])
    weights = [v for v in constants(quantized).values() if v.ndim == 4 and v.dtype == np.int8]
    assert len(weights) == len(layers)
    assert 2 * 255 * max(np.abs(values).max().item() for values in weights) < 2**15
    assert output_error(run(quantized, "int8-cpu"), run(model)) < 0.15
