import pytest
import torch
from torch import nn

from tests.export.networks import frames_for, lively
from vetcasa.core.errors import InputError
from vetcasa_export.architectures.blocks import Conv
from vetcasa_export.pruning import count_macs, prune

IMAGES = torch.tensor(frames_for("points")).float()


def squared_output(network):
    return network(IMAGES).square().mean()


class Chain(nn.Sequential):
    @property
    def output_layers(self):
        return [self[-1]]


def test_multiply_adds_are_counted_per_output():
    network = Chain(Conv(1, 8, 3, 2), Conv(8, 8, 5, groups=8), nn.Conv2d(8, 2, 1))
    assert count_macs(network, (20, 40)) == 10 * 20 * (8 * 9 + 8 * 25 + 2 * 8)


@pytest.mark.parametrize("keep", [0.6, 0.3])
@pytest.mark.parametrize("losses", [[], [squared_output]])
def test_the_budget_is_met_with_fast_widths(keep, losses):
    network = lively("points", stem=32, fine=64, coarse=96)
    before = {name: value.clone() for name, value in network.state_dict().items()}
    pruned = prune(network, keep_macs=keep, losses=losses)
    assert 0.7 * keep < count_macs(pruned, 256) / count_macs(network, 256) <= keep
    assert pruned(IMAGES).shape == network(IMAGES).shape
    for layer in pruned.modules():
        if isinstance(layer, nn.Conv2d):
            assert layer.out_channels % (16 if layer.out_channels > 32 else 8) == 0
    assert all(torch.equal(value, before[name]) for name, value in network.state_dict().items())


def test_the_loss_finds_the_channels_that_do_nothing():
    """They have the largest weights, so ranking by weight would keep them."""
    torch.manual_seed(0)
    network = Chain(Conv(1, 32, 3), Conv(32, 32, 3), nn.Conv2d(32, 4, 1)).eval()
    with torch.no_grad():
        network[1][1].bias[::2] = -1e5
        network[1][0].weight[::2] *= 10
    pruned = prune(network, keep_macs=0.6, losses=[squared_output])
    assert (pruned[0][0].out_channels, pruned[1][0].out_channels) == (32, 16)
    torch.testing.assert_close(pruned(IMAGES), network(IMAGES), atol=1e-4, rtol=1e-4)


def test_a_layer_that_feeds_a_shuffle_stays_whole():
    class Shuffle(nn.Module):
        def forward(self, x):
            return x.unflatten(1, (2, -1)).transpose(1, 2).flatten(1, 2)

    torch.manual_seed(0)
    network = Chain(Conv(1, 32, 3), Shuffle(), Conv(32, 32, 3), nn.Conv2d(32, 4, 1))
    pruned = prune(network, keep_macs=0.6)
    assert (pruned[0][0].out_channels, pruned[2][0].out_channels) == (32, 16)


def test_an_unreachable_budget_is_refused():
    with pytest.raises(InputError, match=r"cannot be pruned below \d+%"):
        prune(lively("points"), keep_macs=0.01)


def test_the_built_in_detectors_architecture_prunes():
    network = lively("census")
    pruned = prune(network, keep_macs=0.55, losses=[squared_output])
    assert count_macs(pruned, 256) <= 0.55 * count_macs(network, 256)
    assert pruned(IMAGES).shape == network(IMAGES).shape
