"""Quantization-aware recovery: a point detector learns to give its own maps through INT8.

It trains the weights and each layer's input range, with the rounding that TensorRT will do.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from vetcasa.detection.points import OFFSETS, SCORES, Maps, find_heads
from vetcasa.inference import Bundle, Images
from vetcasa_export.architectures.points import GREY_UNIT
from vetcasa_export.bundling import read_network
from vetcasa_export.exporting.quantizing import for_tensorrt, use_every_level
from vetcasa_export.exporting.topology import name_nodes
from vetcasa_export.onnx_graph import to_onnx
from vetcasa_export.torch_backend import fused
from vetcasa_export.training.distilling import Lesson
from vetcasa_export.training.loop import choose_device, fit
from vetcasa_export.training.recipe import Schedule

LEVELS = 127
MOST_GAIN = 16
MOST_SHIFT = 0.15
SCHEDULE = Schedule(steps=1000, batch=8, learning_rate=3e-4, weight_decay=0)
OFFSETS_WEIGHT, OTHERS_WEIGHT = 40, 0.001
"""Beside the scores. It is the offsets that would make a dead cell jitter."""
RANGE_PACE = 15
"""A range's logarithm learns this many times as fast as a weight."""


def _rounded(values: Tensor, step: Tensor, least: int = -LEVELS) -> Tensor:
    """Round to INT8's levels from `least`. Gradients pass as if nothing were rounded."""
    levels = (values / step).clamp(least, least + 2 * LEVELS)
    return (levels + (levels.round() - levels).detach()) * step


class _Rounding(nn.Module):
    """A convolution whose input and weights are rounded. The first input sets the range."""

    def __init__(self, layer: nn.Conv2d, is_unsigned: bool) -> None:
        super().__init__()
        self.layer, self.change, self._first = layer, nn.Parameter(torch.zeros(())), 0.0
        self._least = 0 if is_unsigned else -LEVELS

    @property
    def step(self) -> Tensor:
        if self.layer.in_channels == 1:  # pixels, which then stay exact
            return self.change.new_tensor(1 / GREY_UNIT)
        return self._first / (self._least + 2 * LEVELS) * (RANGE_PACE * self.change).exp()

    @property
    def weight(self) -> Tensor:
        limits = self.layer.weight.detach().abs().amax((1, 2, 3), keepdim=True)
        return _rounded(self.layer.weight, limits.clamp(min=1e-12) / LEVELS)

    def forward(self, x: Tensor) -> Tensor:
        self._first = self._first or max(x.abs().max().item(), 1e-6)
        conv, x = self.layer, _rounded(x.float(), self.step, self._least)
        return functional.conv2d(
            x, self.weight, conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups
        )


def mismatch(maps: Tensor, lesson: Lesson) -> Tensor:
    """The squared error of the maps, each score and offset weighted by how much it votes.

    Unlike the losses of training it has no gradient where the maps agree, so nothing drifts.
    """
    errors = (maps - lesson.maps).square()
    votes = torch.maximum(maps.detach(), lesson.maps)[:, SCORES].sigmoid()
    heads = (votes * errors[:, SCORES]).mean() + OFFSETS_WEIGHT * (
        votes.repeat(1, 2, 1, 1) * errors[:, OFFSETS]
    ).mean()
    return 1e4 * (heads + OTHERS_WEIGHT * errors.mean())


def module_of(node: onnx.NodeProto) -> str:
    """Return the name of the torch layer that a convolution was exported from."""
    return node.input[1].removeprefix("network.").rpartition(".")[0]


def _sole_feeders(model: onnx.ModelProto) -> dict[str, str]:
    """Return, for each layer that alone reads another's rectified output, that other layer."""
    makers = {node.output[0]: node for node in model.graph.node}
    uses = Counter(name for node in model.graph.node for name in node.input)

    def maker(node: onnx.NodeProto | None, kind: str) -> onnx.NodeProto | None:
        found = makers.get(node.input[0]) if node and uses[node.input[0]] == 1 else None
        return found if found and found.op_type == kind else None

    layers = (node for node in model.graph.node if node.op_type == "Conv")
    pairs = ((layer, maker(maker(layer, "Relu"), "Conv")) for layer in layers)
    return {module_of(layer): module_of(feeder) for layer, feeder in pairs if feeder}


@torch.no_grad()
def _even_out(network: nn.Module, feeders: Mapping[str, str], images: Tensor) -> None:
    """Give a layer's input channels one range, since they will share one step. No map changes."""
    peaks: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[layer] = inputs[0].amax((0, 2, 3))

    pairs: list[Any] = [[network.get_submodule(name) for name in pair] for pair in feeders.items()]
    hooks = [layer.register_forward_pre_hook(note) for layer, _ in pairs]
    network(images)
    for hook, (layer, feeder) in zip(hooks, pairs, strict=True):
        hook.remove()
        gains = 1 / (peaks[layer] / peaks[layer].max().clamp(min=1e-6)).clamp(min=1 / MOST_GAIN)
        feeder.weight *= gains[:, None, None, None]
        feeder.bias *= gains
        layer.weight /= gains[:, None, None, None] if layer.groups > 1 else gains[:, None, None]


@torch.no_grad()
def _keep_count(network: nn.Module, original: nn.Module, images: Tensor, threshold: float) -> None:
    """Shift the scores until as many heads pass as before. Noise lifts more over than under."""
    ours, theirs = (
        torch.cat([each(part.float()) for part in images.split(16)]).cpu().contiguous().numpy()
        for each in (network, original)
    )

    def count(maps: Maps, shift: float = 0) -> int:
        shifted = maps.copy()
        shifted[:, SCORES] += shift
        return sum(len(find_heads(each, threshold)) for each in shifted)

    shifts = np.linspace(-MOST_SHIFT, MOST_SHIFT, 7)
    shift = np.interp(count(theirs), [count(ours, each) for each in shifts], shifts)
    network.get_submodule("maps").get_parameter("bias")[SCORES] += float(shift)


def recover(bundle: Bundle, modules: Collection[str], batches: Sequence[Images]) -> onnx.ModelProto:
    """Return the network retrained, as a graph for TensorRT with `modules` in INT8."""
    device, feeders = choose_device(), _sole_feeders(onnx.load_from_string(bundle.onnx()))
    original = fused(read_network(bundle)).to(device)
    network, images = fused(original), torch.from_numpy(np.concatenate(batches)).to(device)
    typical = images[:: -(-len(images) // 64)].float()
    _even_out(network, feeders, typical)
    layers: dict[str, Any] = {name: network.get_submodule(name) for name in modules}
    unsigned = {name for name in layers.keys() & feeders.keys() if not any(layers[name].padding)}
    rounding = {name: _Rounding(layers[name], name in unsigned).to(device) for name in layers}
    for name, module in rounding.items():
        network.set_submodule(name, module)
    with torch.no_grad():
        network(typical)
    fit(_InEvaluation(network), mismatch, _lessons(original, images), SCHEDULE)
    _keep_count(network, original, images, bundle.manifest.thresholds["sperm"])
    for name, module in rounding.items():
        # Training leaves many weights between two levels, where FP16 would tip them either way.
        module.layer.weight.data = module.weight.detach()
        network.set_submodule(name, module.layer)

    model, steps = to_onnx(network, bundle.manifest.input), {}
    name_nodes(model)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in [node for node in model.graph.node if node.op_type == "Conv"]:
        if found := rounding.get(module_of(node)):
            # The graph may have a division of the layer's input moved into its weights.
            size = np.abs(numpy_helper.to_array(constants[node.input[1]])).max()
            step = found.step.item() * found.layer.weight.abs().max().item() / size
            steps[node.name] = float(np.float16(step))
            if module_of(node) in unsigned:
                use_every_level(model, node, steps[node.name])
    return for_tensorrt(model, steps, batches[:1], steps)


def _lessons(original: nn.Module, images: Tensor) -> Iterator[Lesson]:
    generator = torch.Generator().manual_seed(0)
    while True:
        shown = images[torch.randint(len(images), (SCHEDULE.batch,), generator=generator)]
        mirror = [axis for axis in (2, 3) if torch.rand((), generator=generator) < 0.5]
        shown = shown.flip(mirror).float()
        with torch.no_grad():
            maps = original(shown)
        yield Lesson(shown, maps)


class _InEvaluation(nn.Sequential):
    """Learns as it runs when deployed: without training's random changes, and in FP32."""

    def train(self, mode: bool = True) -> "_InEvaluation":
        return super().train(False)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return super().forward(images)
