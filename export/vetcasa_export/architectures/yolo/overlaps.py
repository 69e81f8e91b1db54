"""How far a predicted box is from its label. A box is x, y, width, height on the last axis."""

import math

import torch
from torch import Tensor

TINY = 1e-7
INNER_RATIO = 1.15
NWD_SCALE_PX = 12.8
"""The paper leaves this to the data set. It should be near the objects' size."""


def corners(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2


def area(size: Tensor) -> Tensor:
    return size[..., 0] * size[..., 1]


def iou(a: Tensor, b: Tensor, ratio: float = 1) -> Tensor:
    """Intersection over union, after both boxes are grown by `ratio` about their centres."""
    size_a, size_b = ratio * a[..., 2:], ratio * b[..., 2:]
    reach = (size_a + size_b) / 2 - (a[..., :2] - b[..., :2]).abs()
    shared = area(torch.minimum(reach, torch.minimum(size_a, size_b)).clamp(min=0))
    return shared / (area(size_a) + area(size_b) - shared + TINY)


def _hull(a: Tensor, b: Tensor) -> Tensor:
    """The size of the smallest box that holds both."""
    (low_a, high_a), (low_b, high_b) = corners(a), corners(b)
    return torch.maximum(high_a, high_b) - torch.minimum(low_a, low_b) + TINY


def _centre_penalty(a: Tensor, b: Tensor, hull: Tensor) -> Tensor:
    return (a[..., :2] - b[..., :2]).square().sum(-1) / hull.square().sum(-1)


def ciou_loss(a: Tensor, b: Tensor) -> Tensor:
    miss = 1 - iou(a, b)
    turn = torch.atan2(a[..., 2], a[..., 3] + TINY) - torch.atan2(b[..., 2], b[..., 3] + TINY)
    shape = (2 / math.pi * turn).square()
    weight = (shape / (miss + shape + TINY)).detach()
    return miss + _centre_penalty(a, b, _hull(a, b)) + weight * shape


def eiou_loss(a: Tensor, b: Tensor) -> Tensor:
    hull = _hull(a, b)
    sides = ((a[..., 2:] - b[..., 2:]) / hull).square().sum(-1)
    return 1 - iou(a, b) + _centre_penalty(a, b, hull) + sides


def inner_mpdiou_loss(a: Tensor, b: Tensor, image_diagonal_px: float) -> Tensor:
    (low_a, high_a), (low_b, high_b) = corners(a), corners(b)
    apart = ((low_a - low_b).square() + (high_a - high_b).square()).sum(-1)
    return 1 - iou(a, b, INNER_RATIO) + apart / image_diagonal_px**2


def nwd_loss(a: Tensor, b: Tensor) -> Tensor:
    """One minus the normalised Wasserstein distance between the boxes as Gaussians."""
    squares = (a - b).square()
    distance_px = (squares[..., :2].sum(-1) + squares[..., 2:].sum(-1) / 4 + TINY).sqrt()
    return 1 - torch.exp(-distance_px / NWD_SCALE_PX)
