"""Whether a changed network still finds the same cells, and holds dead ones as steady."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass
from vetcasa.inference import Backend, Bundle, HeadLengths
from vetcasa.profiles import load_species
from vetcasa.simulation import simulate_field
from vetcasa_export.scoring import Score, find_sperm, match, score
from vetcasa_export.training.scenes import Picture, Scenes

SCENE_PX = 256
STILLS = 120
LABELLED_PICTURES = 100
CLIP_FRAMES = 6
CLIPS = (("bull", "positive-phase"), ("boar", "negative-phase"), ("human", "negative-phase"))
LEAST_HITS = 200
JITTER_RISE, JITTER_FLOOR_PX = 1.1, 0.01
# Training draws its seeds from below 2**31, so it has seen neither set.
CHECK_SEED, CALIBRATION_SEED = 2**31 + 1, 2**31 + 2


@dataclass(frozen=True)
class Accuracy:
    scores: dict[str, Score]
    """By set of pictures: simulated, and labelled if there are any."""
    jitter_px: float
    """The median scatter of a dead cell's position from frame to frame, about its true path."""

    @property
    def is_comparable(self) -> bool:
        return sum(score.hits for score in self.scores.values()) >= LEAST_HITS


def breach(
    changed: Accuracy, original: Accuracy, *, f1_loss: float, count_change: float
) -> str | None:
    """The first limit that the change breaks, if any."""
    if not original.is_comparable:
        return "the original finds too few cells for a comparison"
    for name, before in original.scores.items():
        after = changed.scores[name]
        if before.f1 - after.f1 > f1_loss:
            return f"{name} F1 falls by {before.f1 - after.f1:.4f}"
        if abs(after.found - before.found) > max(count_change * before.found, 1):
            return f"{name} count moves by {after.found / max(before.found, 1) - 1:+.1%}"
    if changed.jitter_px > JITTER_RISE * original.jitter_px + JITTER_FLOOR_PX:
        return f"jitter rises from {original.jitter_px:.3f} to {changed.jitter_px:.3f} px"
    return None


class Gate:
    """Fixed pictures, run through the analyzer's own detection at the bundle's thresholds."""

    def __init__(self, heads: HeadLengths, labelled: Sequence[Picture] = ()) -> None:
        self._sets = {"simulated": scenes(heads, STILLS, CHECK_SEED)}
        if labelled:
            self._sets["labelled"] = list(labelled[:: -(-len(labelled) // LABELLED_PICTURES)])
        self._clips = [list(_dead_cells(*clip, heads.target)) for clip in CLIPS]

    def measure(self, bundle: Bundle, backend: Backend) -> Accuracy:
        """Measure one network by itself: a detector, or a follower."""
        scores = {name: score(bundle, backend, pictures) for name, pictures in self._sets.items()}
        scatter = np.concatenate([_scatter_px(bundle, backend, clip) for clip in self._clips])
        return Accuracy(scores, float(np.median(scatter)) if len(scatter) else 0.0)


def scenes(
    heads: HeadLengths, count: int, seed: int, labelled: Sequence[Picture] = ()
) -> list[Picture]:
    """Draw scenes like those of training. With labelled pictures, half are cut from them."""
    drawn = islice(Scenes(SCENE_PX, heads, labelled, 0.5, seed, "local"), count)
    return [
        Picture(image, boxes[classes >= 0], classes[classes >= 0], heads.target)
        for image, boxes, classes, *_ in drawn
    ]


def _dead_cells(
    species: str, contrast: str, head_length_px: float
) -> Iterator[tuple[Picture, NDArray[np.integer]]]:
    """The frames of a field of dead cells, each with the identity of every label."""
    field = simulate_field(
        species,
        cells=60,
        motile_fraction=0,
        duration_s=CLIP_FRAMES / 50,
        fps=50,
        um_per_px=load_species(species).head_length_um / head_length_px,
        size_px=(2 * SCENE_PX, SCENE_PX),
        contrast=contrast,
        seed=CHECK_SEED,
    )
    truth = field.tracks().points
    for frame in field.frames():
        points = truth[truth["frame"] == frame.index]
        xywh = np.column_stack([points[name] for name in "xywh"])
        classes = np.full(len(points), CellClass.SPERM)
        yield Picture(frame.pixels, xywh, classes, head_length_px), points["track"]


def _scatter_px(
    bundle: Bundle, backend: Backend, clip: Sequence[tuple[Picture, NDArray[np.integer]]]
) -> NDArray[np.float64]:
    """For each cell found in every frame, the standard deviation of its position's error."""
    errors = defaultdict(list)
    for picture, identities in clip:
        found = find_sperm(bundle, backend, picture)
        for row, label in zip(*match(found, picture.xywh), strict=True):
            errors[identities[label]].append(found[row] - picture.xywh[label, :2])
    whole = [path for path in errors.values() if len(path) == len(clip)]
    return np.array([np.sqrt(np.var(path, axis=0, ddof=1).sum()) for path in whole])
