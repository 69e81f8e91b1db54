"""The length of a field's typical head, from the pixels alone.

Each head is turned to point one way, and the median of them all is measured. That needs no
threshold, and neither the contrast nor a neighbour in the way matters.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels

Floats = NDArray[np.floating]

MIN_HEADS, MAX_HEADS = 5, 100
HEAD_PX = 16
"""Heads are resized to about this, in crops that reach `REACH_PX` from their centres."""
REACH_PX = 24
BLOB_PER_LENGTH = 0.175
"""The sigma of the blob that matches a livestock head best, over the head's length."""
EDGE_LEVEL = 0.25
"""Low, since a head's front is thin and a dark field hardly shows it."""
LENGTH_GAIN, WIDTH_GAIN = 1.24, -0.37
"""Blur adds as much to the width as to the length, so some of the width is taken off.
tests/quality/test_head_size.py scores them on simulated heads."""
AGREEMENT = (0.6, 1.4)
"""Of the length with the first guess. Past it, the median is noise and no head."""

_Y, _X = np.indices((2 * REACH_PX + 1,) * 2, np.float32) - REACH_PX


def measure_head_px(pixels: Pixels, centres_px: Floats, expected_px: float) -> float | None:
    """Return the length of the typical head at these x and y, or None if they show none.

    It may be from a quarter of `expected_px` to four times that.
    """
    if len(centres_px) < MIN_HEADS:
        return None
    centres_px = centres_px[:: -(-len(centres_px) // MAX_HEADS)]
    image = pixels.astype(np.float32)
    guess_px = _blob_length_px(image, centres_px, expected_px)
    share = _length(_typical_head(image, centres_px, HEAD_PX / guess_px)) / HEAD_PX
    return share * guess_px if AGREEMENT[0] < share < AGREEMENT[1] else None


def _crops(image: Pixels, centres_px: Floats, zoom: float, angles: Floats | None = None) -> Floats:
    """Each head enlarged by `zoom`, with the direction of its angle along the rows."""
    turns = zoom * np.exp(-1j * (np.zeros(len(centres_px)) if angles is None else angles))
    shifts = REACH_PX * (1 + 1j) - turns * ((centres_px - 0.5) @ (1, 1j))
    warps = np.array(
        [[turns.real, -turns.imag, shifts.real], [turns.imag, turns.real, shifts.imag]]
    )
    return np.array(
        [
            cv2.warpAffine(image, warp, _X.shape, borderMode=cv2.BORDER_REPLICATE)
            for warp in warps.transpose(2, 0, 1)
        ]
    )


def _smoothed(image: Pixels, zoom: float) -> Pixels:
    return cv2.GaussianBlur(image, (0, 0), 0.3 / zoom) if zoom < 1 else image


def _median(values: Floats) -> Floats:
    """Along the first axis. NumPy's own takes longer to import than this whole module to run."""
    return np.sort(values, axis=0)[len(values) // 2]


def _blob_length_px(image: Pixels, centres_px: Floats, expected_px: float) -> float:
    """A first guess, from the size of the difference of Gaussians that answers most."""
    zoom = 10 / expected_px
    crops = _crops(_smoothed(image, zoom), centres_px, zoom).reshape(len(centres_px), -1)
    ratios = np.geomspace(0.25, 4, 33, dtype=np.float32)
    sigmas_px = np.multiply.outer(np.array([1, 1.5], np.float32), 10 * BLOB_PER_LENGTH * ratios)
    bells = np.exp(-(_X**2 + _Y**2).ravel() / (2 * sigmas_px[..., None] ** 2))
    inner, outer = bells / bells.sum(axis=2, keepdims=True)
    return expected_px * float(_median(ratios[np.abs(crops @ (inner - outer).T).argmax(axis=1)]))


def _typical_head(image: Pixels, centres_px: Floats, zoom: float) -> Floats:
    """The median head, bright on a background of 0, with its tail to the right."""
    image, middle = _smoothed(image, zoom), REACH_PX
    down, across = np.gradient(_crops(image, centres_px, zoom), axis=(1, 2))
    window = np.exp(-(_X**2 + _Y**2) / (2 * (0.35 * HEAD_PX) ** 2))
    # Most of a head's edges run along it.
    angles = np.angle(-((across + 1j * down) ** 2 * window).sum(axis=(1, 2))) / 2
    heads = _crops(image, centres_px, zoom, angles)
    heads -= _median(heads[:, ::3, ::3].reshape(len(heads), -1).T)[:, None, None]
    ridges = heads[:, middle - 1 : middle + 2].mean(axis=1) - heads[
        :, [middle - 5, middle + 5]
    ].mean(axis=1)
    left, right = (np.abs(ridges[:, abs(_X[0] - at) < 4].mean(axis=1)) for at in (-13.5, 13.5))
    heads[left > right] = heads[left > right, :, ::-1]
    head = _median(np.concatenate([heads, heads[:, ::-1]]))
    return head * np.sign(head[abs(_X) + abs(_Y) < 6].mean())


def _length(head: Floats) -> float:
    """From the tip to the neck, in the crop's pixels; NaN if either does not show."""
    middle = REACH_PX
    along = head[middle - 5 : middle + 6].clip(0).sum(axis=0)
    widest = middle - 6 + int(along[middle - 6 : middle + 7].argmax())
    peak, midpiece = along[widest], along[middle + 10 : middle + 13].mean()
    front = _reach(along[widest::-1], EDGE_LEVEL * peak)
    back = _reach(along[widest:], midpiece + EDGE_LEVEL * (peak - midpiece))
    across = head[middle:, widest - 1 : widest + 2].mean(axis=1)
    return LENGTH_GAIN * (front + back) + WIDTH_GAIN * _reach(across, 0.1 * across.max())


def _reach(profile: Floats, level: float) -> float:
    """How far the profile runs before it first sinks through `level`; NaN if it never does."""
    sinks = np.flatnonzero((profile[:-1] >= level) & (profile[1:] < level))
    if not len(sinks):
        return math.nan
    at = sinks[0]
    return float(at + (profile[at] - level) / (profile[at] - profile[at + 1]))
