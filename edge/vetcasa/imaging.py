"""Bringing a picture to the form that the networks know: contrast, scale, size and crops."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels
from vetcasa_native.imaging.levels import tails_and_median

Grey = NDArray[np.uint8]

BACKGROUND = 128
SPREAD = 160
"""The grey levels that a normalised picture spans, its darkest and brightest 0.1% aside."""


def normalise(pixels: Pixels) -> Grey:
    """Set the median to mid-grey and the spread to a standard one."""
    # Odd steps take in both fields of an interlaced frame.
    low, median, high = tails_and_median(pixels[::3, ::5])
    # The floor keeps the noise of an empty field from being stretched into objects.
    spread = max(high - low, median / 8, 1 / 8)
    gain = SPREAD / spread
    # The last term is less than any true fraction, and makes every tie round up.
    offset = BACKGROUND - gain * median + 1 / (32 * spread)
    return np.asarray(cv2.addWeighted(pixels, gain, pixels, 0, offset, dtype=cv2.CV_8U))


def rescale(image: Grey, factor: float) -> Grey:
    """Sides are rounded to whole pixels, so take the exact factors from the result's shape."""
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
    """Squares about the centres, as [N, 1, side, side]. The edge repeats past the border."""
    squares = np.empty((len(centres_px), 1, side_px, side_px), np.uint8)
    inside = np.clip(centres_px - 0.5, 0, np.array(image.shape[::-1]) - 1)
    for square, centre in zip(squares, inside.tolist(), strict=True):
        square[0] = cv2.getRectSubPix(image, (side_px, side_px), centre)
    return squares
