"""What the judge learns from: the detector's own candidates, right and wrong."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vetcasa.core.records import CellClass
from vetcasa.detection.judge import CROP_PX
from vetcasa.detection.points import find_heads
from vetcasa_export.training.pool import Batch, Pool, vary_contrast

CANDIDATE_SCORE = 0.08
SCENES_PER_CALL = 64
REAL_WEIGHT = 4
"""Labelled pictures hold few cells, but their debris is the only real debris."""


class Crops(NamedTuple):
    images: Tensor
    is_sperm: Tensor


def judge_loss(logits: Tensor, batch: Crops) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits[:, 0], batch.is_sperm)


def _match(found: Tensor, scenes: Batch) -> Tensor:
    """Whether each candidate and a head's label are each other's nearest, and near enough."""
    distance = torch.cdist(found, scenes.boxes[..., :2])
    is_head = (scenes.classes == CellClass.SPERM) | (scenes.classes == CellClass.CLUSTER)
    near = is_head[:, None] & (distance < 0.5 * scenes.boxes[..., 2:].amax(-1)[:, None])
    return (near & (distance <= distance.amin(1, keepdim=True))).any(2)


@torch.no_grad()
def _candidates(detector: nn.Module, pool: Pool, scenes: int) -> Tensor:
    """Rows of scene, x, y, score, and whether it is a sperm."""
    rows = []
    for start in range(0, scenes, SCENES_PER_CALL):
        part = Batch(
            *(column[start : min(start + SCENES_PER_CALL, scenes)] for column in pool.stored)
        )
        maps = detector(vary_contrast(part.images[:, None].float())).contiguous().cpu().numpy()
        heads = [torch.from_numpy(find_heads(each, CANDIDATE_SCORE)) for each in maps]
        found = nn.utils.rnn.pad_sequence([*heads, torch.zeros(1, 3)], True, -1e4)[:-1].to(
            pool.device
        )
        scene = torch.arange(start, start + len(found), device=pool.device)[:, None]
        columns = scene.expand(found.shape[:2]), *found.unbind(-1), _match(found[..., :2], part)
        rows.append(torch.stack([column.float() for column in columns], -1)[found[..., 2] > 0])
    return torch.cat(rows)


def candidate_batches(detector: nn.Module, pool: Pool, size: int, steps: int) -> Iterator[Crops]:
    """Crops at the candidates in the pool, the doubtful ones more often.

    An untrained detector may have no candidates, so each scene also gives one place at random.
    """
    scenes = min(len(pool), int(np.ceil(size * steps / 400)) + SCENES_PER_CALL)
    side = pool.stored.images.shape[1]
    blind = torch.zeros(scenes, 5, device=pool.device)
    blind[:, 0], blind[:, 1:3] = torch.arange(scenes), side * torch.rand(scenes, 2)
    stored = Batch(*(column[:scenes] for column in pool.stored))
    blind[:, 4] = _match(blind[:, None, 1:3], stored)[:, 0]
    table = torch.cat([_candidates(detector.eval(), pool, scenes), blind])
    weights = 0.2 + 4 * table[:, 3] * (1 - table[:, 3])
    weights *= torch.where(pool.stored.exact[table[:, 0].long()], 1, REAL_WEIGHT)
    thresholds = weights.double().cumsum(0)
    while True:
        draws = thresholds[-1] * torch.rand(size, dtype=torch.float64, device=pool.device)
        scene, x, y, _, is_sperm = table[torch.searchsorted(thresholds, draws)].unbind(1)
        yield Crops(vary_contrast(_cut(pool.stored.images, scene.long(), x, y)), is_sperm)


def _cut(images: Tensor, scene: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """As `vetcasa.imaging.crops`, on the device, mirrored and transposed at random."""
    corner = torch.stack([x, y]) - CROP_PX / 2
    steps = torch.arange(CROP_PX + 1, device=images.device)
    columns, rows = (corner.floor().long()[..., None] + steps).clamp(0, images.shape[1] - 1)
    crops = images[scene[:, None, None], rows[:, :, None], columns[:, None]].float()
    across, down = (corner % 1)[..., None, None]
    crops = crops[:, :, :-1].lerp(crops[:, :, 1:], across)
    crops = crops[:, :-1].lerp(crops[:, 1:], down)
    coins = torch.rand(3, len(crops), 1, 1, device=images.device)
    crops = torch.where(coins[0] < 0.5, crops.flip(1), crops)
    crops = torch.where(coins[1] < 0.5, crops.flip(2), crops)
    return torch.where(coins[2] < 0.25, crops.mT, crops)[:, None]
