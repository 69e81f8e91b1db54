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
"""Scenes are this much larger than a crop, so that a head meets the grid at every phase."""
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


def vary_contrast(images: Tensor) -> Tensor:
    """Another gain, tone curve and noise level for each image, and at times its negative."""
    gain, bend, offset, noise, flip = torch.rand(5, len(images), 1, 1, 1, device=images.device)
    levels = (images - BACKGROUND) / BACKGROUND
    levels = levels + 0.6 * (bend - 0.5) * levels.square()
    levels = levels * (0.9 * gain - 0.5).exp() * torch.where(flip < 0.2, -1, 1)
    levels = levels + 0.2 * (offset - 0.5) + 0.08 * noise**4 * torch.randn_like(levels)
    return (BACKGROUND + BACKGROUND * levels).round().clamp(0, 255)


class Pool:
    def __init__(self, scenes: Scenes, device: torch.device) -> None:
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
        wanted = float(max(self._received, size))
        while True:
            self.receive(wanted)
            wanted += size / reuse
            yield self.draw(size)

    def draw(self, size: int) -> Batch:
        rows = torch.randint(len(self), (size,), device=self.device)
        images, boxes, classes, exact = (column[rows] for column in self.stored)
        side = images.shape[1] - SLACK_PX
        for axis, start in enumerate(torch.randint(SLACK_PX + 1, (2,)).tolist()):
            images, place = images.narrow(2 - axis, start, side), boxes[..., axis] - start
            mirror = torch.rand(size, 1, device=self.device) < 0.5
            images = torch.where(mirror[..., None], images.flip(2 - axis), images)
            boxes[..., axis] = torch.where(mirror, side - place, place)
            classes = torch.where((place > 0) & (place < side), classes, -1)
        return Batch(vary_contrast(images[:, None].float()), boxes, classes.long(), exact)
