"""Augmentation, a batch at a time on the training device: pose, warp, stain, camera, mix-up."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from vetcasa.imaging import BACKGROUND
from vetcasa.morphology.classifier import CROP_SPAN_HEADS
from vetcasa_export.classifying.recipe import Variation

WARP_KNOTS = 8
HARD_WARP = 0.11
"""In head lengths."""


def _uniform(like: Tensor, *shape: int) -> Tensor:
    """From -1 to 1, for each image."""
    return 2 * torch.rand(len(like), *shape, device=like.device) - 1


def _chance(like: Tensor, share: float) -> Tensor:
    return torch.rand(len(like), device=like.device) < share


def posed(
    crops: Tensor, variation: Variation, warps: Tensor, span_heads: float, side_px: int
) -> Tensor:
    """The middle of each whole crop, mirrored, turned, moved, and warped by that many heads."""
    reach = torch.where(
        _chance(crops, variation.any_angle), math.pi, math.radians(variation.turn_degrees)
    )
    angle, unit = reach * _uniform(crops), 2 / CROP_SPAN_HEADS
    zoom = (variation.zoom * _uniform(crops, 1, 1)).exp() * span_heads / CROP_SPAN_HEADS
    cos, sin = angle.cos(), angle.sin()
    turn = torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2) * zoom
    turn = turn * torch.where(_uniform(crops, 1, 2) < 0, -1, 1)
    line = (torch.arange(side_px, device=crops.device) + 0.5) * (2 / side_px) - 1
    knots = torch.randn(len(crops), 2, WARP_KNOTS, WARP_KNOTS, device=crops.device)
    knots = knots * warps.view(-1, 1, 1, 1) + variation.shift * _uniform(crops, 2, 1, 1)
    grid = unit * functional.interpolate(knots, side_px, mode="bilinear")
    grid = grid + turn[..., 0, None, None] * line + turn[..., 1, None, None] * line[:, None]
    return functional.grid_sample(
        crops.float(), grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False
    )


def restained(images: Tensor, variation: Variation) -> Tensor:
    """Another strength and hue of stain, another focus, and another camera."""
    channels, strength = images.shape[1], variation.colour
    density = -(images / 255).clamp(min=0.02).log()
    ground = density.mean((2, 3), keepdim=True)
    mixing = torch.eye(channels, device=images.device) + 0.3 * strength * _uniform(
        images, channels, channels
    )
    mixing = mixing * (0.7 * strength * _uniform(images, 1, 1)).exp()
    density = (mixing @ (density - ground).flatten(2)).view_as(images)
    levels = (0.4 * strength * (_uniform(images, 1, 1, 1) - 0.3) - ground - density).exp()
    soft = functional.avg_pool2d(levels, 3, 1, 1, count_include_pad=False)
    levels = levels + (0.75 * _uniform(images, 1, 1, 1) + 0.15) * (soft - levels)
    levels = levels + 0.03 * _uniform(images, 1, 1, 1) ** 4 * torch.randn_like(levels)
    grey = _chance(images, variation.grey).view(-1, 1, 1, 1)
    levels = torch.where(grey, levels.mean(1, keepdim=True), levels)
    flipped = _chance(images, variation.negative).view(-1, 1, 1, 1)
    return 255 * torch.where(flipped, 1 - levels, levels).clamp(0, 1)


def mixed_up(images: Tensor, targets: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Blend some crops with their neighbour in the batch, and their labels alike."""
    weight = (
        0.5 * torch.rand(len(images), 1, device=images.device) * _chance(images, share)[:, None]
    )
    return (
        images.lerp(images.roll(1, 0), weight[..., None, None]),
        targets.lerp(targets.roll(1, 0), weight),
    )


def varied(
    crops: Tensor,
    labels: Tensor,
    classes: tuple[str, ...],
    variation: Variation,
    span_heads: float,
    side_px: int,
) -> tuple[Tensor, Tensor]:
    """Images for the network, and for each the share of it that is of each class."""
    warps = torch.full((len(crops),), variation.elastic, device=crops.device)
    if {"normal", "abnormal"} <= set(classes):
        hard = (labels == classes.index("normal")) & _chance(crops, variation.deformed)
        warps = warps.masked_fill(hard, HARD_WARP)
        labels = labels.masked_fill(hard, classes.index("abnormal"))
    images = restained(posed(crops, variation, warps, span_heads, side_px), variation)
    targets = torch.eye(len(classes), device=crops.device)[labels]
    return mixed_up(images, targets, variation.mix_up)


def varied_views(views: Tensor) -> Tensor:
    """Views of whole cells, mirrored, moved by a pixel, and in another contrast.

    They are not turned or warped: resampling would blur away a faint droplet.
    """
    levels = views.float() - BACKGROUND
    half = len(levels) // 2
    levels[:half] = levels[:half].flip(3)
    levels[::4] = levels[::4].roll(torch.randint(-1, 2, (2,)).tolist(), (2, 3))
    gain, bend = (0.3 * _uniform(levels, 2, 1, 1)).split(1, 1)
    levels *= gain.exp() + (levels.abs() / BACKGROUND - 0.6) * bend
    levels[::3] += 3 * _uniform(levels[::3], 1, 1, 1) ** 2 * torch.randn_like(levels[::3])
    return (levels + (BACKGROUND + 4 * _uniform(levels, 1, 1, 1))).clamp_(0, 255)
