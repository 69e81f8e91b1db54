"""Teaching the verifier on the candidates that its own detector doubts."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from vetcasa.core.records import CellClass
from vetcasa.detection import verifier
from vetcasa.detection.detector import FAINTEST_SCORE
from vetcasa.detection.points import find_heads
from vetcasa.imaging import BACKGROUND, Grey
from vetcasa_export.training.distilling import lessons
from vetcasa_export.training.pool import Batch
from vetcasa_export.training.recipe import Schedule
from vetcasa_native.detection.pairing import pair_nearest

REACH_PX, DRAWN_REACH_PX = 4.5, 8
"""From a head's centre, and from the centre of a box that someone drew."""
FIRST_CLAIM = 0.3
"""Candidates that score this much are paired with the labels before the others."""
PER_SCENE = 12
"""The most candidates that one scene adds to a batch."""
KEPT_SCENES = 4000
STEPS_PER_DELIVERY = 2


class Doubts(NamedTuple):
    """The doubtful candidates of one scene."""

    image: Grey
    heads: verifier.Heads
    facts: Grey
    is_sperm: NDArray[np.bool_]


class Questions(NamedTuple):
    images: Tensor
    """The verifier's crops."""
    is_sperm: Tensor


def find_doubts(
    image: Grey, heads: verifier.Heads, boxes: NDArray, classes: NDArray, exact: bool
) -> Doubts:
    """Pair the detector's candidates with a scene's labels, and keep the doubtful ones."""
    labels = boxes[(classes == CellClass.SPERM) | (classes == CellClass.CLUSTER) & exact]
    is_sperm = np.zeros(len(heads), bool)
    for claims in (heads[:, 2] >= FIRST_CLAIM, heads[:, 2] < FIRST_CLAIM):
        partners = pair_nearest(heads[claims], labels, REACH_PX if exact else DRAWN_REACH_PX)
        is_sperm[claims], labels = partners >= 0, np.delete(labels, partners[partners >= 0], 0)
    rows = verifier.doubtful(heads)
    return Doubts(image, heads[rows], verifier.describe(image, heads)[rows], is_sperm[rows])


def ask(scenes: Sequence[Doubts], size: int, rng: np.random.Generator) -> Questions:
    """Draw a batch of candidates, each scene's at another angle, scale and gain."""
    crops, answers = list[Grey](), list[bool]()
    while len(answers) < size:
        scene = scenes[int(rng.integers(len(scenes)))]
        rows = rng.permutation(len(scene.heads))[:PER_SCENE]
        pattern = verifier.PATTERN.conj() if rng.random() < 0.5 else verifier.PATTERN
        turn = np.complex64(np.exp(rng.uniform(-0.05, 0.05) + 1j * rng.uniform(0, 2 * np.pi)))
        heads = scene.heads[rows] + rng.normal(0, 0.15, (len(rows), 3)).astype(np.float32)
        samples = verifier.sample(scene.image, heads, pattern * turn)
        crops.append(verifier.as_crops(samples, scene.facts[rows]))
        answers += scene.is_sperm[rows].tolist()
    images = torch.from_numpy(np.concatenate(crops)[:size]).float()
    gains = torch.from_numpy(np.exp(rng.normal(0, 0.06, (size, 1)).astype(np.float32)))
    images.view(size, -1)[:, : -verifier.FACTS].sub_(BACKGROUND).mul_(gains).add_(BACKGROUND)
    return Questions(images, torch.tensor(answers[:size]).float())


def questions(
    detector: nn.Module, batches: Iterator[Batch], schedule: Schedule, device: torch.device
) -> Iterator[Questions]:
    """Yield batches of candidates. The latest scenes are asked about again and again."""
    rng, kept = np.random.default_rng(torch.initial_seed()), deque[Doubts](maxlen=KEPT_SCENES)
    shown = deque[Batch]()

    def noted() -> Iterator[Batch]:
        for batch in batches:
            shown.append(Batch(*(column.cpu() for column in batch)))
            yield batch

    for lesson in lessons(detector, noted(), device):
        batch = shown.pop()
        for maps, image, *labels in zip(lesson.maps.cpu(), *batch[:4], strict=True):
            heads = find_heads(maps.contiguous().numpy(), FAINTEST_SCORE)
            if not len(verifier.doubtful(heads)):  # as with a detector that has yet to learn
                heads = np.r_[heads, [[*rng.uniform(0, len(image[0]), 2), 0.1]]].astype(np.float32)
            kept.append(find_doubts(image[0].byte().numpy(), heads, *(x.numpy() for x in labels)))
        if len(kept) >= min(schedule.steps // 2, KEPT_SCENES // 2):
            for _ in range(STEPS_PER_DELIVERY):
                yield Questions(*(column.to(device) for column in ask(kept, schedule.batch, rng)))


def example_crops(image: Grey) -> Grey:
    """Return typical inputs, about places all over a picture, for a bundle's reference."""
    heads = np.random.default_rng(0).uniform(0, (*image.shape[::-1], 1), (16, 3)).astype(np.float32)
    return verifier.as_crops(verifier.sample(image, heads), verifier.describe(image, heads))


def verdict_loss(logits: Tensor, asked: Questions) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits[:, 0], asked.is_sperm)
