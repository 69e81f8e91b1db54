"""Finding the heads in a still, and which way each one points."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.results import ModelInfo
from vetcasa.imaging import Grey
from vetcasa.inference import Bundle, load_bundle, open_backend
from vetcasa.inference.bundle import BUILT_IN_FOLDER
from vetcasa.morphology.aligning import Picture
from vetcasa_native.detection.peaks import find_peaks

HEAD_PX = 16
"""The network sees every picture at the size where the species' head is this long."""
STRIDE_PX, MULTIPLE_PX = 4, 8
SCORE, OFFSET, POSE = slice(0, 1), slice(1, 3), slice(3, 9)
"""The pose is the cosine and sine of the angle, then of twice it, then the logarithms of length
and width in `HEAD_PX`. Twice the angle is known even where tip and neck look alike."""
VOTE_FLOOR = 0.02
VOTE_RADIUS_PX = 3.0
FAINT_LEVELS = 8
_COMPRESSED = np.round(255 * np.log1p(np.arange(256) / FAINT_LEVELS) / np.log1p(255 / FAINT_LEVELS))


@dataclass(frozen=True)
class Found:
    """Heads whose centre is in the picture, in its pixels, from the top down."""

    centres_px: NDArray[np.float64]
    angles_rad: NDArray[np.float64]
    """From the neck to the tip."""
    sizes_px: NDArray[np.float64]
    """Length and width, roughly: measures come from the outline."""
    scores: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.scores)


def resized(picture: Picture, size: tuple[int, int]) -> Picture:
    # Halving is many times faster than OpenCV's averaging by any other factor.
    while min(picture.shape[1] / size[0], picture.shape[0] / size[1]) >= 2:
        halved = (picture.shape[1] // 2, picture.shape[0] // 2)
        picture = np.asarray(cv2.resize(picture, halved, interpolation=cv2.INTER_LINEAR))
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR))


def prominence(picture: Picture) -> Grey:
    """Measure how far each pixel's colour is from the ground's, for heads about `HEAD_PX` long.

    Any stain, either polarity and uneven light all come out alike. The scale is logarithmic and
    the same for every picture, so a dim cell shows beside a bright one and an empty field stays
    empty.
    """
    rows, columns = picture.shape[:2]
    coarse = resized(picture, (max(columns // 8, 1), max(rows // 8, 1)))
    background = cv2.resize(cv2.medianBlur(coarse, 11), (columns, rows))
    apart = cv2.absdiff(picture, background).astype(np.float32)
    distance = cv2.sqrt(cv2.transform(apart * apart, np.ones((1, 3), np.float32)))
    return np.asarray(cv2.LUT(cv2.convertScaleAbs(distance), _COMPRESSED.astype(np.uint8)))


class HeadFinder:
    """Finds the heads in a still, on the CPU. Threads may share it."""

    def __init__(self, bundle: Bundle) -> None:
        self._backend = open_backend(bundle, "cpu")
        self._threshold = bundle.manifest.thresholds["head"]
        self.info = ModelInfo(bundle.manifest.name, self._backend.variant, bundle.fingerprint)

    def find(self, picture: Picture, head_length_px: float) -> Found:
        sides = np.array(picture.shape[1::-1])
        size = MULTIPLE_PX * np.maximum(np.round(sides * HEAD_PX / head_length_px / MULTIPLE_PX), 1)
        image = prominence(resized(picture, (int(size[0]), int(size[1]))))
        maps = np.ascontiguousarray(self._backend.run(image[None, None])[0])
        peaks = find_peaks(
            maps[SCORE], maps[OFFSET], STRIDE_PX, VOTE_FLOOR, VOTE_RADIUS_PX, self._threshold
        ).astype(float)
        peaks = peaks[np.argsort(peaks[:, 1], kind="stable")]
        columns, rows = (peaks[:, :2].T / STRIDE_PX).astype(np.intp)
        cos, sin, cos2, sin2, *log_sizes = maps[POSE, rows, columns].astype(float)
        axis = np.arctan2(sin2, cos2) / 2
        angles = axis + np.pi * (cos * np.cos(axis) + sin * np.sin(axis) < 0)
        sizes = head_length_px * np.exp(np.column_stack(log_sizes).clip(-2, 1))
        return Found(peaks[:, :2] * sides / size, angles, sizes, peaks[:, 2].clip(max=1))


@cache
def built_in_finder() -> HeadFinder:
    return HeadFinder(load_bundle(BUILT_IN_FOLDER / "finder"))
