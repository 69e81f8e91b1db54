"""Bringing a picture to the form that the networks know: contrast, scale, size and crops."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from vetcasa.core.records import Pixels
from vetcasa.core.registration import Places
from vetcasa_native.imaging.levels import tails_and_median
from vetcasa_native.imaging.resampling import sample_patterns, shrink_rows
from vetcasa_native.imaging.tiles import normalise_tiles

Grey = NDArray[np.uint8]

BACKGROUND = 128
SPREAD = 160
"""The grey levels that a normalised picture spans, its darkest and brightest 0.1% aside."""

TILE_PX = 16
STRONG_GREY = 85
"""How far from mid-grey `normalise_locally` puts the picture's usual strong object."""
STRONG_QUANTILE = 0.85
"""Of the tiles. The rest leaves room for a caption or a bubble's rim."""


def normalise(pixels: Pixels) -> Grey:
    """Set the whole picture's median to mid-grey and its spread to a standard one."""
    # Odd steps take in both fields of an interlaced frame.
    low, median, high = tails_and_median(pixels[::3, ::5])
    # The floor keeps the noise of an empty field from being stretched into objects.
    spread = max(high - low, median / 8, 1 / 8)
    gain = SPREAD / spread
    # The last term is less than any true fraction, and makes every tie round up.
    offset = BACKGROUND - gain * median + 1 / (32 * spread)
    return np.asarray(cv2.addWeighted(pixels, gain, pixels, 0, offset, dtype=cv2.CV_8U))


def normalise_locally(pixels: Pixels, tile_px: int = TILE_PX) -> Grey:
    """Level the background to mid-grey, and bring the usual strong object to a standard contrast.

    An object much stronger than that, such as a caption, lowers the gain only around itself.
    """
    if pixels.strides[1] != pixels.itemsize:
        pixels = np.ascontiguousarray(pixels)
    return normalise_tiles(pixels, tile_px, STRONG_GREY, STRONG_QUANTILE)


def rescale(image: Pixels, factor: float) -> Pixels:
    """Resize a picture. Sides round to whole pixels, so take exact factors from its shape."""
    size = [max(round(side * factor), 1) for side in image.shape[::-1]]
    if size == [*image.shape[::-1]]:
        return image
    if factor > 1:
        return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_CUBIC))
    for side in size[::-1]:
        image = cv2.transpose(shrink_rows(np.ascontiguousarray(image), side))
    return image


def halved(pixels: Pixels, times: int = 1) -> Pixels:
    """Return the means of blocks of 2 x 2 pixels. OpenCV is far slower at any larger block."""
    for _ in range(times):
        rows, columns = max(pixels.shape[0] // 2, 1), max(pixels.shape[1] // 2, 1)
        even = pixels[: 2 * rows, : 2 * columns]
        pixels = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
    return pixels


def rescale_quickly(image: Pixels, factor: float) -> tuple[Pixels, NDArray[np.float32]]:
    """Resize a picture, and return its pixels for each of the original's, in x and y.

    It halves and then interpolates. Lines a pixel wide suffer.
    """
    times = max(int(-math.log2(factor)), 0)
    small = halved(image, times)
    rows, columns = small.shape
    size = [max(round(side * factor * 2**times), 1) for side in (columns, rows)]
    factors = np.array([size[0] / columns / 2**times, size[1] / rows / 2**times], np.float32)
    return small if size == [columns, rows] else np.asarray(cv2.resize(small, size)), factors


def pad(image: Grey, multiple_px: int) -> Grey:
    """Extend the bottom and right with background, to sides that `multiple_px` divides."""
    rows, columns = (-side % multiple_px for side in image.shape)
    if not rows and not columns:
        return image
    return np.asarray(
        cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_CONSTANT, value=(BACKGROUND,))
    )


def crops(image: Grey, centres_px: NDArray[np.float32], side_px: int) -> Grey:
    """Cut squares about the centres, as [N, 1, side, side]. The edge repeats past the border."""
    squares = np.empty((len(centres_px), 1, side_px, side_px), np.uint8)
    inside = np.clip(centres_px - 0.5, 0, np.array(image.shape[::-1]) - 1)
    for square, centre in zip(squares, inside.tolist(), strict=True):
        square[0] = cv2.getRectSubPix(image, (side_px, side_px), centre)
    return squares


def sample_about(
    pixels: Pixels,
    centres_px: Places,
    pattern: NDArray[Any],
    turns: ArrayLike = 1,
    *,
    gains: ArrayLike = 1,
    offsets: ArrayLike = 0,
    dtype: DTypeLike = np.uint8,
) -> NDArray[Any]:
    """Return the grey at the pattern's points about each centre, as [centres, points].

    The pattern, as x + iy, is multiplied by `turns`. The grey is multiplied by `gains`, and
    `offsets` are added. Each is one value, or one for each centre. The edge repeats past the
    border.
    """
    if min(pixels.shape) < 2:
        pixels = np.pad(pixels, (0, 1), "edge")
    poses = np.empty((len(centres_px), 6), np.float32)
    pairs = poses.view(np.complex64)
    pairs[:, 0], pairs[:, 1] = centres_px - (0.5 + 0.5j), turns
    poses[:, 4], poses[:, 5] = gains, offsets
    samples = np.empty((len(poses), len(pattern)), dtype)
    points = np.array([pattern.real, pattern.imag], np.float32)
    sample_patterns(np.ascontiguousarray(pixels), poses, points, samples)
    return samples


def as_places(rows: NDArray[np.floating]) -> Places:
    """Return rows that begin with x and y as x + iy."""
    return rows[:, :2].astype(np.float64, order="C").view(np.complex128)[:, 0]
