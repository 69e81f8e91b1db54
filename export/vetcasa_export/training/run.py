"""A training run: from a recipe and any labelled pictures to a bundle."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vetcasa import simulation
from vetcasa.core.errors import InputError
from vetcasa.detection.verifier import SIDE_PX
from vetcasa.imaging import rescale
from vetcasa.inference import Architecture, Bundle, Images, InputSpec, Manifest
from vetcasa.inference.bundle import INNER_ROLES, checksum
from vetcasa_export.architectures import build_network
from vetcasa_export.bundling import check_destination, read_network, write_bundle
from vetcasa_export.training.boxes import box_objective, mosaics
from vetcasa_export.training.checkpoint import Checkpoint, checkpoint_path
from vetcasa_export.training.distilling import Lesson, imitation_loss, lessons
from vetcasa_export.training.loop import Objective, Report, choose_device, fit, rank
from vetcasa_export.training.pictures import hash_pictures
from vetcasa_export.training.point_loss import point_loss
from vetcasa_export.training.pool import SLACK_PX, Batch, Pool
from vetcasa_export.training.recipe import MANIFEST_KEYS, Recipe
from vetcasa_export.training.scenes import Picture, Scenes
from vetcasa_export.training.verifying import example_crops, questions, verdict_loss

FOLLOWER_CANDIDATE = 0.04
"""So low that a head which only the detector is sure of still has a position."""
LOCAL_SCENE_PX = 256
"""A smaller scene has too few tiles to get the local contrast that a frame would."""
REFERENCE_PX = 128
REFERENCE_SEED = 2**31


class Run:
    """The data and the budget of one run, on the best device at hand."""

    def __init__(
        self,
        recipe: Recipe,
        pictures: Sequence[Picture] = (),
        steps: int | None = None,
        seed: int = 0,
        teacher: Bundle | None = None,
    ) -> None:
        if teacher and {recipe.decoder, teacher.manifest.decoder} != {"points"}:
            cause = "only a point detector can teach another"
            raise InputError(teacher.path, cause, "leave out --teacher")
        if teacher and teacher.manifest.input.contrast != recipe.input.contrast:
            cause = f"takes {teacher.manifest.input.contrast} contrast, and the recipe does not"
            raise InputError(teacher.path, cause, "give both the same input.contrast")
        self._teacher = read_network(teacher) if teacher else None
        self.recipe, self.device = recipe, choose_device()
        self.budget = recipe.budget(self.device.type).with_steps(steps)
        torch.manual_seed(seed + rank())
        least_px = LOCAL_SCENE_PX if recipe.input.contrast == "local" else 0
        side_px = max(self.budget.crop_px + SLACK_PX, least_px)
        if "sperm" not in recipe.classes and not pictures:
            raise InputError(recipe.name, "the simulator cannot draw its classes", "give --data")
        real_share = recipe.real_share if "sperm" in recipe.classes else 1
        heads, contrast = recipe.head_length_px, recipe.input.contrast
        scenes = Scenes(side_px, heads, pictures, real_share, seed + rank(), contrast)
        scenes.avoid_clusters = recipe.decoder == "points"
        self.pool = Pool(scenes, self.budget.crop_px, self.device)
        self.record: dict[str, Any] = {
            "recipe": recipe.name,
            "seed": seed,
            **({"boxes": recipe.boxes.model_dump()} if recipe.decoder == "boxes" else {}),
            **({"teacher": teacher.manifest.training} if teacher else {}),
            "device": self.device.type,
            "labelled_pictures": len(pictures),
            "data_sha256": hash_pictures(pictures),
            "simulator_sha256": _hash_simulator(),
            **self.budget.model_dump(exclude_none=True),
        }
        self._digest = hashlib.sha256(f"{recipe!r}{self.record}".encode())

    def objective(self, detector: nn.Module) -> Objective:
        if self.recipe.decoder == "boxes":
            return box_objective(detector, self.recipe.classes, self.recipe.boxes)
        return imitation_loss if self._teacher else point_loss

    def batches(self) -> Iterator[Batch] | Iterator[Lesson]:
        batches = self.pool.batches(self.budget.detector.batch, self.budget.reuse)
        if self._teacher:
            return lessons(self._teacher, batches, self.device)
        return mosaics(batches, self.recipe.boxes.mosaic)

    def losses(self, batches: int) -> Iterator[Callable[[nn.Module], Tensor]]:
        """For each of that many batches, a network's loss on it: what pruning ranks by."""

        def loss_on(batch: Any) -> Callable[[nn.Module], Tensor]:
            return lambda network: self.objective(network)(network(batch.images), batch)

        return map(loss_on, islice(self.batches(), batches))

    def checkpoint(self, path: Path, network: nn.Module) -> Checkpoint:
        """For this run, starting from the network's present weights."""
        for weights in network.parameters():
            self._digest.update(weights.detach().cpu().numpy().tobytes())
        return Checkpoint(path, self._digest.hexdigest())

    def fit_detector(self, detector: nn.Module, **options: Any) -> None:
        detector.to(self.device)
        fit(detector, self.objective(detector), self.batches(), self.budget.detector, **options)

    def fit_inner(self, role: str, network: nn.Module, detector: nn.Module, **options: Any) -> None:
        """Teach the follower the detector's maps, or the verifier what the detector doubts."""
        if not (schedule := getattr(self.budget, role)):
            return
        network.to(self.device)
        if role == "follower":
            batches = self.pool.batches(schedule.batch, self.budget.reuse)
            taught = lessons(detector, batches, self.device, self.recipe.follower_input.binning)
            fit(network, imitation_loss, taught, schedule, **options)
        else:
            batches = self.pool.batches(self.budget.detector.batch, self.budget.reuse)
            asked = questions(detector, batches, schedule, self.device)
            fit(network, verdict_loss, asked, schedule, **options)


def _hash_simulator() -> str:
    sources = sorted(Path(simulation.__file__).parent.glob("*.py"))
    return checksum(b"".join(source.read_bytes() for source in sources))


def train_bundle(
    run: Run, out: Path, *, start: Bundle | None = None, report: Report = lambda line: None
) -> Bundle | None:
    """Train new networks, or go on from `start`'s. Under torchrun only the first process writes."""
    check_destination(out)
    recipe = run.recipe
    detector = read_network(start) if start else _build(recipe.architecture)
    if start:
        inner = {role: read_network(part) for role, part in start.inner.items()}
    else:
        inner = {role: _build(plan) for role in INNER_ROLES if (plan := getattr(recipe, role))}
        for role in (role for role in inner if not getattr(run.budget, role)):
            cause = f"has a {role}, and no schedule for it on this device"
            raise InputError(recipe.name, cause, f"add one, or leave the {role} out")

    paths = {role: checkpoint_path(out, role) for role in ("detector", *inner)}
    checkpoints = {role: run.checkpoint(path, detector) for role, path in paths.items()}

    def options(role: str) -> dict[str, Any]:
        return {"checkpoint": checkpoints[role], "report": lambda line: report(f"{role}: {line}")}

    run.fit_detector(detector, **options("detector"))
    for role, network in inner.items():
        run.fit_inner(role, network, detector, **options(role))
    if rank():
        return None
    history = {"from": start.manifest.training, "from_model": start.fingerprint} if start else {}
    bundle = write_trained(recipe, detector, inner, run.record | history, out)
    for path in paths.values():
        path.unlink(missing_ok=True)
    return bundle


def _build(architecture: Architecture) -> nn.Module:
    return build_network(architecture.name, **architecture.options)


def write_trained(
    recipe: Recipe,
    detector: nn.Module,
    inner: Mapping[str, nn.Module],
    record: dict[str, Any],
    out: Path,
) -> Bundle:
    contrast = recipe.input.contrast
    scenes = Scenes(REFERENCE_PX, recipe.head_length_px, seed=REFERENCE_SEED, contrast=contrast)
    frames = np.stack([scene.image for scene in islice(scenes, 4)])[:, None]
    shared = {name: getattr(recipe, name) for name in MANIFEST_KEYS}
    strides = getattr(detector, "strides", ())
    manifest = Manifest(task="detect", strides=strides, training=record, **shared)
    with tempfile.TemporaryDirectory() as scratch:
        written = {}
        for role, network in inner.items():
            own, shown = _own_settings(role, recipe, frames)
            own |= {"name": f"{recipe.name}-{role}", "architecture": getattr(recipe, role)}
            described = manifest.model_copy(update=own | {"training": {}})
            written[role] = write_bundle(network, described, Path(scratch) / role, shown)
        return write_bundle(detector, manifest, out, frames, inner=written)


def _own_settings(role: str, recipe: Recipe, frames: Images) -> tuple[dict[str, Any], Images]:
    """Return where an inner bundle's manifest differs from its detector's, and its own frames."""
    if role == "verifier":
        own = {"task": "classify", "decoder": "log odds", "classes": ("sperm",), "thresholds": {}}
        return own | {"input": InputSpec(crop_px=SIDE_PX)}, example_crops(frames[0, 0])
    spec = recipe.follower_input
    thresholds = {name: recipe.thresholds[name] for name in ("sperm", "pinhead")}
    binned = np.stack([rescale(frame[0], 1 / spec.binning) for frame in frames])[:, None]
    return {"input": spec, "thresholds": thresholds | {"candidate": FOLLOWER_CANDIDATE}}, binned
