"""Square training scenes, rendered by the simulator or cut from labelled pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from vetcasa.core.records import CellClass, Pixels
from vetcasa.imaging import BACKGROUND, Grey, normalise, normalise_locally, rescale
from vetcasa.inference import HeadLengths
from vetcasa.simulation import simulate_still
from vetcasa.simulation.blemishes import add_blemishes
from vetcasa.simulation.camera import compress
from vetcasa.simulation.matter import log_uniform

SCALE_TOLERANCE = 1.2
"""Scenes reach this far past the known head lengths, for users whose scale is a little off."""
RIM_PX = 16


@dataclass(frozen=True)
class Picture:
    """A picture with its labels."""

    image: Pixels
    xywh: NDArray[np.floating]
    classes: NDArray[np.integer]
    head_length_px: float
    recording: str = ""


class Scene(NamedTuple):
    image: Grey
    boxes: NDArray[np.float32]
    classes: NDArray[np.int8]
    """-1 in the rows that pad the labels to a fixed number."""
    exact: bool
    """Simulated: every class is labelled, to a fraction of a pixel."""
    covered: NDArray[np.bool_]
    """The pixels that are seen to hide the chamber: a caption, or a bubble's rim."""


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
        contrast: str = "global",
    ) -> None:
        self._local = contrast == "local"
        self.size_px, self._heads, self._seed = size_px, heads, seed
        self._pictures, self._real_share = pictures, real_share if pictures else 0
        self.max_labels = size_px**2 // 150 + 48

    def __getitem__(self, index: int) -> Scene:
        rng = np.random.default_rng([self._seed, index])
        exact = rng.random() >= self._real_share
        picture, covered = self._render(rng) if exact else self._cut(rng)
        if self._local:
            picture = replace(picture, image=normalise_locally(picture.image))
        if exact and rng.random() < 0.12:
            picture = _with_border(rng, picture)
        boxes = np.zeros((self.max_labels, 4), np.float32)
        classes = np.full(self.max_labels, -1, np.int8)
        count = min(len(picture.classes), self.max_labels)
        boxes[:count], classes[:count] = picture.xywh[:count], picture.classes[:count]
        # Deep inside a bubble the picture is as blank as clean chamber.
        deep = cv2.erode(covered.astype(np.uint8), np.ones((2 * RIM_PX + 1,) * 2, np.uint8))
        return Scene(picture.image, boxes, classes, exact, covered > deep)

    def __iter__(self) -> Iterator[Scene]:
        return (self[index] for index in range(2**62))

    def _render(self, rng: np.random.Generator) -> tuple[Picture, NDArray[np.bool_]]:
        low, high = self._heads.low / SCALE_TOLERANCE, self._heads.high * SCALE_TOLERANCE
        head_px = np.exp(rng.triangular(*np.log([low, self._heads.target, high])))
        # Frames with small heads reach the network enlarged, and those with large heads shrunk.
        zoom = rng.choice([1, rng.uniform(1.2, 2.2), 0.55], p=[0.78, 0.1, 0.12])
        side_px = round(self.size_px / zoom)
        zoom = self.size_px / side_px
        still = simulate_still(rng, (side_px, side_px), head_px / zoom)
        image = rescale(still.pixels if self._local else normalise(still.pixels), zoom)
        covered = rescale(still.covered.astype(np.uint8), zoom) > 0
        return Picture(image, still.xywh * zoom, still.classes, head_px), covered

    def _cut(self, rng: np.random.Generator) -> tuple[Picture, NDArray[np.bool_]]:
        # The heads inside a cluster have no labels, so they would be taught as background.
        for _ in range(5):
            whole = self._pictures[int(rng.integers(len(self._pictures)))]
            if not self._local or whole.image.dtype != np.uint8:
                whole = replace(whole, image=normalise(whole.image))
            picture = _warp(rng, whole, self._heads, self.size_px)
            if not self.avoid_clusters or CellClass.CLUSTER not in picture.classes:
                break
        if not self._local or rng.random() < 0.2:
            return picture, np.zeros(picture.image.shape, bool)
        head_grey = 0.75 * float(np.ptp(picture.image))
        image, covered = add_blemishes(rng, picture.image, self._heads.target, head_grey)
        columns, rows = picture.xywh[:, :2].T.astype(int)
        shows = ~covered[rows, columns]
        return Picture(image, picture.xywh[shows], picture.classes[shows], 0), covered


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
    blank = (float(np.median(source[::8, ::8])),)
    image: Grey = np.asarray(
        cv2.warpAffine(source, matrix, (size_px, size_px), flags=cv2.INTER_CUBIC, borderValue=blank)
    )
    if rng.random() < 0.3:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.1)))
    if rng.random() < 0.3:
        image = compress(image, int(rng.integers(55, 96)))
    sizes = np.sqrt(picture.xywh[:, 2:] ** 2 @ turn.T**2)
    xywh = np.c_[picture.xywh[:, :2] @ turn.T + shift, sizes]
    return _inside(picture, image, xywh, [0, 0, size_px, size_px])
