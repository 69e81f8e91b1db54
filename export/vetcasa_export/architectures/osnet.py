"""OSNet-IBN, the appearance model of the `trackevd` tracker."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vetcasa_export.architectures.blocks import Conv

STREAMS = 4


class OmniScale(nn.Module):
    """Streams of one to four light 3x3 convolutions, each weighed by one shared gate."""

    def __init__(self, inputs: int, outputs: int, *, instance_norm: bool) -> None:
        super().__init__()
        middle = outputs // 4

        def light() -> nn.Module:
            pointwise = nn.Conv2d(middle, middle, 1, bias=False)
            return nn.Sequential(pointwise, Conv(middle, middle, 3, groups=middle))

        self.enter = Conv(inputs, middle)
        self.streams = nn.ModuleList(
            nn.Sequential(*(light() for _ in range(depth))) for depth in range(1, STREAMS + 1)
        )
        squeezed = max(middle // 16, 2)
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(middle, squeezed, 1),
            nn.ReLU(),
            nn.Conv2d(squeezed, middle, 1),
            nn.Sigmoid(),
        )
        self.leave = Conv(middle, outputs, activation=nn.Identity)
        self.bypass = (
            nn.Identity() if inputs == outputs else Conv(inputs, outputs, activation=nn.Identity)
        )
        self.norm = nn.InstanceNorm2d(outputs, affine=True) if instance_norm else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        entered = self.enter(x)
        streams = [stream(entered) for stream in self.streams]
        first, *rest = (stream * self.gate(stream) for stream in streams)
        return torch.relu(self.norm(self.leave(sum(rest, first)) + self.bypass(x)))


class OSNet(nn.Module):
    """Crops to unit vectors, which lie close together for one cell. Width 1 is osnet_ibn_x1_0."""

    def __init__(self, *, width: float = 1) -> None:
        super().__init__()
        stem, *widths = (8 * max(1, round(count * width / 8)) for count in (64, 256, 384, 512))
        layers: list[nn.Module] = [
            nn.Conv2d(1, stem, 7, 2, 3, bias=False),
            nn.InstanceNorm2d(stem, affine=True),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, 1),
        ]
        for stage, (inputs, outputs) in enumerate(zip([stem, *widths], widths, strict=False)):
            if stage:
                layers.append(nn.AvgPool2d(2))
            layers += [
                OmniScale(inputs, outputs, instance_norm=stage == 0),
                OmniScale(outputs, outputs, instance_norm=stage == 0),
                Conv(outputs, outputs),
            ]
        self.features = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1))
        self.embed = Conv(widths[-1], widths[-1], activation=nn.Identity)
        self.output_layers = [self.embed]

    def forward(self, crops: Tensor) -> Tensor:
        # Without the mean, the stem's zero padding would show the lamp's brightness as an edge.
        centred = (crops - crops.mean(dim=(2, 3), keepdim=True)) / 32
        return functional.normalize(self.embed(self.features(centred)).flatten(1))
