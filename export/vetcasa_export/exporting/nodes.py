"""Writing ONNX nodes by hand, where the operators must be exactly those that TensorRT has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

Operand = str | float | Sequence[float]
"""A tensor's name, or a constant: int64 for integers and float32 for floats."""


class Nodes:
    """A list of nodes. Calling it adds one, and returns the name of its output."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: Operand, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Operand, **attributes: Any) -> list[str]:
        """Add a node with that many outputs, and return their names."""
        name = f"{self._prefix}/{len(self.nodes)}/{operator}"
        outputs = [f"{name}/{index}" for index in range(count)]
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs, name, **attributes))
        return outputs

    def side(self, tensor: str, axis: int) -> str:
        """Return a tensor's length along an axis, as a scalar."""
        return self("Gather", self("Shape", tensor), axis)

    def as_float(self, tensor: str) -> str:
        return self("Cast", tensor, to=TensorProto.FLOAT)

    def _constant(self, value: float | Sequence[float]) -> str:
        array, name = np.asarray(value), f"{self._prefix}/constant/{len(self.constants)}"
        typed = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(typed, name))
        return name
