"""The crop classifier that gives a second opinion on the detector's candidates."""

from torch import Tensor, nn

from vetcasa_export.architectures.blocks import Conv


class JudgeNet(nn.Module):
    """From a 48-pixel crop, the logit that a sperm head lies at its centre."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.features = nn.Sequential(
            Conv(1, width, 6, 2),
            Conv(width, width, 3),
            Conv(width, 2 * width, 4, 2),
            Conv(2 * width, 2 * width, 3),
            Conv(2 * width, 2 * width, 3),
            Conv(2 * width, 4 * width, 4, 2),
            Conv(4 * width, 4 * width, 3),
            Conv(4 * width, 4 * width, 4, 2),
            # Not pooled: whether a head is at the centre or beside it is the question.
            Conv(4 * width, 8 * width, 3, 3),
        )
        self.logit = nn.Conv2d(8 * width, 1, 1)

    @property
    def output_layers(self) -> list[nn.Module]:
        return [self.logit]

    def forward(self, crops: Tensor) -> Tensor:
        return self.logit(self.features((crops - 128) / 32)).flatten(1)
