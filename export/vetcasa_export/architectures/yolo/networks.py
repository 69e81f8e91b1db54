"""The four detectors. With its switches off, each is the baseline that its paper starts from.

`width` scales every layer; 1 is the published size.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated

import torch
from pydantic import Field, PositiveInt, validate_call
from torch import Tensor, nn

from vetcasa_export.architectures import blocks
from vetcasa_export.architectures.yolo import attention
from vetcasa_export.architectures.yolo.dyhead import DyHeadBlock
from vetcasa_export.architectures.yolo.heads import AnchorHead, DistributionHead, Head
from vetcasa_export.architectures.yolo.stages import (
    Conv,
    CrossStage,
    DenseCrossStage,
    DWConv,
    EachLevel,
    GSConv,
    Neck,
    PyramidPooling,
    Shortcut,
    doubled,
    spd_conv,
)

STRIDES = (4, 8, 16, 32)
Width = Annotated[float, Field(gt=0, le=4)]


class Yolo(nn.Module):
    """A backbone with a stage for each of `STRIDES`, a neck over the last of them, and a head."""

    def __init__(
        self,
        stages: Sequence[nn.Module],
        neck: Sequence[nn.Module],
        head: Head,
        whole: Sequence[nn.Module] = (),
    ) -> None:
        """`whole` holds the blocks that group their channels, and the layers that feed them."""
        super().__init__()
        self.stages, self.neck, self.head = nn.ModuleList(stages), nn.Sequential(*neck), head
        self.strides = head.strides
        self.output_layers = [*head.last_layers, *whole]

    def forward(self, images: Tensor) -> Tensor:
        levels = [(images - 128) / 32]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return self.head(self.neck(levels[-len(set(self.strides)) :]))


def scaled(width: float, *channels: int) -> list[int]:
    return [8 * max(1, round(count * width / 8)) for count in channels]


def merge_of(stage: nn.Module) -> nn.Module:
    return stage.get_submodule("merge")


@validate_call
def yolov5(
    *,
    classes: PositiveInt = 1,
    width: Width = 1,
    dwconv: bool = False,
    shuffle_attention: bool = False,
) -> Yolo:
    """YOLOv5s; with both switches, YOLOv5s-SA."""
    c = scaled(width, 32, 64, 128, 256, 512)

    def stage(
        inputs: int,
        outputs: int,
        depth: int = 1,
        block: type[nn.Sequential] = nn.Sequential,
        conv: Callable[..., nn.Module] = Conv,
    ) -> nn.Module:
        half = outputs // 2
        body = (block(Conv(half, half), conv(half, half, 3)) for _ in range(depth))
        return CrossStage(inputs, outputs, body)

    early = DWConv if dwconv else Conv
    stages = [
        nn.Sequential(
            spd_conv(1, c[0]), early(c[0], c[1], 3, 2), stage(c[1], c[1], 1, Shortcut, early)
        ),
        nn.Sequential(Conv(c[1], c[2], 3, 2), stage(c[2], c[2], 3, Shortcut, early)),
        nn.Sequential(Conv(c[2], c[3], 3, 2), stage(c[3], c[3], 3, Shortcut)),
        nn.Sequential(Conv(c[3], c[4], 3, 2), PyramidPooling(c[4]), stage(c[4], c[4])),
    ]
    neck = Neck(c[2:], c[2:], stage, lambda channels: Conv(channels, channels, 3, 2), narrow=True)
    head = AnchorHead(c[2:], STRIDES[1:], classes)
    if not shuffle_attention:
        return Yolo(stages, [neck], head)
    gates = EachLevel(map(attention.ShuffleAttention, c[2:]))
    feeders = map(merge_of, [neck.top_down[0], *neck.bottom_up])
    return Yolo(stages, [neck, gates], head, [gates, *feeders])


@validate_call
def yolov8(
    *,
    classes: PositiveInt = 1,
    width: Width = 1,
    spdconv: bool = False,
    msca: bool = False,
    stride_4: bool = False,
    dyhead: bool = False,
    ema: bool = False,
) -> Yolo:
    """YOLOv8n; with every switch, SpermYOLOv8-E."""
    c = scaled(width, 16, 32, 64, 128, 256)
    first = 1 if stride_4 else 2
    whole: list[nn.Module] = []

    def down(inputs: int, outputs: int) -> nn.Module:
        return spd_conv(inputs, outputs) if spdconv else Conv(inputs, outputs, 3, 2)

    def stage(
        inputs: int, outputs: int, depth: int = 1, block: type[nn.Sequential] = nn.Sequential
    ) -> nn.Module:
        half = outputs // 2
        body = (block(Conv(half, half, 3), Conv(half, half, 3)) for _ in range(depth))
        return DenseCrossStage(inputs, outputs, half, body)

    stages = [
        nn.Sequential(down(inputs, outputs), stage(outputs, outputs, depth, Shortcut))
        for inputs, outputs, depth in zip(c, c[1:], (1, 2, 2, 1), strict=False)
    ]
    stages[0].insert(0, Conv(1, c[0], 3, 2))
    if msca:
        stages[-1].append(attention.MultiScaleConvAttention(c[4]))
    stages[-1].append(PyramidPooling(c[4]))
    widths = c[first:]
    neck = Neck(widths, widths, stage, lambda channels: down(channels, channels))
    if ema:
        gate = attention.EfficientMultiScaleAttention(widths[0] + widths[1], groups=8)
        whole += [gate, merge_of(stages[first - 1][-1]), merge_of(neck.top_down[1])]
        neck.top_down[0] = nn.Sequential(gate, neck.top_down[0])
    necks: list[nn.Module] = [neck]
    if dyhead:
        even = EachLevel(Conv(inputs, c[2]) for inputs in widths)
        dynamic = [even, DyHeadBlock(c[2]), DyHeadBlock(c[2])]
        necks += dynamic
        whole += dynamic
        widths = [c[2]] * len(widths)
    head = DistributionHead(widths, STRIDES[first - 1 :], classes, c[2])
    return Yolo(stages, necks, head, whole)


@validate_call
def yolo11(
    *, classes: PositiveInt = 1, width: Width = 1, iema: bool = False, gsconv: bool = False
) -> Yolo:
    """YOLO11n; with both switches, IEGS-YOLO."""
    c = scaled(width, 16, 32, 64, 128, 256)

    def pair(channels: int, middle: int) -> nn.Module:
        return Shortcut(Conv(channels, middle, 3), Conv(middle, channels, 3))

    def shallow(inputs: int, outputs: int, share: int = 2) -> nn.Module:
        hidden = max(outputs // share, 4)
        return DenseCrossStage(inputs, outputs, hidden, [pair(hidden, max(hidden // 2, 4))])

    def deep(inputs: int, outputs: int) -> nn.Module:
        half, quarter = outputs // 2, outputs // 4
        inner = CrossStage(half, half, [pair(quarter, quarter), pair(quarter, quarter)])
        return DenseCrossStage(inputs, outputs, half, [inner])

    attend = CrossStage(c[4], c[4], attention.transformer(c[4] // 2))
    stages = [
        nn.Sequential(Conv(1, c[0], 3, 2), Conv(c[0], c[1], 3, 2), shallow(c[1], c[2], 4)),
        nn.Sequential(Conv(c[2], c[2], 3, 2), shallow(c[2], c[3], 4)),
        nn.Sequential(Conv(c[3], c[3], 3, 2), deep(c[3], c[3])),
        nn.Sequential(Conv(c[3], c[4], 3, 2), deep(c[4], c[4]), PyramidPooling(c[4]), attend),
    ]
    down = GSConv if gsconv else Conv
    neck = Neck([c[3], c[3], c[4]], c[2:], shallow, lambda channels: down(channels, channels, 3, 2))
    neck.bottom_up[-1] = deep(c[3] + c[4], c[4])
    whole = [attend.body[0], attend.enter]
    if iema:
        gate = attention.inverted_ema(c[2])
        whole += [gate, merge_of(neck.top_down[0])]
        neck.top_down[0] = nn.Sequential(neck.top_down[0], gate)
    head = DistributionHead(c[2:], STRIDES[1:], classes, c[2], light=True)
    return Yolo(stages, [neck], head, whole)


LeakyConv = partial(blocks.Conv, activation=partial(nn.LeakyReLU, 0.1))


class DarknetNeck(nn.Module):
    """YOLOv3's neck: top-down only, with five convolutions at each level."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(LeakyConv(width, width // 2) for width in widths[:-1])
        inputs = [*(width + width // 2 for width in widths[:-1]), widths[-1]]
        self.fuse = nn.ModuleList(
            nn.Sequential(
                LeakyConv(arriving, width // 2),
                LeakyConv(width // 2, width, 3),
                LeakyConv(width, width // 2),
                LeakyConv(width // 2, width, 3),
                LeakyConv(width, width // 2),
            )
            for arriving, width in zip(inputs, widths, strict=True)
        )
        self.widen = EachLevel(LeakyConv(width // 2, width, 3) for width in widths)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        fused = [self.fuse[-1](levels[-1])]
        for level in reversed(range(len(levels) - 1)):
            above = doubled(self.laterals[level](fused[0]))
            fused.insert(0, self.fuse[level](torch.cat([above, levels[level]], dim=1)))
        return self.widen(fused)


@validate_call
def yolov3(*, classes: PositiveInt = 1, width: Width = 1, stride_4: bool = False) -> Yolo:
    """YOLOv3; with the switch, it has the added high-resolution head."""
    unit = scaled(width, 128)[0]
    c = [max(unit // 4, 8), max(unit // 2, 8), unit, 2 * unit, 4 * unit, 8 * unit]

    def stage(inputs: int, outputs: int, depth: int) -> nn.Sequential:
        half = outputs // 2
        body = (
            Shortcut(LeakyConv(outputs, half), LeakyConv(half, outputs, 3)) for _ in range(depth)
        )
        return nn.Sequential(LeakyConv(inputs, outputs, 3, 2), *body)

    stem, *stages = map(stage, c, c[1:], (1, 2, 8, 8, 4))
    stages[0] = nn.Sequential(LeakyConv(1, c[0], 3), stem, stages[0])
    first = 0 if stride_4 else 1
    widths = c[2 + first :]
    return Yolo(stages, [DarknetNeck(widths)], AnchorHead(widths, STRIDES[first:], classes))
