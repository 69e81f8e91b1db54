"""The networks that find heads as points. `vetcasa.detection.points` reads their maps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vetcasa.detection.points import CLUMPED, COVERED, PINHEADS, SCORES
from vetcasa_export.architectures.blocks import Conv, DWConv, GSConv, Residual

GREY_UNIT = 32
PRIOR_LOGIT = -5.0
BASE_CHANNELS = 48
SWAPPED_SHARE = 0.02
ALONE_SHARE = 0.15
FEW_HEADS_PER_PLACE = 2e-4
"""One head in 640 x 480 pixels. With fewer, the field says little about its cells."""


class Overview(nn.Module):
    """Tells each place what the whole field is like.

    A faint oval is a head on one bench and a smudge on another, and only the rest of the field
    can say which. In training, a few images get another's overview, so that a plain head still
    counts in a field that looks empty or unfamiliar.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.summary = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), Conv(channels, channels), nn.Conv2d(channels, channels, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        summary = self.summary(x)
        if self.training:
            swapped = torch.rand(len(x), 1, 1, 1, device=x.device) < SWAPPED_SHARE
            summary = torch.where(swapped, summary.roll(1, 0), summary)
        return x + summary


class _Points(nn.Module):
    """Works at strides 8 and 16, where a multiply-add is cheapest, and answers at stride 4.

    Each stride-8 place gives a score and an offset for each of its four quarters, then a head
    size, a pinhead score and a density of clumped cells.
    """

    def __init__(
        self,
        down: nn.Sequential,
        context: nn.Sequential,
        refine: nn.Sequential,
        channels: int,
        maps: int = CLUMPED.stop,
    ) -> None:
        super().__init__()
        self.down, self.context, self.refine = down, context, refine
        self.maps = nn.Conv2d(channels, maps, 1)
        assert self.maps.bias is not None
        nn.init.normal_(self.maps.weight, std=0.01)
        nn.init.zeros_(self.maps.bias)
        nn.init.constant_(self.maps.bias[SCORES], PRIOR_LOGIT)
        nn.init.constant_(self.maps.bias[PINHEADS.start :], PRIOR_LOGIT)

    @property
    def output_layers(self) -> list[nn.Module]:
        return [self.maps]

    def features(self, fine: Tensor) -> Tensor:
        context = functional.interpolate(self.context(fine), scale_factor=2.0)
        return self.refine(fine + context)

    def forward(self, images: Tensor) -> Tensor:
        return self.maps(self.features(self.down((images - 128) / GREY_UNIT)))


class PointNet(_Points):
    """A DWConv/GSConv network, cheap enough for every frame: the follower.

    With `binning` 2 it takes the picture at half its size, and gives the same maps.
    """

    def __init__(
        self, stem: int = 16, fine: int = 48, coarse: int = 64, depth: int = 2, binning: int = 1
    ) -> None:
        down = nn.Sequential(
            Conv(1, stem, 8 // binning, 4 // binning),
            Conv(stem, fine, 2, 2),
            *(Residual(fine) for _ in range(depth)),
        )
        context = nn.Sequential(
            DWConv(fine, coarse, stride=2),
            *(Residual(coarse, 5) for _ in range(depth)),
            Overview(coarse),
            GSConv(coarse, coarse),
            Conv(coarse, fine),
        )
        refine = nn.Sequential(*(Residual(fine) for _ in range(depth + 1)))
        super().__init__(down, context, refine, fine)


class _DenseResidual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            Conv(channels, channels, 3), Conv(channels, channels, 3, activation=nn.Identity)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + super().forward(x))


class Likeness(nn.Module):
    """Corrects each place's scores by how much it resembles the field's plain heads.

    A faint oval is a head on one bench and a smudge on another. Only plain heads enter the
    comparison, so no amount of debris can change what a cell is taken to look like. In training,
    some images go without, so that the first scores stay true by themselves.
    """

    def __init__(self, channels: int, maps: int, traits: int = 32) -> None:
        super().__init__()
        self.traits = nn.Conv2d(channels, traits, 1)
        self.own = nn.Conv2d(channels, 2 * traits, 1)
        self.usual = nn.Conv2d(traits, 2 * traits, 1)
        self.unlike = nn.Conv2d(traits, 2 * traits, 1)
        self.correction = nn.Conv2d(2 * traits, maps, 1, bias=False)
        nn.init.zeros_(self.correction.weight)

    def forward(self, features: Tensor, scores: Tensor) -> Tensor:
        votes = scores.detach().sigmoid().sum(1, keepdim=True)
        sureness = (9 * functional.avg_pool2d(votes, 3, 1, 1)).clamp(max=1)
        weights = votes * sureness**4
        traits = self.traits(features)
        plain_heads = weights.mean((2, 3), keepdim=True) + FEW_HEADS_PER_PLACE
        usual = (traits * weights).mean((2, 3), keepdim=True) / plain_heads
        mixed = self.own(features) + self.usual(usual) + self.unlike((traits - usual).abs())
        correction = self.correction(mixed.relu())
        if self.training:
            return correction * (torch.rand(len(usual), 1, 1, 1, device=usual.device) > ALONE_SHARE)
        return correction


class CensusNet(_Points):
    """The built-in detector: a `PointNet`, and dense layers that look again and correct it.

    There is one more map, of what hides the chamber.
    """

    def __init__(self, stem: int = 32, fine: int = 48, coarse: int = 80) -> None:
        down = nn.Sequential(
            Conv(1, stem, 8, 4), Conv(stem, stem, 3), Conv(stem, fine, 4, 2), _DenseResidual(fine)
        )
        context = nn.Sequential(
            Conv(fine, coarse, 4, 2), _DenseResidual(coarse), Conv(coarse, fine, 3)
        )
        refine = nn.Sequential(_DenseResidual(fine), Conv(fine, 2 * fine))
        super().__init__(down, context, refine, 2 * fine + BASE_CHANNELS, COVERED.stop)
        self.base = PointNet(16, BASE_CHANNELS, 80, 2)
        del self.base.maps
        self.join = Conv(2 * BASE_CHANNELS, fine, activation=nn.Identity)
        self.likeness = Likeness(2 * fine + BASE_CHANNELS, COVERED.stop)

    @property
    def output_layers(self) -> list[nn.Module]:
        return [self.maps, *self.likeness.children()]

    def forward(self, images: Tensor) -> Tensor:
        levels = (images - 128) / GREY_UNIT
        early = self.base.down(levels)
        late = self.base.features(early)
        fine = self.down(levels) + self.join(torch.cat([early, late], dim=1))
        features = torch.cat([self.features(fine), late], dim=1)
        maps = self.maps(features)
        return maps + self.likeness(features, maps[:, SCORES])


class PointTeacher(_Points):
    """The same maps from dense convolutions: for a `PointNet` to imitate, and too slow to ship."""

    def __init__(self, width: int = 128) -> None:
        stem, coarse = width // 2, 2 * width
        down = nn.Sequential(
            Conv(1, stem, 8, 4), Conv(stem, stem, 3), Conv(stem, width, 4, 2), _DenseResidual(width)
        )
        context = nn.Sequential(
            Conv(width, coarse, 4, 2),
            _DenseResidual(coarse),
            Overview(coarse),
            _DenseResidual(coarse),
            Conv(coarse, width),
        )
        refine = nn.Sequential(_DenseResidual(width), _DenseResidual(width))
        super().__init__(down, context, refine, width)
