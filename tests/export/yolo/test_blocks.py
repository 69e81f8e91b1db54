"""Each block against its published definition, written out the slow way."""

import numpy as np
import pytest
import torch
from scipy import ndimage, special
from torch.nn import functional

from vetcasa_export.architectures.yolo import attention, dyhead, stages


def randomised(block):
    torch.manual_seed(0)
    for parameter in block.requires_grad_(False).parameters():
        parameter.normal_(0, 0.5)
    return block.eval()


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def standardised(maps):
    return (maps - maps.mean((1, 2), keepdims=True)) / np.sqrt(
        maps.var((1, 2), keepdims=True) + 1e-5
    )


def column(parameter):
    return parameter.numpy().reshape(-1, 1, 1)


def test_spd_conv_is_space_to_depth_and_then_a_3x3_convolution():
    conv, x = stages.spd_conv(3, 5)[0], noise(2, 3, 8, 12)
    phases = [(0, 0), (1, 0), (0, 1), (1, 1)]
    deep = torch.cat([x[..., i::2, j::2] for i, j in phases], dim=1)
    kernel = torch.cat([conv.weight[..., i::2, j::2] for i, j in phases], dim=1)
    torch.testing.assert_close(conv(x), functional.conv2d(deep, kernel, padding=1))


def test_pyramid_pooling_takes_maxima_over_5_9_and_13_cells():
    block, x = randomised(stages.PyramidPooling(4)), noise(1, 4, 15, 17)
    entered = block.enter(x)
    parts = [functional.max_pool2d(entered, k, 1, k // 2) for k in (1, 5, 9, 13)]
    torch.testing.assert_close(block(x), block.merge(torch.cat(parts, dim=1)))


def test_shuffle_attention():
    block, x = randomised(attention.ShuffleAttention(12, groups=3)), noise(2, 12, 5, 6)
    norm, gated = block.spatial_norm, []
    for group in np.split(x[1].numpy(), 3):
        first, second = group[:2], group[2:]
        means = first.mean((1, 2), keepdims=True)
        gate = column(block.channel_gain) * means + column(block.channel_bias)
        gated += list(first * special.expit(gate))
        gate = column(norm.weight) * standardised(second) + column(norm.bias)
        gated += list(second * special.expit(gate))
    shuffled = [gated[i] for i in (0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11)]
    np.testing.assert_allclose(block(x)[1], shuffled, atol=1e-5)


def test_msca_weighs_its_input_by_the_sum_of_its_strips():
    block = attention.MultiScaleConvAttention(1).requires_grad_(False)
    for name, parameter in block.named_parameters():
        parameter.fill_(name.endswith("weight"))
    x = noise(1, 1, 30, 30)
    local = ndimage.correlate(x[0, 0].numpy(), np.ones((5, 5)), mode="constant")
    wide = sum(ndimage.correlate(local, np.ones((k, k)), mode="constant") for k in (1, 7, 11, 21))
    np.testing.assert_allclose(block(x)[0, 0], wide * x[0, 0].numpy(), atol=2e-3)


def test_ema():
    block, x = randomised(attention.EfficientMultiScaleAttention(6, groups=2)), noise(2, 6, 4, 5)
    expected = []
    for group in np.split(x[1].numpy(), 2):
        joined = np.concatenate([group.mean(2), group.mean(1)], axis=1)
        mixed = block.axial.weight[..., 0, 0].numpy() @ joined + block.axial.bias.numpy()[:, None]
        gates = special.expit(mixed)
        first = standardised(group * gates[:, :4, None] * gates[:, None, 4:])
        first = (first * column(block.norm.weight) + column(block.norm.bias)).reshape(3, -1)
        second = block.local(torch.tensor(group)).numpy().reshape(3, -1)
        weights = special.softmax(first.mean(1)) @ second + special.softmax(second.mean(1)) @ first
        expected += list(group * special.expit(weights).reshape(4, 5))
    np.testing.assert_allclose(block(x)[1], expected, atol=1e-5)


def test_iema_has_an_inner_and_an_outer_shortcut():
    block, x = randomised(attention.inverted_ema(8)), noise(1, 8, 4, 5)
    norm, ema, (depthwise,), pointwise = block
    attended = ema(norm(x))
    torch.testing.assert_close(block(x), x + pointwise(attended + depthwise(attended)))


def test_self_attention_is_scaled_dot_product_attention():
    block, x = randomised(attention.SelfAttention(128)), noise(2, 128, 3, 4) / 10
    value = block.value(x)
    heads = [y.reshape(2, 2, -1, 12).mT for y in (block.query(x), block.key(x), value)]
    attended = functional.scaled_dot_product_attention(*heads).mT.reshape(x.shape)
    expected = block.mix(attended + block.position(value))
    torch.testing.assert_close(block(x), expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("stride", [1, 2])
def test_deformable_convolution_samples_each_tap_where_it_is_sent(stride):
    block, x = randomised(dyhead.DeformableConv(2, stride)), noise(1, 2, 4 * stride, 6 * stride)
    offsets, weights = 2 * noise(1, 18, 4, 6), noise(1, 9, 4, 6).sigmoid()
    kernel = block.mix.weight.reshape(2, 2, 3, 3)
    rows, columns = stride * np.indices((4, 6))
    expected = np.zeros((2, 4, 6))
    for channel, i, j in np.ndindex(2, 3, 3):
        tap = 3 * i + j
        at = rows + i - 1 + offsets[0, 9 + tap].numpy(), columns + j - 1 + offsets[0, tap].numpy()
        sample = ndimage.map_coordinates(x[0, channel], at, order=1, mode="grid-constant")
        expected += column(kernel[:, channel, i, j]) * sample * weights[0, tap].numpy()
    np.testing.assert_allclose(block(x, offsets, weights)[0], expected, atol=1e-5)
    plain = block(x, 0 * offsets, torch.ones_like(weights))
    torch.testing.assert_close(plain, functional.conv2d(x, kernel, None, stride, 1))


def test_dynamic_relu_is_the_larger_of_two_lines():
    block = dyhead.DynamicReLU(4).requires_grad_(False)
    block.lines[-1].weight.zero_()
    wanted = torch.tensor([0.5, 0.2, -0.5, 0.4]).repeat_interleave(4)
    block.lines[-1].bias.copy_(((wanted + 1) / 2).logit())
    x = torch.tensor([-2.0, 0, 2]).expand(1, 4, 1, 3)
    np.testing.assert_allclose(block(x)[0, 0, 0], [1.2, 0.2, 3.1], atol=1e-6)


def test_a_dyhead_level_sees_its_neighbours_and_no_other_level():
    block = randomised(dyhead.DyHeadBlock(8))
    block.importance.weight.zero_()
    levels = [noise(1, 8, side, side).requires_grad_() for side in (16, 8, 4, 2)]
    seen = []
    for output in block(levels):
        gradients = torch.autograd.grad(output.sum(), levels, allow_unused=True)
        seen.append([level for level, g in enumerate(gradients) if g is not None and g.any()])
    assert seen == [[0, 1], [0, 1, 2], [1, 2, 3], [2, 3]]
