"""What each of the papers' blocks gives a small point detector, and what it costs.

    python benchmarks/blocks.py [STEPS [TEACHER]]

Every network starts from nothing and learns on the same simulated batches. The plain
one is trained twice, to show what chance alone does. No score set has a say.
"""

import sys
from collections.abc import Callable
from itertools import islice

import torch
from torch import nn

from vetcasa.inference import load_bundle
from vetcasa.inference.onnx_runtime import OnnxRuntimeBackend
from vetcasa_export.architectures.blocks import Conv
from vetcasa_export.architectures.points import PointNet
from vetcasa_export.architectures.yolo import attention
from vetcasa_export.exporting.gate import Gate
from vetcasa_export.exporting.variants import cpu_time_ms
from vetcasa_export.onnx_graph import to_onnx
from vetcasa_export.training.loop import Learner
from vetcasa_export.training.recipe import load_recipe
from vetcasa_export.training.run import Run

STEM, FINE, COARSE = 16, 32, 64
ATTENTION: dict[str, Callable[[int], nn.Module]] = {
    "Shuffle Attention": attention.ShuffleAttention,
    "EMA": lambda channels: attention.EfficientMultiScaleAttention(channels, groups=8),
    "iEMA": attention.inverted_ema,
    "MSCA": attention.MultiScaleConvAttention,
}
NAMES = ("None", "None, another seed", *ATTENTION, "SPDConv")


def build(name: str) -> nn.Module:
    """Attention goes at stride 16, where it is cheapest. SPDConv makes the step to stride 8."""
    torch.manual_seed(name == "None, another seed")
    network = PointNet(STEM, FINE, COARSE)
    if name in ATTENTION:
        network.context.insert(3, ATTENTION[name](COARSE))
    elif name == "SPDConv":
        network.down[1] = Conv(STEM, FINE, 6, 2)
    return network


def main(steps: str = "3000", teacher: str | None = None) -> None:
    shipped, taught = load_bundle(), load_bundle(teacher) if teacher else None
    run = Run(load_recipe("default"), steps=int(steps), teacher=taught)
    schedule = run.budget.detector
    networks = {name: build(name).to(run.device) for name in NAMES}
    learners = {name: Learner(n, run.objective(n), schedule) for name, n in networks.items()}
    for batch in islice(run.batches(), schedule.steps):
        for learner in learners.values():
            learner.step(batch)
    gate = Gate(run.recipe.head_length_px)
    print("| Block | F1 | Jitter, px | ms |\n|---|--:|--:|--:|")
    for name, learner in learners.items():
        model = to_onnx(learner.network, run.recipe.input).SerializeToString()
        accuracy = gate.measure(shipped, OnnxRuntimeBackend(model, "fp32"))
        cells = f"{accuracy.scores['simulated'].f1:.3f} | {accuracy.jitter_px:.3f}"
        print(f"| {name} | {cells} | {cpu_time_ms(shipped, model):.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
