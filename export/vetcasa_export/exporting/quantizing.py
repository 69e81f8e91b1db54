"""INT8 by Q/DQ pairs, in the two forms that TensorRT and ONNX Runtime's CPU kernels need."""

import logging
import math
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from vetcasa.inference import Images
from vetcasa.inference.onnx_runtime import import_onnxruntime
from vetcasa_export.exporting.half import to_half
from vetcasa_export.exporting.topology import fed_by, nodes_between

_INTEGER_KERNELS = ["Conv", "Relu", "Add", "Mul", "Sigmoid", "Concat", "Resize", "MaxPool"]


def quantizable_layers(
    model: onnx.ModelProto, keep_float: Collection[str] = (), *, with_first: bool = False
) -> list[str]:
    """The convolutions but the first, the last, and those of the modules in `keep_float`.

    On one channel of pixels a CPU's INT8 is slower than float, so the first come only `with_first`.
    The last put scores and positions side by side, which no single scale can serve.
    """
    layers = [node for node in model.graph.node if node.op_type == "Conv"]
    names = [node.name for node in layers]
    inner = fed_by(model, names, backwards=True)
    inner = inner if with_first else inner & fed_by(model, names)
    prefixes = tuple(f"network.{module}." for module in keep_float)
    constants = {tensor.name for tensor in model.graph.initializer}
    return [
        node.name
        for node in layers
        if node.name in inner
        and node.input[1] in constants
        and not node.input[1].startswith(prefixes)
    ]


def shares_of_work(model: onnx.ModelProto, images: Images) -> dict[str, float]:
    """Return each convolution's share of the multiply-adds, on an image such as these."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    sizes = {tensor.name: math.prod(tensor.dims[1:]) for tensor in model.graph.initializer}
    nodes = [n for n in model.graph.node if n.op_type == "Conv" and n.input[1] in sizes]
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in nodes)
    session = import_onnxruntime().InferenceSession(probed.SerializeToString())
    outputs = session.run(None, {model.graph.input[0].name: images[:1]})
    macs = {n.name: out.size * sizes[n.input[1]] for n, out in zip(nodes, outputs, strict=True)}
    return {name: count / sum(macs.values()) for name, count in macs.items()}


def use_every_level(model: onnx.ModelProto, layer: onnx.NodeProto, step: float) -> None:
    """Let an unpadded layer's input, the rectified output of another, have all 256 levels.

    TensorRT's INT8 is signed, and a ReLU leaves half of it unused. So the ReLU goes, and the values
    move down until its zero is the lowest level, where the rounding's own limit rectifies them.
    The graph is wrong until that input is quantized at `step`.
    """
    makers = {node.output[0]: node for node in model.graph.node}
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    rectifier = makers[layer.input[0]]
    layer.input[0] = rectifier.input[0]
    totals = numpy_helper.to_array(constants[layer.input[1]]).sum(axis=(1, 2, 3))
    for node, change in ((makers[layer.input[0]], -1), (layer, totals)):
        bias = constants[node.input[2]]
        moved = numpy_helper.to_array(bias) + 128 * step * change
        bias.CopyFrom(numpy_helper.from_array(moved.astype(np.float32), bias.name))
    model.graph.node.remove(rectifier)


def for_tensorrt(
    model: onnx.ModelProto,
    layers: Collection[str],
    calibration: Sequence[Images],
    steps: Mapping[str, float] = {},
) -> onnx.ModelProto:
    """Signed and symmetric, on the inputs of `layers` alone, in an otherwise FP16 graph.

    `steps` gives layers the input steps that they were trained with, in place of calibration's.
    """
    trained = (node for node in model.graph.node if node.name in steps)
    options = {
        "TensorQuantOverrides": {
            node.input[0]: [
                {
                    "scale": np.array(steps[node.name], np.float32),
                    "zero_point": np.array(0, np.int8),
                }
            ]
            for node in trained
        },
        "ActivationSymmetric": True,
        "QuantizeBias": False,
        "OpTypesToExcludeOutputQuantization": ["Conv"],
        "AddQDQPairToWeight": True,
    }
    quantized = _quantize(model, layers, ["Conv"], calibration, "QInt8", extra_options=options)
    # A sum that bypasses a layer keeps its exact input, or the rounding would pile up along it.
    exact = {node.name: node.input for node in model.graph.node if node.name not in layers}
    for node in quantized.graph.node:
        if node.name in exact:
            node.input[:] = exact[node.name]
    return to_half(quantized)


def for_cpu(
    model: onnx.ModelProto, layers: Collection[str], calibration: Sequence[Images]
) -> onnx.ModelProto:
    """Unsigned activations, on `layers` and on what joins them, which then stays in integers."""
    convolutions = {node.name for node in model.graph.node if node.op_type == "Conv"}
    outputs = {node.output[0] for node in model.graph.node if node.name in layers}
    activations = {
        n.name for n in model.graph.node if n.op_type == "Relu" and n.input[0] in outputs
    }
    # What lies among float layers stays float: in a dynamic head, that is where to sample.
    nodes = nodes_between(model, layers, avoiding=convolutions - set(layers)) | activations
    # Seven-bit weights: without VNNI, x86 sums pairs of products in 16 bits and would saturate,
    # so that the result would depend on the processor.
    return _quantize(model, nodes, _INTEGER_KERNELS, calibration, "QUInt8", reduce_range=True)


def _quantize(
    model: onnx.ModelProto,
    nodes: Collection[str],
    kinds: list[str],
    calibration: Sequence[Images],
    activation_type: str,
    **options: Any,
) -> onnx.ModelProto:
    import_onnxruntime()
    from onnxruntime import quantization

    feeds = ({model.graph.input[0].name: images} for images in calibration)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Images] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch) / "float.onnx", Path(scratch) / "int8.onnx"
        onnx.save(model, source)
        logging.disable(logging.WARNING)  # it urges a pre-processing that export has done
        try:
            # The default ranges, from least to greatest. Heads are the outliers in a frame:
            # tighter ranges lessen the noise, but clip heads and lower the count.
            quantization.quantize_static(
                source,
                target,
                Reader(),
                nodes_to_quantize=sorted(nodes),
                op_types_to_quantize=kinds,
                activation_type=quantization.QuantType[activation_type],
                per_channel=True,
                **options,
            )
        finally:
            logging.disable(logging.NOTSET)
        quantized = onnx.load(target)
    del quantized.graph.value_info[:]
    return quantized
