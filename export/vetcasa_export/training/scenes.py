"""Square training scenes, rendered by the simulator or cut from labelled pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from vetcasa.core.records import CellClass
from vetcasa.imaging import BACKGROUND, Grey, normalise, rescale
from vetcasa.inference import HeadLengths
from vetcasa.simulation import simulate_still
from vetcasa.simulation.camera import compress
from vetcasa.simulation.matter import log_uniform

SCALE_TOLERANCE = 1.2
"""Scenes reach this far past the known head lengths, for users whose scale is a little off."""


@dataclass(frozen=True)
class Picture:
    """A normalised picture with its labels."""

    image: Grey
    xywh: NDArray[np.floating]
    classes: NDArray[np.integer]
    head_length_px: float


class Scene(NamedTuple):
    image: Grey
    boxes: NDArray[np.float32]
    classes: NDArray[np.int8]
    """-1 in the rows that pad the labels to a fixed number."""
    exact: bool
    """Simulated: every class is labelled, to a fraction of a pixel."""


class Scenes(Dataset[Scene]):
    """An endless supply in which a scene depends only on the seed and its index."""

    avoid_clusters = True

    def __init__(
        self,
        size_px: int,
        heads: HeadLengths,
        pictures: Sequence[Picture] = (),
        real_share: float = 0,
        seed: int = 0,
    ) -> None:
        self.size_px, self._heads, self._seed = size_px, heads, seed
        self._pictures, self._real_share = pictures, real_share if pictures else 0
        self.max_labels = size_px**2 // 150 + 48

    def __getitem__(self, index: int) -> Scene:
        rng = np.random.default_rng([self._seed, index])
        exact = rng.random() >= self._real_share
        picture = self._render(rng) if exact else self._cut(rng)
        boxes = np.zeros((self.max_labels, 4), np.float32)
        classes = np.full(self.max_labels, -1, np.int8)
        count = min(len(picture.classes), self.max_labels)
        boxes[:count], classes[:count] = picture.xywh[:count], picture.classes[:count]
        return Scene(picture.image, boxes, classes, exact)

    def __iter__(self) -> Iterator[Scene]:
        return (self[index] for index in range(2**62))

    def _render(self, rng: np.random.Generator) -> Picture:
        low, high = self._heads.low / SCALE_TOLERANCE, self._heads.high * SCALE_TOLERANCE
        head_px = np.exp(rng.triangular(*np.log([low, self._heads.target, high])))
        # Frames with small heads reach the network enlarged, and look it.
        side_px = round(self.size_px / (rng.uniform(1.2, 2.2) if rng.random() < 0.1 else 1))
        zoom = self.size_px / side_px
        still = simulate_still(rng, (side_px, side_px), head_px / zoom)
        image = rescale(normalise(still.pixels), zoom)
        picture = Picture(image, still.xywh * zoom, still.classes, head_px)
        return _with_border(rng, picture) if rng.random() < 0.12 else picture

    def _cut(self, rng: np.random.Generator) -> Picture:
        # The heads inside a cluster have no labels, so they would be taught as background.
        for _ in range(5):
            picture = _warp(
                rng,
                self._pictures[int(rng.integers(len(self._pictures)))],
                self._heads,
                self.size_px,
            )
            if not self.avoid_clusters or CellClass.CLUSTER not in picture.classes:
                break
        return picture


def _inside(
    picture: Picture, image: Grey, xywh: NDArray[np.floating], box: Sequence[int]
) -> Picture:
    kept = ((xywh[:, :2] >= box[:2]) & (xywh[:, :2] < box[2:])).all(axis=1)
    return Picture(image, xywh[kept], picture.classes[kept], picture.head_length_px)


def _with_border(rng: np.random.Generator, picture: Picture) -> Picture:
    """A black or white bar, or the grey that pads a frame, along the bottom or the right."""
    image, box = picture.image.copy(), [0, 0, *picture.image.shape]
    axis = int(rng.integers(2))
    box[3 - axis] -= int(rng.integers(2, 30))
    np.moveaxis(image, axis, 0)[box[3 - axis] :] = rng.choice([0, 255, BACKGROUND, BACKGROUND])
    return _inside(picture, image, picture.xywh, box)


def _warp(rng: np.random.Generator, picture: Picture, heads: HeadLengths, size_px: int) -> Picture:
    """A square of the picture, turned, scaled, and at times blurred or compressed again."""
    scale = heads.factor(picture.head_length_px) * log_uniform(rng, 0.8, 1.2)
    degrees = rng.uniform(0, 360) if rng.random() < 0.5 else 0
    extent = np.array(picture.image.shape[::-1])
    slack = np.maximum(extent / 2 - 0.4 * size_px / scale, 0)
    centre = extent / 2 + rng.uniform(-1, 1, 2) * slack
    turn = cv2.getRotationMatrix2D((0, 0), degrees, scale)[:, :2]
    shift = size_px / 2 - turn @ centre
    # OpenCV puts whole coordinates at pixel centres; labels put them at corners.
    matrix = np.c_[turn, shift + turn @ (0.5, 0.5) - 0.5]
    source = picture.image
    if scale < 0.7:
        source = np.asarray(cv2.GaussianBlur(source, (0, 0), 0.35 / scale))
    image: Grey = np.asarray(
        cv2.warpAffine(
            source, matrix, (size_px, size_px), flags=cv2.INTER_CUBIC, borderValue=(BACKGROUND,)
        )
    )
    if rng.random() < 0.3:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.1)))
    if rng.random() < 0.3:
        image = compress(image, int(rng.integers(55, 96)))
    sizes = np.sqrt(picture.xywh[:, 2:] ** 2 @ turn.T**2)
    xywh = np.c_[picture.xywh[:, :2] @ turn.T + shift, sizes]
    return _inside(picture, image, xywh, [0, 0, size_px, size_px])
