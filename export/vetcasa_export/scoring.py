"""How well a model finds the labelled sperm in some pictures."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from vetcasa.core.records import CellClass
from vetcasa.detection import Detector
from vetcasa.detection.mirrors import MIRRORS
from vetcasa.inference import Backend, Bundle
from vetcasa.pipeline.networks import open_networks
from vetcasa_export.evaluate.similarity import MATCH, nearness
from vetcasa_export.training.scenes import Picture


@dataclass(frozen=True)
class Score:
    hits: int = 0
    found: int = 0
    labelled: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(
            self.hits + other.hits, self.found + other.found, self.labelled + other.labelled
        )

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(self.found + self.labelled, 1)

    def __str__(self) -> str:
        return f"F1 {self.f1:.3f}, {self.found:,} cells found for {self.labelled:,} labelled"


def match(
    found_xy: NDArray[np.floating], labels_xywh: NDArray[np.floating]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows that pair one to one, each within half its label's longer side of the centre."""
    likeness = nearness(labels_xywh.astype(float), found_xy.astype(float)).T
    found, labels = linear_sum_assignment(np.where(likeness >= MATCH, 1 - likeness, 1e6))
    near = likeness[found, labels] >= MATCH
    return found[near], labels[near]


def find_sperm(
    bundle: Bundle, backend: Backend, picture: Picture, verifier: Backend | None = None
) -> NDArray[np.float32]:
    """Return the centres that this network would count, at a single look."""
    detector = Detector(bundle, backend, head_length_px=picture.head_length_px, verifier=verifier)
    return detector.classify(picture.image, MIRRORS[:1]).sperm.xywh[:, :2]


def score(
    bundle: Bundle, backend: Backend, pictures: Iterable[Picture], verifier: Backend | None = None
) -> Score:
    """Score one network on each picture as a still, at the bundle's own thresholds."""
    total = Score()
    for picture in pictures:
        found = find_sperm(bundle, backend, picture, verifier)
        labels = picture.xywh[picture.classes == CellClass.SPERM]
        total += Score(len(match(found, labels)[0]), len(found), len(labels))
    return total


def score_pictures(bundle: Bundle, pictures: Iterable[Picture]) -> Score:
    with open_networks(bundle.path, "cpu") as networks:
        return score(bundle, networks.detector, pictures, networks.verifier)
