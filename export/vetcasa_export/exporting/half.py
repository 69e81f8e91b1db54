"""FP16 written into the ONNX graph, since TensorRT 11 has no flag for it."""

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from vetcasa_export.exporting.topology import float_tensors, nodes_between

_LAYERS = ("Conv", "ConvTranspose", "Gemm")
_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")


def to_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that is FP16 from its first layers to its last.

    What comes before and after stays FP32: sums over pixels overflow FP16, and it cannot hold a
    position to better than half a pixel.
    """
    floats = float_tensors(model)
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    layers = [node.name for node in graph.node if node.op_type in _LAYERS + _QUANTIZERS]
    inside = nodes_between(model, layers)
    nodes: list[NodeProto] = []
    halved: set[str] = set()
    for node in graph.node:
        nodes_after = []
        if node.name in inside and node.op_type != "Cast":
            # Resize takes its scales as FP32 whatever it resizes.
            for position, name in enumerate(node.input[: 1 if node.op_type == "Resize" else None]):
                if name not in floats:
                    continue
                node.input[position] = _half(name)
                if name in halved:
                    continue
                halved.add(name)
                if name in constants:
                    is_scale = node.op_type in _QUANTIZERS and position == 1
                    graph.initializer.append(_half_constant(constants[name], is_scale))
                else:
                    nodes.append(_cast(name, _half(name), TensorProto.FLOAT16))
            for position, name in enumerate(node.output):
                if name in floats:
                    halved.add(name)
                    node.output[position] = _half(name)
                    nodes_after.append(_cast(_half(name), name, TensorProto.FLOAT))
        nodes += [node, *nodes_after]
    _keep_needed(graph, nodes)
    return result


def with_half_rounding(model: onnx.ModelProto) -> onnx.ModelProto:
    """A graph from `to_half` as FP32 that rounds, and overflows, after every operation.

    ONNX Runtime runs an FP16 graph in FP32 throughout, which would hide what a GPU loses.
    """
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for position, name in enumerate(node.output):
            if name.endswith(_half("")):
                if node.op_type == "Cast":
                    node.attribute[0].i = TensorProto.FLOAT
                node.output[position] = f"{name}/exact"
                nodes.append(_cast(f"{name}/exact", f"{name}/rounded", TensorProto.FLOAT16))
                nodes.append(_cast(f"{name}/rounded", name, TensorProto.FLOAT))
    _keep_needed(graph, nodes)
    return result


def _half(name: str) -> str:
    return f"{name}/half"


def _cast(source: str, target: str, element: int) -> NodeProto:
    return helper.make_node("Cast", [source], [target], name=f"{source} to {target}", to=element)


def _half_constant(tensor: TensorProto, is_scale: bool) -> TensorProto:
    limits = np.finfo(np.float16)
    # A dead channel's scale would round to zero, which TensorRT refuses.
    lowest = limits.tiny if is_scale else limits.min
    values = np.clip(numpy_helper.to_array(tensor), float(lowest), float(limits.max))
    return numpy_helper.from_array(np.asarray(values, np.float16), _half(tensor.name))


def _keep_needed(graph: onnx.GraphProto, nodes: list[NodeProto]) -> None:
    needed = {output.name for output in graph.output}
    kept = []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    rebuilt = helper.make_graph(
        kept[::-1],
        graph.name,
        graph.input,
        graph.output,
        [tensor for tensor in graph.initializer if tensor.name in needed],
    )
    graph.CopyFrom(rebuilt)
