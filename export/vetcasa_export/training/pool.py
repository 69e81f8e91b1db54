"""Scenes held on the training device, renewed as they are used, and varied each time."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from vetcasa.imaging import BACKGROUND
from vetcasa.pipeline.workers import usable_cores
from vetcasa_export.training.scenes import Scenes

SLACK_PX = 16
"""Scenes are at least this much larger than a crop, so that heads meet the grid at every phase."""
POOL_PIXELS = {"cpu": 2**28, "cuda": 2**31}
DELIVERY = 16


class Batch(NamedTuple):
    images: Tensor
    """[images, 1, side, side], from 0 to 255."""
    boxes: Tensor
    """[images, labels, 4]: centre and size in pixels."""
    classes: Tensor
    """[images, labels]; -1 where there is no label."""
    exact: Tensor
    """[images]: whether the labels are the simulator's."""
    covered: Tensor
    """[images, side, side]: where something hides the chamber."""


def vary_contrast(images: Tensor) -> Tensor:
    """Another gain, tone curve and noise level for each image, and at times its negative."""
    gain, bend, offset, noise, flip = torch.rand(5, len(images), 1, 1, 1, device=images.device)
    levels = (images - BACKGROUND) / BACKGROUND
    levels = levels + 0.6 * (bend - 0.5) * levels.square()
    levels = levels * (0.9 * gain - 0.5).exp() * torch.where(flip < 0.2, -1, 1)
    levels = levels + 0.2 * (offset - 0.5) + 0.08 * noise**4 * torch.randn_like(levels)
    return (BACKGROUND + BACKGROUND * levels).round().clamp(0, 255)


def labels_first(boxes: Tensor, classes: Tensor, gpu_rows: int) -> tuple[Tensor, Tensor]:
    """Move the labels ahead of the padding, and drop what padding the device allows.

    A GPU's recorded step needs fixed shapes.
    """
    rows = max(int((classes >= 0).sum(1).max()), 1) if classes.is_cpu else gpu_rows
    order = (classes < 0).byte().argsort(dim=1, stable=True)[:, :rows]
    return boxes.take_along_dim(order[..., None], 1), classes.gather(1, order)


class Pool:
    def __init__(self, scenes: Scenes, crop_px: int, device: torch.device) -> None:
        self._crop_px = crop_px
        cores = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        # Before the workers are forked: they would wait for ever on threads that they lack.
        cv2.setNumThreads(1)
        loader = DataLoader(
            scenes,
            DELIVERY,
            sampler=range(2**62),
            num_workers=max(cores - 1, 1),
        )
        self._deliveries = iter(loader)
        self.device, side = device, scenes.size_px
        capacity = POOL_PIXELS[device.type] // side**2 // DELIVERY * DELIVERY
        self.stored = Batch(
            torch.empty(capacity, side, side, dtype=torch.uint8, device=device),
            torch.empty(capacity, scenes.max_labels, 4, device=device),
            torch.empty(capacity, scenes.max_labels, dtype=torch.int8, device=device),
            torch.empty(capacity, dtype=torch.bool, device=device),
            torch.empty(capacity, side, side, dtype=torch.bool, device=device),
        )
        self._received = 0

    def __len__(self) -> int:
        return min(self._received, len(self.stored.images))

    def receive(self, scenes: float) -> None:
        """Take in scenes until that many have arrived in all. New ones replace the oldest."""
        while self._received < scenes:
            start = self._received % len(self.stored.images)
            for column, values in zip(self.stored, next(self._deliveries), strict=True):
                column[start : start + DELIVERY].copy_(values, non_blocking=True)
            self._received += DELIVERY

    def batches(self, size: int, reuse: float) -> Iterator[Batch]:
        """Each rendered pixel is shown `reuse` times, on average."""
        wanted = float(max(self._received, size))
        while True:
            self.receive(wanted)
            wanted += size / reuse * (self._crop_px / self.stored.images.shape[1]) ** 2
            yield self.draw(size)

    def draw(self, size: int) -> Batch:
        """Crops from anywhere in the stored scenes, mirrored at random."""
        stored, side = self.stored, self._crop_px
        rows = torch.randint(len(self), (size,), device=self.device)
        corners = torch.randint(stored.images.shape[1] - side + 1, (size, 2), device=self.device)
        images, covered = (
            planes.unfold(1, side, 1).unfold(2, side, 1)[rows, corners[:, 1], corners[:, 0]]
            for planes in (stored.images, stored.covered)
        )
        boxes, classes = stored.boxes[rows], stored.classes[rows]
        for axis in range(2):
            place = boxes[..., axis] - corners[:, axis, None]
            if torch.rand(()) < 0.5:
                images, covered, place = images.flip(2 - axis), covered.flip(2 - axis), side - place
            boxes[..., axis] = place
            classes = torch.where((place > 0) & (place < side), classes, -1)
        boxes, classes = labels_first(boxes, classes, classes.shape[1])
        images = vary_contrast(images[:, None].float())
        return Batch(images, boxes, classes.long(), stored.exact[rows], covered)
