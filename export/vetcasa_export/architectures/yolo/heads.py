"""The two kinds of box head.

A head lays its cells out in planes, one for each entry of `strides`, each plane row by row.
Its raw output is [images, values, cells]. `boxes` turns that into each box's offset from its
cell's centre and its size, in pixels: small numbers, which FP16 holds well at any image size.
"""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from vetcasa_export.architectures.yolo.stages import Conv, DWConv, precise

RARE_LOGIT = -math.log(99)
"""Nearly every cell is background, so scores start at 0.01."""

ANCHORS = ((1.0, 1.0), (2.5, 1.5), (1.5, 2.5))
"""Width and height, in strides."""

BINS = 16
FIRST_BIN = -1
"""A head can be smaller than a cell and miss its centre, so a side's distance can be negative."""


class Head(nn.Module):
    strides: tuple[int, ...]

    def raw(self, levels: list[Tensor]) -> list[Tensor]:
        """[images, values, cells] for each plane."""
        raise NotImplementedError

    def boxes(self, raw: Tensor, plane: int) -> Tensor:
        raise NotImplementedError

    def scores(self, raw: Tensor) -> Tensor:
        raise NotImplementedError

    @property
    def last_layers(self) -> list[nn.Module]:
        raise NotImplementedError

    def forward(self, levels: list[Tensor]) -> Tensor:
        """Boxes and then scores or, in training, boxes and then the raw values."""
        planes = []
        for plane, raw in enumerate(map(precise, self.raw(levels))):
            rest = raw if self.training else self.scores(raw)
            planes.append(torch.cat([self.boxes(raw, plane), rest], dim=1))
        return torch.cat(planes, dim=2)


class AnchorHead(Head):
    """Three anchors a cell. The raw values are x, y, width, height, objectness and the classes."""

    def __init__(self, widths: Sequence[int], strides: Sequence[int], classes: int) -> None:
        super().__init__()
        self.strides = tuple(stride for stride in strides for _ in ANCHORS)
        self.anchors_px = [(w * stride, h * stride) for stride in strides for w, h in ANCHORS]
        convs = [nn.Conv2d(width, len(ANCHORS) * (5 + classes), 1) for width in widths]
        for conv in convs:
            cast(Tensor, conv.bias).data[4 :: 5 + classes] = RARE_LOGIT
        self.predict = nn.ModuleList(convs)

    @property
    def last_layers(self) -> list[nn.Module]:
        return list(self.predict)

    def raw(self, levels: list[Tensor]) -> list[Tensor]:
        maps = (conv(x).flatten(2) for conv, x in zip(self.predict, levels, strict=True))
        return [plane for planes in maps for plane in planes.chunk(len(ANCHORS), dim=1)]

    def boxes(self, raw: Tensor, plane: int) -> Tensor:
        twice = 2 * raw[:, :4].sigmoid()
        width_px, height_px = self.anchors_px[plane]
        offset = (twice[:, :2] - 1) * self.strides[plane]
        scale = twice[:, 2:] * twice[:, 2:]
        return torch.cat([offset, scale[:, :1] * width_px, scale[:, 1:] * height_px], dim=1)

    def scores(self, raw: Tensor) -> Tensor:
        return raw[:, 4:5].sigmoid() * raw[:, 5:].sigmoid()


class DistributionHead(Head):
    """No anchors. The raw values are the bins of the left, top, right and bottom, and the classes.

    `hidden` is the width of the box branch. `light` makes the class branch depthwise.
    """

    bins: Tensor

    def __init__(
        self,
        widths: Sequence[int],
        strides: Sequence[int],
        classes: int,
        hidden: int,
        *,
        light: bool = False,
    ) -> None:
        super().__init__()
        self.strides = tuple(strides)
        self.register_buffer("bins", torch.arange(BINS)[:, None] + float(FIRST_BIN), False)

        def branch(width: int, middle: int, bias: Tensor, depthwise: bool) -> nn.Module:
            conv = DWConv if depthwise else Conv
            last = nn.Conv2d(middle, len(bias), 1)
            last.bias = nn.Parameter(bias.clone())
            return nn.Sequential(conv(width, middle, 3), conv(middle, middle, 3), last)

        # Boxes start about a cell across: with even bins they would be too large to match a head.
        small = -2 * (self.bins[:, 0] - 0.75).abs().repeat(4)
        rare = torch.full((classes,), RARE_LOGIT)
        self.sides = nn.ModuleList(branch(width, hidden, small, False) for width in widths)
        self.classes = nn.ModuleList(branch(width, widths[0], rare, light) for width in widths)

    @property
    def last_layers(self) -> list[nn.Module]:
        return [cast(nn.Sequential, branch)[-1] for branch in (*self.sides, *self.classes)]

    def raw(self, levels: list[Tensor]) -> list[Tensor]:
        return [
            torch.cat([sides(x).flatten(2), classes(x).flatten(2)], dim=1)
            for sides, classes, x in zip(self.sides, self.classes, levels, strict=True)
        ]

    def boxes(self, raw: Tensor, plane: int) -> Tensor:
        odds = raw[:, : 4 * BINS].unflatten(1, (4, BINS)).softmax(dim=2)
        sides = (odds * self.bins).sum(dim=2) * self.strides[plane]
        before, after = sides[:, :2], sides[:, 2:]
        return torch.cat([(after - before) / 2, (before + after).abs()], dim=1)

    def scores(self, raw: Tensor) -> Tensor:
        return raw[:, 4 * BINS :].sigmoid()
