"""Teaching a point detector the maps of a larger one.

A label says yes or no where the picture cannot tell. The teacher gives the odds, so the pupil's
gradients carry less noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vetcasa.detection.points import CLUMPED, COVERED, OFFSETS, PINHEADS, SCORES, SIZES
from vetcasa_export.torch_backend import fused
from vetcasa_export.training.loop import has_bfloat16
from vetcasa_export.training.pool import Batch


class Lesson(NamedTuple):
    images: Tensor
    maps: Tensor
    """The teacher's."""


def lessons(
    teacher: nn.Module, batches: Iterator[Batch], device: torch.device, binning: int = 1
) -> Iterator[Lesson]:
    """Yield each batch with the teacher's maps. `binning` is that of the pupil's input."""
    teacher = fused(teacher).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for batch in batches:
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, has_bfloat16(device)):
            maps = teacher(batch.images).float()
        yield Lesson(functional.avg_pool2d(batch.images, binning).round(), maps)


def imitation_loss(maps: Tensor, lesson: Lesson) -> Tensor:
    """The terms and weights of `point_loss`, with the teacher's maps for labels."""
    taught = lesson.maps
    heads, pinheads = taught[:, SCORES].sigmoid(), taught[:, PINHEADS].sigmoid()
    cross_entropy = functional.binary_cross_entropy_with_logits
    loss = cross_entropy(maps[:, SCORES], heads, reduction="sum")
    voice = heads + maps[:, SCORES].detach().sigmoid() * (20 * heads).clamp(max=1)
    miss = functional.smooth_l1_loss(
        maps[:, OFFSETS], taught[:, OFFSETS], reduction="none", beta=0.05
    )
    loss = loss + 0.75 * (miss * voice.repeat(1, 2, 1, 1)).sum()
    size_miss = (maps[:, SIZES] - taught[:, SIZES]).abs()
    loss = loss + 0.3 * (size_miss * (heads.sum(1, keepdim=True) + pinheads)).sum()
    density, clumped = maps[:, CLUMPED].clamp(max=4), taught[:, CLUMPED].clamp(max=4).exp()
    others = (density.exp() - clumped * density).sum()
    loss = loss + 0.5 * (others + cross_entropy(maps[:, PINHEADS], pinheads, reduction="sum"))
    if min(maps.shape[1], taught.shape[1]) >= COVERED.stop:
        covered = taught[:, COVERED].sigmoid()
        loss = loss + 0.5 * cross_entropy(maps[:, COVERED], covered, reduction="sum")
    return 100 * loss / heads.numel()
