"""Bringing a picture to the form that the networks know: contrast, scale, size and crops."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels
from vetcasa_native.imaging.levels import tails_and_median
from vetcasa_native.imaging.tiles import stretch, tile_levels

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


def normalise_locally(pixels: Pixels) -> Grey:
    """Level the background to mid-grey, and bring the usual strong object to a standard contrast.

    An object much stronger than that, such as a caption, lowers the gain only around itself.
    """
    if pixels.strides[1] != pixels.itemsize:
        pixels = np.ascontiguousarray(pixels)
    means, lows, highs = tile_levels(pixels, TILE_PX)
    background = cv2.medianBlur(means, 5)
    peaks = cv2.dilate(np.maximum(highs - background, background - lows), np.ones((3, 3), np.uint8))
    rank = int(STRONG_QUANTILE * peaks.size)
    # The floor keeps the noise of an empty field from being stretched into objects.
    usual = max(np.partition(peaks, rank, axis=None)[rank], background.mean() / 16, 1 / 8)
    strong = np.maximum(cv2.blur(peaks, (3, 3)) * np.float32(0.75), np.float32(usual))
    bands = np.hstack([background, STRONG_GREY / strong]).reshape(-1, means.shape[1])
    wide = cv2.resize(bands, None, fx=TILE_PX, fy=1)[:, : pixels.shape[1]]
    return stretch(pixels, np.ascontiguousarray(wide).reshape(len(means), 2, -1), TILE_PX)


def rescale(image: Pixels, factor: float) -> Pixels:
    """Resize a picture. Sides round to whole pixels, so take exact factors from its shape."""
    size = [max(round(side * factor), 1) for side in image.shape[::-1]]
    if size == [*image.shape[::-1]]:
        return image
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, size, interpolation=method))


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
