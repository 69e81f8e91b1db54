"""Teaching the appearance model to know a cell again, from the identities of tracks."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vetcasa.core.records import Frame
from vetcasa.core.tracks import Points, Tracks
from vetcasa.imaging import Grey
from vetcasa.inference import Architecture, Bundle, InputSpec, Manifest
from vetcasa.profiles import load_species, species_names
from vetcasa.simulation import simulate_field
from vetcasa.simulation.optics import CONTRASTS
from vetcasa.tracking.appearance import CROP_PX, cut_crops
from vetcasa_export.architectures import build_network
from vetcasa_export.bundling import check_destination, write_bundle
from vetcasa_export.training.loop import Report, choose_device, fit
from vetcasa_export.training.recipe import Schedule

CLIPS_PER_BATCH, PAIRS_PER_CLIP = 8, 16
LONGEST_GAP = 10
"""In points of a track. Appearance is needed to bridge a crossing or a few missed frames."""
JITTER_UM = 0.3
TEMPERATURE = 0.1
REAL_SHARE = 0.3


class Sightings(NamedTuple):
    """One clip's crops, track by track and in time order."""

    crops: Grey
    tracks: np.ndarray


class Pairs(NamedTuple):
    images: Tensor
    """The first sighting of each pair, and then the second of each."""
    tracks: Tensor
    """[clips, pairs]"""


def sightings(frames: Iterable[Frame], tracks: Tracks, um_per_px: float) -> Sightings:
    points: Points = tracks.points
    points = points[points["measured"]]
    centres = np.column_stack([points["x"], points["y"]])
    centres += np.random.default_rng(0).normal(0, JITTER_UM / um_per_px, centres.shape)
    crops = np.zeros((len(points), 1, CROP_PX, CROP_PX), np.uint8)
    seen = np.zeros(len(points), bool)
    for frame in frames:
        rows = slice(*np.searchsorted(points["frame"], [frame.index, frame.index + 1]))
        crops[rows], seen[rows] = cut_crops(frame.pixels, centres[rows], um_per_px), True
    order = np.flatnonzero(seen)[np.argsort(points["track"][seen], kind="stable")]
    return Sightings(crops[order], points["track"][order])


def simulated_sightings(seed: int) -> Sightings:
    rng = np.random.default_rng(seed)
    species = str(rng.choice([name for name in species_names() if name != "generic"]))
    um_per_px = load_species(species).head_length_um / rng.uniform(6, 16)
    fps = rng.uniform(25, 60)
    field = simulate_field(
        species,
        cells=rng.uniform(20, 60),
        motile_fraction=rng.uniform(0.4, 1),
        duration_s=LONGEST_GAP / fps,
        fps=fps,
        um_per_px=um_per_px,
        size_px=(256, 256),
        speed_um_s=rng.uniform(30, 130),
        contrast=str(rng.choice(CONTRASTS)),
        seed=seed,
    )
    return sightings(field.frames(), field.tracks(), um_per_px)


def pairs(
    simulated: Sequence[Sightings], real: Sequence[Sightings], device: torch.device
) -> Iterator[Pairs]:
    """Rivals come from the same clip, or the network would learn to tell microscopes apart."""
    rng = np.random.default_rng(0)
    while True:
        images, tracks = [], []
        for _ in range(CLIPS_PER_BATCH):
            clips = real if real and rng.random() < REAL_SHARE else simulated
            clip = clips[int(rng.integers(len(clips)))]
            first = rng.integers(len(clip.tracks), size=PAIRS_PER_CLIP)
            start, end = np.searchsorted(clip.tracks, clip.tracks[first] + [[0], [1]])
            low, high = np.maximum(first - LONGEST_GAP, start), np.minimum(first + LONGEST_GAP, end)
            both = clip.crops[np.stack([first, rng.integers(low, high)])]
            both = np.rot90(both, int(rng.integers(4)), (3, 4))
            images.append(255 - both if rng.random() < 0.3 else both)
            tracks.append(clip.tracks[first])
        crops = torch.from_numpy(np.stack(images, axis=1)).flatten(0, 2)
        yield Pairs(crops.to(device).float(), torch.from_numpy(np.stack(tracks)).to(device))


def pair_loss(vectors: Tensor, batch: Pairs) -> Tensor:
    """Each sighting must pick its partner from among the other tracks of its clip (InfoNCE)."""
    first, second = vectors.unflatten(0, (2, *batch.tracks.shape))
    partners = torch.eye(batch.tracks.shape[1], device=vectors.device, dtype=torch.bool)
    twins = (batch.tracks[:, :, None] == batch.tracks[:, None]) & ~partners
    logits = (first @ second.mT / TEMPERATURE).masked_fill(twins, -1e4)
    picks = functional.log_softmax(logits, 1) + functional.log_softmax(logits, 2)
    return -picks.diagonal(0, 1, 2).mean() / 2


def train_appearance(
    simulated: Sequence[Sightings],
    real: Sequence[Sightings],
    out: Path,
    *,
    steps: int,
    width: float = 0.125,
    credits: str = "",
    report: Report = lambda line: None,
) -> Bundle:
    """`credits` names the source of the real clips in the manifest."""
    check_destination(out)
    torch.manual_seed(0)
    device = choose_device()
    architecture = Architecture(name="osnet", options={"width": width})
    network = build_network(architecture.name, **architecture.options).to(device)
    schedule = Schedule(steps=steps, batch=CLIPS_PER_BATCH * PAIRS_PER_CLIP, learning_rate=0.01)
    fit(network, pair_loss, pairs(simulated, real, device), schedule, report=report)
    data = {"simulated_clips": len(simulated), "real_clips": len(real), "credits": credits}
    manifest = Manifest(
        name="appearance",
        task="embed",
        decoder="embedding",
        input=InputSpec(multiple_px=1, crop_px=CROP_PX),
        architecture=architecture,
        training=data | schedule.model_dump(),
    )
    return write_bundle(network, manifest, out, simulated[0].crops[::LONGEST_GAP][:16])
