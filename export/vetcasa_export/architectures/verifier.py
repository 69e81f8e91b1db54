"""The network that verifies a candidate. `vetcasa.detection.verifier` lays out its input."""

import torch
from torch import Tensor, nn

from vetcasa.detection.verifier import FACTS, POINTS, TURNS
from vetcasa_export.architectures.points import GREY_UNIT

GLANCES = 3


class _AcrossTurns(nn.Module):
    """Lets each turn of the pattern hear from its two neighbours and from the opposite one."""

    def __init__(self, channels: int, told: int) -> None:
        super().__init__()
        self.tell, self.hear = nn.Linear(channels, told), nn.Linear(3 * told, channels)
        self.own = nn.Linear(channels, channels, bias=False)
        nn.init.eye_(self.own.weight)
        others = (torch.arange(TURNS)[:, None] + torch.tensor([-1, 1, TURNS // 2])) % TURNS
        self.others: Tensor
        self.register_buffer("others", others.flatten(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        told = self.tell(x).relu().view(-1, TURNS, self.tell.out_features)
        heard = told.index_select(1, self.others).view(-1, self.hear.in_features)
        return (self.hear(heard) + self.own(x)).relu()


class VerifierNet(nn.Module):
    """Gives the log odds of a sperm. All turns share their weights, so no angle is special."""

    def __init__(self, channels: int = 128, told: int = 32, width: int = 160) -> None:
        super().__init__()
        self.field = nn.Sequential(nn.Linear(FACTS, 96), nn.ReLU())
        self.seen, self.expected = nn.Linear(POINTS, channels), nn.Linear(96, channels, bias=False)
        self.turns = nn.Sequential(_AcrossTurns(channels, told), _AcrossTurns(channels, told))
        self.attention = nn.Linear(channels, GLANCES)
        self.joined = nn.Sequential(nn.Linear(GLANCES * channels + 96, width), nn.ReLU())
        self.again = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.correction = nn.Linear(width, 1)

    @property
    def output_layers(self) -> list[nn.Module]:
        return [self.attention, self.correction]

    def forward(self, crops: Tensor) -> Tensor:
        levels, channels = (crops.flatten(1) - 128) / GREY_UNIT, self.seen.out_features
        samples, facts = levels[:, :-FACTS].reshape(-1, POINTS), levels[:, -FACTS:]
        field = self.field(facts)
        x = self.seen(samples).view(-1, TURNS, channels) + self.expected(field)[:, None]
        x = self.turns(x.relu().view(-1, channels))
        weights = self.attention(x).view(-1, TURNS, GLANCES).transpose(1, 2).softmax(2)
        glances = weights @ x.view(-1, TURNS, channels)
        x = self.joined(torch.cat([glances.flatten(1), field], 1))
        return facts[:, :1] + self.correction((x + self.again(x)).relu())
