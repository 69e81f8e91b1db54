"""The convolution blocks that every network is made from."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Activation = Callable[[], nn.Module]


class Conv(nn.Sequential):
    """Convolution, batch normalisation, activation. The output is the input's size over stride."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        activation: Activation = nn.ReLU,
    ) -> None:
        padding = (kernel - stride + 1) // 2
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False),
            nn.BatchNorm2d(outputs),
            activation(),
        )


class DWConv(nn.Sequential):
    """A depthwise convolution, then a pointwise one."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 3,
        stride: int = 1,
        *,
        activation: Activation = nn.ReLU,
    ) -> None:
        super().__init__(
            Conv(inputs, inputs, kernel, stride, groups=inputs, activation=activation),
            Conv(inputs, outputs, activation=activation),
        )


class GSConv(nn.Module):
    """Half the outputs from a dense convolution, half from a depthwise one over that half.

    The published block ends in a channel shuffle. Only a dense convolution may follow this one:
    it learns any order of its inputs, so the shuffle would cost a copy and change nothing.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        activation: Activation = nn.ReLU,
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.dense = Conv(inputs, half, kernel, stride, activation=activation)
        self.depthwise = Conv(half, half, 5, groups=half, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        x = self.dense(x)
        return torch.cat([x, self.depthwise(x)], dim=1)


class Residual(nn.Module):
    """A DWConv added to its input. ONNX Runtime folds the sum into the convolution."""

    def __init__(self, channels: int, kernel: int = 3) -> None:
        super().__init__()
        self.depthwise = Conv(channels, channels, kernel, groups=channels)
        self.pointwise = Conv(channels, channels, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.pointwise(self.depthwise(x)))
