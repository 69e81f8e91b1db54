"""Questions about the order of an ONNX graph's nodes, each of which has a name of its own."""

from collections.abc import Collection

import onnx
from onnx import TensorProto


def name_nodes(model: onnx.ModelProto) -> None:
    """A graph from elsewhere may leave its nodes unnamed."""
    names = {node.name for node in model.graph.node} - {""}
    if len(names) < len(model.graph.node):
        for index, node in enumerate(model.graph.node):
            node.name = f"{node.op_type}_{index}"


def float_tensors(model: onnx.ModelProto) -> set[str]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    return {name for name, element in types.items() if element == TensorProto.FLOAT}


def fed_by(
    model: onnx.ModelProto,
    names: Collection[str],
    *,
    backwards: bool = False,
    avoiding: Collection[str] = (),
) -> set[str]:
    """The nodes that the named ones' floats reach; backwards, those whose floats reach them."""
    floats = float_tensors(model)
    found, tensors = set(), set[str]()
    for node in reversed(model.graph.node) if backwards else model.graph.node:
        sources, targets = (node.output, node.input) if backwards else (node.input, node.output)
        if tensors.intersection(sources) and node.name not in avoiding:
            found.add(node.name)
        if node.name in found or node.name in names:
            tensors |= floats.intersection(targets)
    return found


def nodes_between(
    model: onnx.ModelProto, names: Collection[str], avoiding: Collection[str] = ()
) -> set[str]:
    """The named nodes, and every node on a path of floats from one of them to another."""
    after, before = (fed_by(model, names, backwards=b, avoiding=avoiding) for b in (False, True))
    return after & before | set(names)
