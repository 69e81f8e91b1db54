"""Fitting a classifier to labelled and simulated crops, with or without a teacher."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from vetcasa.core.errors import InputError
from vetcasa.inference import Images
from vetcasa.morphology.classifier import CROP_SPAN_HEADS, network_input
from vetcasa_export.architectures import build_network
from vetcasa_export.classifying.recipe import ClassifierRecipe
from vetcasa_export.classifying.sets import Labelled
from vetcasa_export.classifying.varying import varied, varied_views
from vetcasa_export.training.loop import fit
from vetcasa_export.training.recipe import Schedule

TEACHER_SHARE = 0.8


class Teacher(NamedTuple):
    network: nn.Module
    side_px: int


class Lesson(NamedTuple):
    images: Tensor
    targets: Tensor
    """[images, classes]"""
    large: Tensor
    """The same images at the teacher's size."""


def new_classifier(recipe: ClassifierRecipe, pretrained: Path | None = None) -> nn.Module:
    """`pretrained` is a safetensors file of a ResNet that learnt from RGB pictures."""
    sizes = {"classes": len(recipe.classes), "channels": recipe.input.channels}
    network = build_network(recipe.architecture.name, **recipe.architecture.options | sizes)
    if pretrained is None:
        return network
    try:
        weights = safetensors.torch.load_file(pretrained)
        first = weights["conv1.weight"].flip(1)
        weights["conv1.weight"] = first if sizes["channels"] == 3 else first.sum(1, keepdim=True)
        body = {name: value for name, value in weights.items() if not name.startswith("fc.")}
        network.get_submodule("features").load_state_dict(body)
    except (OSError, KeyError, RuntimeError, safetensors.SafetensorError) as error:
        remedy = "give the safetensors file of the ResNet that --network names"
        raise InputError(pretrained, "does not hold this network's weights", remedy) from error
    return network


def _whole(sets: Sequence[Labelled], recipe: ClassifierRecipe, side_px: int) -> Images:
    """The crops with their margin, which turning and shifting bring into view."""
    scope = recipe.scope.model_copy(update={"span_heads": CROP_SPAN_HEADS})
    whole_px = round(side_px * CROP_SPAN_HEADS / recipe.scope.span_heads)
    spec = recipe.input.model_copy(update={"crop_px": whole_px})
    return np.concatenate([network_input(each.crops, each.species, scope, spec) for each in sets])


def lessons(
    sources: Sequence[tuple[Sequence[Labelled], float]],
    recipe: ClassifierRecipe,
    batch: int,
    large_px: int,
    device: torch.device,
) -> Iterator[Lesson]:
    """Each source fills its share of a batch. Rare classes are shown more often than they occur."""
    sets = [each for source, _ in sources for each in source]
    crops = torch.from_numpy(_whole(sets, recipe, large_px)).to(device)
    labels, odds = [], []
    for source, share in sources:
        own = np.array([recipe.classes.index(name) for each in source for name in each.labels])
        weights = np.bincount(own)[own] ** -recipe.balance
        labels.append(own)
        odds.append(share * weights / weights.sum())
    all_labels = torch.from_numpy(np.concatenate(labels)).to(device)
    limits = torch.from_numpy(np.concatenate(odds).cumsum()).to(device)
    while True:
        rows = torch.searchsorted(limits, limits[-1] * torch.rand(batch, device=device))
        if recipe.scope.assay == "forms":
            views = varied_views(crops[rows])
            yield Lesson(views, functional.one_hot(all_labels[rows], len(recipe.classes)), views)
            continue
        large, targets = varied(
            crops[rows],
            all_labels[rows],
            recipe.classes,
            recipe.variation,
            recipe.scope.span_heads,
            large_px,
        )
        yield Lesson(
            functional.interpolate(large, recipe.input.crop_px, mode="area"), targets, large
        )


def learn(
    network: nn.Module,
    recipe: ClassifierRecipe,
    schedule: Schedule,
    labelled: Sequence[Labelled],
    simulated: Sequence[Labelled],
    teacher: Teacher | None = None,
    **options: Any,
) -> None:
    """Train in place, on the network's device. `options` are those of `fit`."""
    device = next(network.parameters()).device
    share = recipe.simulated_share if labelled else 1
    sources = [(sets, part) for sets, part in ((labelled, 1 - share), (simulated, share)) if sets]
    if teacher:
        teacher.network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def loss(logits: Tensor, lesson: Lesson) -> Tensor:
        targets = lesson.targets * (1 - recipe.smoothing) + recipe.smoothing / len(recipe.classes)
        if teacher:
            halved = torch.autocast(device.type, enabled=device.type == "cuda", cache_enabled=False)
            with torch.no_grad(), halved:
                opinions = teacher.network(lesson.large.to(memory_format=torch.channels_last))
            targets = targets.lerp(opinions.float().softmax(1), TEACHER_SHARE)
        return -(targets * logits.log_softmax(1)).sum(1).mean()

    large_px = teacher.side_px if teacher else recipe.input.crop_px
    assert large_px
    fit(
        network,
        loss,
        lessons(sources, recipe, schedule.batch, large_px, device),
        schedule,
        **options,
    )
