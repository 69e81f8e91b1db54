"""The dynamic head: attention over levels, places and channels, in turn."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from vetcasa_export.architectures.yolo.attention import pooled
from vetcasa_export.architectures.yolo.stages import doubled, precise

TAPS = 9


def hard_sigmoid(x: Tensor) -> Tensor:
    return ((x + 1) / 2).clamp(0, 1)


class DeformableConv(nn.Module):
    """A 3x3 convolution whose taps are moved and weighted at each cell (DCNv2).

    It is a 4-D GridSample and a 1x1 convolution, because TensorRT needs a plugin for DeformConv.
    """

    def __init__(self, channels: int, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.mix = nn.Conv2d(TAPS * channels, channels, 1, bias=False)

    def forward(self, x: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
        """`offsets` holds nine x and then nine y, in cells of `x`; taps go row by row."""
        height, width = weights.shape[2:]
        taps = torch.arange(TAPS, device=x.device)[:, None, None]
        columns = torch.arange(width, device=x.device) * self.stride + taps % 3
        rows = torch.arange(height, device=x.device)[:, None] * self.stride + taps // 3
        offsets = precise(offsets)
        across = (2 * (columns + offsets[:, :TAPS]) - 1) / x.shape[3] - 1
        down = (2 * (rows + offsets[:, TAPS:]) - 1) / x.shape[2] - 1
        grid = torch.stack([across.flatten(1, 2), down.flatten(1, 2)], dim=3)
        samples = functional.grid_sample(precise(x), grid, align_corners=False)
        samples = samples * weights.flatten(1, 2)[:, None]
        return self.mix(samples.reshape(-1, self.mix.in_channels, height, width))


class DynamicReLU(nn.Module):
    """The larger of two lines for each channel, whose slopes and heights depend on the image."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.lines = nn.Sequential(
            nn.Conv2d(channels, channels // 4, 1),
            nn.ReLU(),
            nn.Conv2d(channels // 4, 4 * channels, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        lines = 2 * self.lines(pooled(x)).sigmoid() - 1
        slope_1, height_1, slope_2, height_2 = lines.chunk(4, dim=1)
        return torch.maximum((1 + slope_1) * x + height_1 / 2, slope_2 * x + height_2 / 2)


class DyHeadBlock(nn.Module):
    """Each level becomes a weighted mean of deformed views of itself and its two neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.deform = nn.Conv2d(channels, 3 * TAPS, 3, padding=1)
        self.views = nn.ModuleList(DeformableConv(channels, stride) for stride in (2, 1, 1))
        self.norms = nn.ModuleList(
            nn.GroupNorm(math.gcd(16, channels), channels) for _ in self.views
        )
        self.importance = nn.Conv2d(channels, 1, 1)
        self.activation = DynamicReLU(channels)
        for parameter in self.deform.parameters():
            nn.init.zeros_(parameter)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        return [self._fuse(levels, level) for level in range(len(levels))]

    def _fuse(self, levels: list[Tensor], level: int) -> Tensor:
        deformation = self.deform(levels[level])
        views = []
        for source in range(max(level - 1, 0), min(level + 2, len(levels))):
            kind, coarser = source - level + 1, source > level
            moves = functional.avg_pool2d(deformation, 2) if coarser else deformation
            offsets, weights = moves[:, : 2 * TAPS], moves[:, 2 * TAPS :].sigmoid()
            view = self.norms[kind](self.views[kind](levels[source], offsets, weights))
            view = view * hard_sigmoid(self.importance(pooled(view)))
            views.append(doubled(view) if coarser else view)
        return self.activation(sum(views[1:], views[0]) / len(views))
