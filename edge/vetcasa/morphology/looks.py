"""One look at an unstained head in a frame: how sharp it is, and its aligned crop."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from vetcasa.core.records import Pixels
from vetcasa.morphology.classifier import CROP_SPAN_HEADS

LOOK_PX = 72
PATCH_HEADS = 2.8
"""Wide enough that the two head lengths which the network sees can be turned any way."""
_SMALL_PX = 20
_ROWS, _COLUMNS = np.mgrid[-1 : 1 : _SMALL_PX * 1j, -1 : 1 : _SMALL_PX * 1j]
_MOMENTS = (
    (np.stack([_COLUMNS**2 - _ROWS**2, 2 * _COLUMNS * _ROWS]) * (np.hypot(_ROWS, _COLUMNS) < 1))
    .reshape(2, -1)
    .astype(np.float32)
)


def patch_at(pixels: Pixels, x: float, y: float, side_px: float) -> Pixels:
    """Return a view of the square about a point, to the nearest pixel, cut at the frame's edge."""
    half, column, row = round(side_px / 2), round(x), round(y)
    return pixels[max(row - half, 0) : row + half, max(column - half, 0) : column + half]


def _thumbnail(pixels: Pixels, x: float, y: float, head_px: float) -> Pixels:
    head = patch_at(pixels, x, y, 1.25 * head_px)
    return cv2.resize(head, (_SMALL_PX, _SMALL_PX), interpolation=cv2.INTER_LINEAR)


def sharpness(pixels: Pixels, centres_px: Sequence[Sequence[float]], head_px: float) -> Pixels:
    """Measure each head's edges in their weakest direction, over its contrast and lopsidedness.

    Plain edge strength picks the worst frames: a head is darkest and crispest when it is edge on,
    and a neighbour adds edges of its own.
    """
    heads = np.array([_thumbnail(pixels, x, y, head_px) for x, y in centres_px], np.float32)
    heads = heads.reshape(-1, _SMALL_PX, _SMALL_PX)

    def dot(first: Pixels, second: Pixels) -> Pixels:
        return np.einsum("nij,nij->n", first, second)

    down, up = heads[:, 1:, 1:] - heads[:, :-1, :-1], heads[:, :-1, 1:] - heads[:, 1:, :-1]
    a, b, unlike = dot(down, down), dot(up, up), heads - heads[:, ::-1, ::-1]
    weakest = np.maximum((a + b) / 2 - np.hypot((a - b) / 2, dot(down, up)), 0)
    return np.sqrt(weakest) / (1 + np.ptp(heads, axis=(1, 2)) + np.sqrt(dot(unlike, unlike)) / 2)


def long_axis(patch: Pixels, head_px: float) -> float:
    """Return the angle, in radians, along which the patch's middle differs most from its ground."""
    small = _thumbnail(patch, patch.shape[1] / 2, patch.shape[0] / 2, head_px)
    centre = small[_SMALL_PX // 2 - 2 : _SMALL_PX // 2 + 2, _SMALL_PX // 2 - 2 : _SMALL_PX // 2 + 2]
    # Grey levels like the centre's are head: a halo, which runs the other way, must not count.
    ground = cv2.mean(patch)[0]
    contrast = (small.ravel().astype(np.float32) - ground) * (cv2.mean(centre)[0] - ground)
    cosine, sine = _MOMENTS @ np.maximum(contrast, 0)
    return math.atan2(sine, cosine) / 2


def aligned_look(patch: Pixels, head_px: float) -> Pixels:
    """Cut the classifier's crop, grey and uint8, from a patch with the head at its centre."""
    angle, step = long_axis(patch, head_px), CROP_SPAN_HEADS * head_px / LOOK_PX
    if step > 1.5:
        side = round(len(patch) / step)
        step *= side / len(patch)
        patch = cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA)
    cos, sin = step * math.cos(angle), step * math.sin(angle)
    turn = np.array([[sin, cos, 0], [-cos, sin, 0]])
    turn[:, 2] = (len(patch) - 1) / 2 - turn[:, :2].sum(axis=1) * (LOOK_PX - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(patch, turn, (LOOK_PX, LOOK_PX), None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.normalize(crop, crop, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))
