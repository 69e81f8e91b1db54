"""The attention blocks. Each returns a map of its input's shape."""

import math

import torch
from torch import Tensor, nn

from vetcasa_export.architectures.yolo.stages import Conv, Shortcut


def pooled(x: Tensor) -> Tensor:
    return x.mean(dim=(2, 3), keepdim=True)


class ShuffleAttention(nn.Module):
    """In each group, half the channels are gated by their mean and half by their own map."""

    def __init__(self, channels: int, groups: int = 8) -> None:
        super().__init__()
        self.half_group = half = channels // (2 * math.gcd(groups, channels // 2))
        self.channel_gain = nn.Parameter(torch.zeros(half, 1, 1))
        self.channel_bias = nn.Parameter(torch.ones(half, 1, 1))
        self.spatial_norm = nn.GroupNorm(half, half)
        nn.init.zeros_(self.spatial_norm.weight)
        nn.init.ones_(self.spatial_norm.bias)

    def forward(self, x: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        grouped = x.reshape(-1, 2 * self.half_group, height, width)
        first, second = grouped[:, : self.half_group], grouped[:, self.half_group :]
        first = first * torch.sigmoid(self.channel_gain * pooled(first) + self.channel_bias)
        second = second * torch.sigmoid(self.spatial_norm(second))
        gated = torch.cat([first, second], dim=1).reshape(-1, 2, channels // 2, height, width)
        return gated.transpose(1, 2).reshape(-1, channels, height, width)


class MultiScaleConvAttention(nn.Module):
    """SegNeXt's MSCA: strips of 7, 11 and 21 cells weigh the input."""

    def __init__(self, channels: int) -> None:
        super().__init__()

        def depthwise(rows: int, columns: int) -> nn.Module:
            padding = rows // 2, columns // 2
            return nn.Conv2d(channels, channels, (rows, columns), 1, padding, groups=channels)

        self.local = depthwise(5, 5)
        self.strips = nn.ModuleList(
            nn.Sequential(depthwise(1, length), depthwise(length, 1)) for length in (7, 11, 21)
        )
        self.mix = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        local = self.local(x)
        return x * self.mix(sum((strip(local) for strip in self.strips), local))


class EfficientMultiScaleAttention(nn.Module):
    """EMA: in each group, a row-and-column branch and a 3x3 branch weigh each other's channels."""

    def __init__(self, channels: int, groups: int) -> None:
        super().__init__()
        self.group = group = channels // math.gcd(groups, channels)
        self.axial = nn.Conv2d(group, group, 1)
        self.norm = nn.GroupNorm(group, group)
        self.local = nn.Conv2d(group, group, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        x = x.reshape(-1, self.group, height, width)
        rows = self.axial(x.mean(dim=3, keepdim=True)).sigmoid()
        columns = self.axial(x.mean(dim=2, keepdim=True)).sigmoid()
        axial, local = self.norm(x * rows * columns), self.local(x)
        weights = pooled(axial).softmax(dim=1) * local + pooled(local).softmax(dim=1) * axial
        return (x * weights.sum(dim=1, keepdim=True).sigmoid()).reshape(-1, channels, height, width)


def inverted_ema(channels: int) -> nn.Module:
    """iEMA: EMA in the place of the self-attention of an inverted residual mobile block."""
    return Shortcut(
        nn.BatchNorm2d(channels),
        EfficientMultiScaleAttention(channels, groups=min(32, channels // 2)),
        Shortcut(Conv(channels, channels, 3, groups=channels)),
        nn.Conv2d(channels, channels, 1, bias=False),
    )


class SelfAttention(nn.Module):
    """Attention between all cells, with a depthwise convolution for their positions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = math.gcd(max(channels // 64, 1), channels // 2)
        self.value_width = channels // self.heads
        self.query = Conv(channels, channels // 2, activation=nn.Identity)
        self.key = Conv(channels, channels // 2, activation=nn.Identity)
        self.value = Conv(channels, channels, activation=nn.Identity)
        self.position = Conv(channels, channels, 3, groups=channels, activation=nn.Identity)
        self.mix = Conv(channels, channels, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        key_width = self.value_width // 2
        query = self.query(x).flatten(2).unflatten(1, (self.heads, key_width))
        key = self.key(x).flatten(2).unflatten(1, (self.heads, key_width))
        value = self.value(x)
        weights = (query.transpose(2, 3) @ key * key_width**-0.5).softmax(dim=3)
        values = value.flatten(2).unflatten(1, (self.heads, self.value_width))
        attended = (values @ weights.transpose(2, 3)).reshape(value.shape)
        return self.mix(attended + self.position(value))


def transformer(channels: int) -> list[nn.Module]:
    """The body of YOLO11's last stage (C2PSA)."""
    return [
        Shortcut(SelfAttention(channels)),
        Shortcut(
            Conv(channels, 2 * channels), Conv(2 * channels, channels, activation=nn.Identity)
        ),
    ]
