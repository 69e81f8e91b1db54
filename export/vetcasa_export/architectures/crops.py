"""What the crop classifiers share, and the small one that is the default."""

import torch
from pydantic import PositiveInt, validate_call
from torch import Tensor, nn

from vetcasa_export.architectures.blocks import Conv

LEAST_CONTRAST = 0.03
"""As a share of the grey range. A faint smudge must not be stretched into a head."""


class Classifier(nn.Module):
    """From a crop to one logit a class: standardise, `features`, average, `logits`."""

    def __init__(self, features: nn.Module, width: int, classes: int) -> None:
        super().__init__()
        self.features, self.logits = features, nn.Conv2d(width, classes, 1)

    @property
    def output_layers(self) -> list[nn.Module]:
        return [self.logits]

    def standardise(self, crops: Tensor) -> Tensor:
        """Takes out the lamp's colour and brightness, and the strength of the stain."""
        levels = crops / 255
        levels = levels - levels.mean((2, 3), keepdim=True)
        return levels / (levels.abs().mean((1, 2, 3), keepdim=True) + LEAST_CONTRAST)

    def decide(self, features: Tensor) -> Tensor:
        return self.logits(features.mean((2, 3), keepdim=True)).flatten(1)

    def forward(self, crops: Tensor) -> Tensor:
        return self.decide(self.features(self.standardise(crops)))


class _Block(nn.Module):
    def __init__(self, width: int, kernel: int = 3) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            Conv(width, width, 3), Conv(width, width, kernel, activation=nn.Identity)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.branch(x))


class CropNet(Classifier):
    """Plain 3 x 3 convolutions, which a CPU runs faster than depthwise ones at this size."""

    @validate_call
    def __init__(self, classes: PositiveInt, channels: PositiveInt = 3, width: PositiveInt = 16):
        features = nn.Sequential(
            Conv(channels, width, 4, 2),
            Conv(width, 2 * width, 3, 2),
            _Block(2 * width),
            Conv(2 * width, 3 * width, 3, 2),
            _Block(3 * width),
            Conv(3 * width, 4 * width, 3, 2),
            Conv(4 * width, 8 * width),
        )
        super().__init__(features, 8 * width, classes)


class TailNet(Classifier):
    """For views of a cell from the head down. It keeps track of where each thing lies, since that
    is all that parts a proximal droplet from a distal one, and both from a speck."""

    @validate_call
    def __init__(self, classes: PositiveInt, channels: PositiveInt = 1, width: PositiveInt = 16):
        features = nn.Sequential(
            Conv(channels, width, 6, 2),
            Conv(width, 2 * width, 3, 2),
            Conv(2 * width, 2 * width),
            Conv(2 * width, 3 * width, 3, 2),
            _Block(3 * width, 1),
            Conv(3 * width, 4 * width, 3, 2),
            nn.Conv2d(4 * width, 6 * width, (3, 2)),
            nn.ReLU(),
        )
        super().__init__(features, 6 * width, classes)

    def standardise(self, crops: Tensor) -> Tensor:
        """Views come levelled. Their sides seldom hold any of the cell, and are left out."""
        return (crops[..., 8:-8] - 128) / 32
