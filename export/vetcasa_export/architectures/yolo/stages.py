"""The convolutional stages and necks of the YOLO family."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from vetcasa_export.architectures import blocks

Conv = partial(blocks.Conv, activation=nn.SiLU)
DWConv = partial(blocks.DWConv, activation=nn.SiLU)
GSConv = partial(blocks.GSConv, activation=nn.SiLU)


def spd_conv(inputs: int, outputs: int) -> nn.Module:
    """Space to depth, then a 3x3 convolution: SPDConv, and YOLOv5's Focus.

    That is a 6x6 convolution of stride 2 with its weights in another order. This form needs no
    copy and can be pruned like any other convolution.
    """
    return Conv(inputs, outputs, 6, 2)


class Shortcut(nn.Sequential):
    """Layers whose result is added to their input."""

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class CrossStage(nn.Module):
    """Half the channels go through `body` and half go round it (C3)."""

    def __init__(self, inputs: int, outputs: int, body: Iterable[nn.Module]) -> None:
        super().__init__()
        half = outputs // 2
        self.enter = Conv(inputs, half)
        self.body = nn.Sequential(*body)
        self.bypass = Conv(inputs, half)
        self.merge = Conv(2 * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.body(self.enter(x)), self.bypass(x)], dim=1))


class DenseCrossStage(nn.Module):
    """A cross stage that merges the result of every block of its body (C2f, C3k2)."""

    def __init__(self, inputs: int, outputs: int, hidden: int, body: Iterable[nn.Module]) -> None:
        super().__init__()
        # Two convolutions, not one that is split in two: each half can then be pruned alone.
        self.bypass = Conv(inputs, hidden)
        self.enter = Conv(inputs, hidden)
        self.body = nn.ModuleList(body)
        self.merge = Conv((2 + len(self.body)) * hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.bypass(x), self.enter(x)]
        for block in self.body:
            parts.append(block(parts[-1]))
        return self.merge(torch.cat(parts, dim=1))


class PyramidPooling(nn.Module):
    """Maxima over 5, 9 and 13 cells, as three 5x5 maxima in a row (SPP, SPPF)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = Conv(channels, channels // 2)
        self.merge = Conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.merge(torch.cat(parts, dim=1))


def precise(x: Tensor) -> Tensor:
    """Training's bfloat16 has too few digits for a position."""
    return x.float() if x.dtype == torch.bfloat16 else x


def doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


class Neck(nn.Module):
    """A top-down pass (FPN) and then a bottom-up one (PAN), over levels from fine to coarse.

    `fuse(inputs, outputs)` merges two levels, and `down(channels)` halves a level's size.
    With `narrow`, a level is brought to the next one's width before it is enlarged.
    """

    def __init__(
        self,
        inputs: Sequence[int],
        outputs: Sequence[int],
        fuse: Callable[[int, int], nn.Module],
        down: Callable[[int], nn.Module],
        *,
        narrow: bool = False,
    ) -> None:
        super().__init__()
        arriving = [*outputs[1:-1], inputs[-1]]
        leaving = outputs[:-1] if narrow else arriving
        self.laterals = nn.ModuleList(
            Conv(a, b) if narrow else nn.Identity() for a, b in zip(arriving, leaving, strict=True)
        )
        self.top_down = nn.ModuleList(
            fuse(inputs[level] + above, outputs[level]) for level, above in enumerate(leaving)
        )
        self.downs = nn.ModuleList(map(down, outputs[:-1]))
        self.bottom_up = nn.ModuleList(
            fuse(outputs[level] + above, outputs[level + 1]) for level, above in enumerate(leaving)
        )

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        x = levels[-1]
        passed: list[Tensor] = []
        for level in reversed(range(len(levels) - 1)):
            passed.insert(0, self.laterals[level](x))
            x = self.top_down[level](torch.cat([doubled(passed[0]), levels[level]], dim=1))
        fused = [x]
        for down, fuse, above in zip(self.downs, self.bottom_up, passed, strict=True):
            fused.append(fuse(torch.cat([down(fused[-1]), above], dim=1)))
        return fused


class EachLevel(nn.ModuleList):
    """One module for each level."""

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        return [module(x) for module, x in zip(self, levels, strict=True)]
