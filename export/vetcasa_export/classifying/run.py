"""A classifier's training run: from a recipe and any labelled crops to a bundle."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from vetcasa.core.errors import InputError
from vetcasa.inference import Bundle, Manifest, load_bundle
from vetcasa.inference.bundle import BUILT_IN_FOLDER
from vetcasa.inference.manifest import Validation
from vetcasa.morphology.classifier import BUILT_IN, CropClassifier, TrainingSet, network_input
from vetcasa_export.bundling import check_destination, publish, read_network, write_bundle
from vetcasa_export.classifying.learning import Teacher, learn, new_classifier
from vetcasa_export.classifying.recipe import ClassifierRecipe, load_classifier_recipe
from vetcasa_export.classifying.sets import Labelled, load_set, read_description
from vetcasa_export.classifying.simulated import simulate_crops
from vetcasa_export.classifying.validation import judge, verdicts
from vetcasa_export.training.checkpoint import Checkpoint, checkpoint_path
from vetcasa_export.training.loop import Report, choose_device, rank

REFERENCE_CROPS = 4


@dataclass(frozen=True)
class Course:
    """What a run learns from. Without `data`, it is the simulator alone."""

    data: Path | None = None
    species: str | None = None
    um_per_px: float | None = None
    hold_back: float = 0.2
    start: Bundle | None = None
    pretrained: Path | None = None
    teacher: Bundle | None = None
    steps: int | None = None
    seed: int = 0


def classifier_bundle(name_or_path: str) -> Bundle:
    return load_bundle(BUILT_IN_FOLDER / name_or_path if name_or_path in BUILT_IN else name_or_path)


def train_classifier(
    recipe: ClassifierRecipe, course: Course, out: Path, report: Report = lambda line: None
) -> str:
    """Write the bundle, and say how it did on what was held back."""
    check_destination(out)
    described = read_description(course.data) if course.data else None
    start = course.start or (_built_in_start(recipe, course) if described else None)
    learnt = {name for each in (start, course.teacher) if each for name in learnt_samples(each)}
    taught = held = None
    if course.data:
        labelled = load_set(course.data, course.species, course.um_per_px)
        taught, held = labelled.split(course.hold_back, learnt)
        recipe = _fitted(recipe, course.data, taught, described)
        report(f"learning from {len(taught):,} labelled crops; {len(held):,} are held back")
    elif recipe.simulator is None:
        raise InputError(recipe.name, "the simulator cannot draw its classes", "give --data")

    device = choose_device()
    torch.manual_seed(course.seed + rank())
    budget = recipe.cpu if device.type == "cpu" else recipe.gpu
    share = (course.steps or budget.steps) / budget.steps
    # A lab's views hold no debris and few rare forms, which the model would forget.
    is_simulated = not described or described.assay == "forms"
    fields = max(round(budget.fields * min(share, 1)), 4) * is_simulated
    schedule, teacher = budget.scaled(share), _teacher(course.teacher, recipe)
    network = _continued(start, recipe) if start else new_classifier(recipe, course.pretrained)
    record = {
        "recipe": recipe.name,
        "seed": course.seed,
        "device": device.type,
        **schedule.model_dump() | {"fields": fields},
        "labelled_crops": len(taught) if taught else 0,
        "learnt_samples": sorted(learnt | set(taught.samples if taught and described else ())),
        "from": start and start.fingerprint,
        "teacher": course.teacher and course.teacher.fingerprint,
        "pretrained": course.pretrained and course.pretrained.name,
    }
    digest = hashlib.sha256(f"{recipe!r}{record}{taught and taught.labels.tolist()}".encode())
    checkpoint = Checkpoint(checkpoint_path(out, "classifier"), digest.hexdigest())
    simulated = simulate_crops(recipe, fields, course.seed)
    sets = [taught] if taught else []
    options = {"checkpoint": checkpoint, "report": report}
    learn(network.to(device), recipe, schedule, sets, simulated, teacher, **options)
    if rank():
        return ""
    bundle = write_classifier(network, recipe, record, out)
    checkpoint.path.unlink(missing_ok=True)
    if not held:
        return "Nothing was held back, so the model is not scored, and only proposes."
    given = verdicts(CropClassifier(bundle), held)
    text = f"Held back: {np.mean(given == held.labels):.3f} of {len(held):,} crops are right.\n"
    if not described:
        return f"{text}Only a lab's confirmed set can validate a model, so this one proposes."
    outcome = judge(given, held, recipe.classes[0], described)
    files = {name: bundle.read(name) for name in bundle.manifest.checksums}
    publish(with_validation(bundle.manifest, outcome.validation), files, out)
    return text + outcome.text


def learnt_samples(bundle: Bundle) -> list[str]:
    return list(bundle.manifest.training.get("learnt_samples", ()))


def with_validation(manifest: Manifest, validation: Validation | None) -> Manifest:
    scope = manifest.scope and manifest.scope.model_copy(update={"validation": validation})
    return manifest.model_copy(update={"scope": scope})


def write_classifier(
    network: nn.Module, recipe: ClassifierRecipe, record: dict[str, Any], out: Path
) -> Bundle:
    sizes = {"classes": len(recipe.classes), "channels": recipe.input.channels}
    manifest = Manifest(
        name=recipe.name,
        task="classify",
        decoder="logits",
        input=recipe.input,
        classes=recipe.classes,
        scope=recipe.scope,
        architecture=recipe.architecture.model_copy(
            update={"options": recipe.architecture.options | sizes}
        ),
        training=record,
    )
    # Always simulated: a bundle travels, and a lab's crops must not travel with it.
    drawn = simulate_crops(
        load_classifier_recipe("forms" if recipe.scope.assay == "forms" else "heads"), 1
    )[0]
    crops = network_input(drawn.crops[:REFERENCE_CROPS], drawn.species, recipe.scope, recipe.input)
    return write_bundle(network, manifest, out, crops)


def _fitted(
    recipe: ClassifierRecipe, folder: Path, taught: Labelled, described: TrainingSet | None
) -> ClassifierRecipe:
    """The recipe with the set's classes, if the set is one that it can learn from."""
    key, found, (finest, coarsest) = recipe.classes[0], set(taught.labels), recipe.scope.um_per_px
    if described and described.assay != recipe.scope.assay:
        raise InputError(folder, f"is a set for {described.assay}", "name that assay's recipe")
    if described and not finest <= described.um_per_px <= coarsest:
        cause = (
            f"is at {described.um_per_px:g} µm/px, and the recipe for {finest:g} to {coarsest:g}"
        )
        raise InputError(folder, cause, "name the recipe for its magnification")
    if key not in found or len(found) < 2:
        cause = f"needs crops of class {key} and of another, outside the held-back samples"
        raise InputError(folder, cause, "confirm more samples, or check the folders' names")
    if recipe.scope.assay == "forms":
        if not described or found - set(recipe.classes):
            cause = "is not a set of views, in folders named for their forms"
            raise InputError(folder, cause, "use the screen's confirmed crops")
        return recipe
    known = [name for name in recipe.classes if name in found or not described]
    return recipe.model_copy(update={"classes": (*known, *sorted(found - set(known)))})


def _built_in_start(recipe: ClassifierRecipe, course: Course) -> Bundle | None:
    """A lab has few crops, so its model begins as the built-in one, where that fits."""
    if recipe.name not in BUILT_IN or course.pretrained:
        return None
    bundle = classifier_bundle(recipe.name)
    return bundle if _same_network(bundle, recipe) else None


def _same_network(bundle: Bundle, recipe: ClassifierRecipe) -> bool:
    built, wanted = bundle.manifest.architecture, recipe.architecture
    same = built.name == wanted.name and wanted.options.items() <= built.options.items()
    return same and bundle.manifest.input.channels == recipe.input.channels


def _continued(start: Bundle, recipe: ClassifierRecipe) -> nn.Module:
    """`start`'s features, and what it knew of the classes that are still there."""
    if not _same_network(start, recipe):
        raise InputError(start.path, f"is not the network of {recipe.name}", "name its own recipe")
    network, old = new_classifier(recipe), read_network(start).state_dict()
    weights = old | {name: network.state_dict()[name] for name in ("logits.weight", "logits.bias")}
    for row, label in enumerate(recipe.classes):
        if label in start.manifest.classes:
            for name in ("logits.weight", "logits.bias"):
                weights[name][row] = old[name][start.manifest.classes.index(label)]
    network.load_state_dict(weights)
    return network


def _teacher(bundle: Bundle | None, recipe: ClassifierRecipe) -> Teacher | None:
    if bundle is None:
        return None
    manifest = bundle.manifest
    scope = with_validation(manifest, None).scope
    sees = (scope, manifest.classes, manifest.input.channels)
    if sees != (recipe.scope, recipe.classes, recipe.input.channels) or not manifest.input.crop_px:
        remedy = "train the teacher from the same recipe and data"
        raise InputError(bundle.path, "has other classes or another scope", remedy)
    return Teacher(read_network(bundle), manifest.input.crop_px)
