"""A torch network as an ONNX graph that takes uint8 images."""

import copy
import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from vetcasa.inference import InputSpec

OPSET = 19
"""The first with FP16 quantization scales. TensorRT 10.3 reads up to 20."""


class FromBytes(nn.Module):
    """The cast is in the graph, so that a quarter of the bytes travel to a GPU."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images.float())


def example_side_px(spec: InputSpec) -> int:
    """A small input on which to trace a network."""
    return spec.crop_px or spec.multiple_px * max(2, 128 // spec.multiple_px)


def to_onnx(network: nn.Module, spec: InputSpec) -> onnx.ModelProto:
    """Export with a free batch size and, unless the network takes crops, a free frame size."""
    wrapped = FromBytes(copy.deepcopy(network)).cpu().float().eval()
    wrapped.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    side = example_side_px(spec)
    # The tracer takes a size of 1 as fixed, and equal sizes as tied.
    shape = (3, 1, side, side if spec.crop_px else side + spec.multiple_px)
    axes = {0: "batch"} if spec.crop_px else {0: "batch", 2: "height", 3: "width"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            wrapped,
            (torch.zeros(shape, dtype=torch.uint8),),
            input_names=["images"],
            output_names=["output"],
            dynamic_shapes=(axes,),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _drop_debugging_notes(model.graph)
    return model


def _drop_debugging_notes(graph: onnx.GraphProto) -> None:
    """The exporter attaches stack traces, with the workstation's paths, to every node."""
    del graph.value_info[:]
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del item.metadata_props[:]
