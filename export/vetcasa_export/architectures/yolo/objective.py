"""The training loss of the box detectors.

A label competes only for the 3x3 cells around its centre in each plane, so the cost follows
the number of labels and not labels times cells. No step reads a value back from the device.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from vetcasa_export.architectures.yolo import overlaps
from vetcasa_export.architectures.yolo.heads import BINS, FIRST_BIN, AnchorHead, Head

Overlap = Literal["ciou", "eiou", "inner-mpdiou-nwd"]

ANCHOR_REACH = 4
"""An anchor can grow to four times its size, and learns labels within that ratio."""
ALIGNED_CELLS = 10
"""How many cells learn each label, at most, under task-aligned assignment."""


@dataclass(frozen=True)
class Neighbours:
    """The cells near each label, as [images, labels, planes, 9]."""

    cells: Tensor
    stride_px: Tensor
    labels: Tensor
    """The label's box as seen from the cell's centre, on one more axis."""
    valid: Tensor

    def pick(self, values: Tensor) -> Tensor:
        """These cells' rows of [images, cells, values]."""
        index = self.cells.flatten(1)[..., None].expand(-1, -1, values.shape[2])
        return values.gather(1, index).unflatten(1, self.cells.shape[1:])


def neighbours(
    boxes: Tensor, classes: Tensor, size_px: tuple[int, int], strides: Tensor
) -> Neighbours:
    stride = strides[:, None]
    rows, columns = size_px[0] // stride, size_px[1] // stride
    starts = (rows * columns).cumsum(0) - rows * columns
    around = torch.arange(9, device=boxes.device)
    x, y, width, height = boxes[:, :, None, None].unbind(-1)
    column, row = (x // stride).long() + around % 3 - 1, (y // stride).long() + around // 3 - 1
    valid = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
    valid = valid & (classes >= 0)[..., None, None]
    seen = x - (column + 0.5) * stride, y - (row + 0.5) * stride, width, height
    labels = torch.stack(torch.broadcast_tensors(*seen), dim=-1)
    labels = labels.masked_fill(~valid[..., None], 1)
    # Padding is spread over the cells, so that on a GPU its zeros do not queue for one address.
    idle = torch.arange(valid[0].numel(), device=boxes.device).view_as(valid[0])
    cells = torch.where(valid, starts + row * columns + column, idle % (rows * columns).sum())
    return Neighbours(cells, stride, labels, valid)


def best_claims(near: Neighbours, claims: Tensor, cells: int) -> Tensor:
    """Which positive claims are the highest on their cell: a cell can learn only one label."""
    flat, index = claims.flatten(1), near.cells.flatten(1)
    best = flat.new_zeros(len(flat), cells).scatter_reduce(1, index, flat, "amax")
    return (claims > 0) & (claims >= best.gather(1, index).view_as(claims))


def spread(like: Tensor, index: Tensor, values: Tensor) -> Tensor:
    """Zeros shaped as `like`, with `values` at each image's flat `index`."""
    flat = torch.zeros_like(like).flatten(1)
    return flat.scatter_reduce(1, index.flatten(1), values.flatten(1), "amax").view(like.shape)


def focal_loss(logits: Tensor, targets: Tensor, gamma: float) -> Tensor:
    """Binary cross-entropy, scaled down where the answer is already near. Gamma 0 is plain."""
    loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return loss * (targets - logits.sigmoid()).abs().pow(gamma) if gamma else loss


def distribution_loss(logits: Tensor, distances: Tensor) -> Tensor:
    """DFL: cross-entropy against the two bins on either side of each distance, in cells."""
    bins = torch.arange(FIRST_BIN, FIRST_BIN + BINS, device=logits.device)
    distances = distances.clamp(FIRST_BIN, FIRST_BIN + BINS - 1)
    shares = (1 - (distances[..., None] - bins).abs()).clamp(min=0)
    return -(shares * logits.log_softmax(-1)).sum(-1)


class BoxLoss:
    """Anchor matching for an `AnchorHead`, task-aligned assignment for the other."""

    def __init__(self, head: Head, *, overlap: Overlap = "ciou", focal_gamma: float = 0) -> None:
        self._overlap, self._gamma = overlap, focal_gamma
        self._strides = torch.tensor(head.strides)
        self._anchors_px = torch.tensor(head.anchors_px) if isinstance(head, AnchorHead) else None

    def __call__(
        self, outputs: Tensor, boxes: Tensor, classes: Tensor, size_px: tuple[int, int]
    ) -> Tensor:
        """`outputs` are a training mode's. `size_px` is rows and columns. Class -1 is padding."""
        self._strides = self._strides.to(outputs.device)
        near = neighbours(boxes, classes, size_px, self._strides)
        outputs = outputs.transpose(1, 2)
        classes = classes.clamp(min=0).long()[..., None, None].expand_as(near.cells)
        if self._anchors_px is None:
            return self._aligned(outputs, near, classes, math.hypot(*size_px))
        self._anchors_px = self._anchors_px.to(outputs.device)
        return self._anchored(outputs, near, classes, math.hypot(*size_px), self._anchors_px)

    def _box_loss(self, found: Tensor, labels: Tensor, diagonal_px: float) -> Tensor:
        if self._overlap == "inner-mpdiou-nwd":
            inner = overlaps.inner_mpdiou_loss(found, labels, diagonal_px)
            return (inner + overlaps.nwd_loss(found, labels)) / 2
        return (overlaps.eiou_loss if self._overlap == "eiou" else overlaps.ciou_loss)(
            found, labels
        )

    def _anchored(
        self, outputs: Tensor, near: Neighbours, classes: Tensor, diagonal_px: float, sizes: Tensor
    ) -> Tensor:
        picked = near.pick(outputs)
        found, class_logits, objectness = picked[..., :4], picked[..., 9:], outputs[..., 8]
        misfit = (near.labels[..., 2:].clamp(min=0.1) / sizes[:, None]).log().abs().amax(-1)
        misfit = misfit.masked_fill(~near.valid, torch.inf)
        # A label that no anchor fits still goes to the nearest, or it would count as background.
        fits = (misfit < math.log(ANCHOR_REACH)) | (misfit <= misfit.amin((2, 3), keepdim=True))
        away = near.labels[..., :2].abs().sum(-1) / near.stride_px
        reachable = near.valid & fits & (near.labels[..., :2].abs().amax(-1) < near.stride_px)
        chosen = best_claims(near, reachable / (1 + away), outputs.shape[1])

        quality = overlaps.iou(found.detach(), near.labels) * chosen
        scores = focal_loss(objectness, spread(objectness, near.cells, quality), self._gamma)
        kinds = torch.arange(class_logits.shape[-1], device=classes.device)
        named = focal_loss(class_logits, (classes[..., None] == kinds).float(), self._gamma)
        matched = 2 * self._box_loss(found, near.labels, diagonal_px) + named.sum(-1) / 2
        return (scores.sum() + (matched * chosen).sum()) / chosen.sum().clamp(min=1)

    def _aligned(
        self, outputs: Tensor, near: Neighbours, classes: Tensor, diagonal_px: float
    ) -> Tensor:
        picked, logits = near.pick(outputs), outputs[..., 4 + 4 * BINS :]
        found, offsets, halves = picked[..., :4], near.labels[..., :2], near.labels[..., 2:] / 2
        with torch.no_grad():
            # The cell that holds the centre always competes: a small box may hold no cell's centre.
            inside = (offsets.abs() <= torch.maximum(halves, near.stride_px[..., None] / 2)).all(-1)
            overlap = overlaps.iou(found, near.labels).clamp(min=0.01) * (inside & near.valid)
            score = picked.gather(-1, 4 + 4 * BINS + classes[..., None])[..., 0].sigmoid()
            fit = score.sqrt() * overlap**6
            cut = fit.flatten(2).topk(ALIGNED_CELLS).values[..., -1, None, None]
            chosen = best_claims(near, overlap * (fit >= cut), outputs.shape[1])
            fit, overlap = fit * chosen, overlap * chosen
            best_fit = fit.amax((2, 3), keepdim=True).clamp(min=1e-30)
            weight = fit / best_fit * overlap.amax((2, 3), keepdim=True)
            targets = spread(logits, near.cells * logits.shape[2] + classes, weight)

        matched = 7.5 * self._box_loss(found, near.labels, diagonal_px)
        if self._overlap != "inner-mpdiou-nwd":  # NWD takes the place of this term
            sides = torch.cat([halves - offsets, halves + offsets], -1) / near.stride_px[..., None]
            bins = picked[..., 4 : 4 + 4 * BINS].unflatten(-1, (4, BINS))
            matched = matched + 1.5 * distribution_loss(bins, sides).mean(-1)
        scores = focal_loss(logits, targets, self._gamma)
        return (scores.sum() / 2 + (matched * weight).sum()) / weight.sum().clamp(min=1)
