"""Faults in the picture: light, focus and scale, judged on the first frame."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.notices import (
    CONCENTRATION,
    EVERYTHING,
    PROGRESSIVE_MOTILITY,
    Code,
    Notice,
)
from vetcasa.core.records import Frame, Observation, Pixels
from vetcasa.core.spans import SpanReader
from vetcasa.core.tracks import Points
from vetcasa.profiles import Species

Places = NDArray[np.floating]
"""The cells' x and y, as shares of the picture's width and height."""

ENOUGH_CELLS = 5

LIGHT_TILES = (16, 12)
MAX_BLIND_SHARE = 0.05
MAX_UNEVENNESS = 2.5
MIN_BRIGHTEST_LEVEL = 40

HEAD_PX = 10
"""Larger heads are shrunk to this, so that sharpness is judged against the size of a head."""
SOFT_SHARPNESS = 0.45
MIN_SHARPNESS = 0.37
MIN_STRENGTH = 1.5
"""Below it a picture holds only noise, and has no sharpness."""

NOTED_SIZE_RATIO = 1.6
MAX_SIZE_RATIO = 2.2
SCALED_VALUES = (CONCENTRATION, PROGRESSIVE_MOTILITY, "vcl_um_s", "vsl_um_s", "vap_um_s", "alh_um")


def check_picture(observation: Observation, frame: Frame, species: Species) -> Iterator[Notice]:
    left, top = getattr(observation, "origin_px", (0, 0))
    width, height = observation.size_px or frame.pixels.shape[::-1]
    pixels = frame.pixels[top : top + height, left : left + width]
    heads = SpanReader(observation.tracks).read(frame.index, frame.index)
    places = np.column_stack([(heads["x"] - left) / width, (heads["y"] - top) / height])
    yield from _light(pixels, places)
    yield from _focus(pixels, places, species.head_length_um / observation.um_per_px)
    yield from _scale(heads, observation.um_per_px, species)


def _light(pixels: Pixels, places: Places) -> Iterator[Notice]:
    brightest = int(pixels.max())
    white = max(2 ** brightest.bit_length() - 1, 255)  # a 16-bit file often holds 10 or 12 bits
    levels = cv2.resize(pixels[::2, ::2], LIGHT_TILES, interpolation=cv2.INTER_AREA) / white
    dim, bright = np.sort(levels, axis=None)[[levels.size // 20, -levels.size // 20]]
    washed_out = levels > max(0.9, 0.98 * brightest / white)
    blind = washed_out | (levels < max(0.07, 0.15 * bright))

    # A dark field is black too, but its cells are found all over it.
    expected = blind.mean() * len(places)
    hides_cells = expected >= ENOUGH_CELLS and _at(blind, places).sum() < expected / 3
    withheld: tuple[str, ...] = ()
    if (hides_cells and blind.mean() > MAX_BLIND_SHARE) or (blind.mean() > 0.5 and not len(places)):
        fault = f"{blind.mean():.0%} of the picture is too dark or too bright to show cells"
        withheld = (CONCENTRATION,)
    elif washed_out.mean() > 0.25:
        fault = "The picture is overexposed"
    elif brightest < MIN_BRIGHTEST_LEVEL:
        fault = "The picture is underexposed"
    elif bright > max(MAX_UNEVENNESS * dim, 0.4):
        fault = "The light is uneven"
    else:
        return
    message = f"{fault}. Centre the condenser, and set the lamp or the exposure."
    yield Notice(Code.BADLY_LIT, message, withheld)


def _focus(pixels: Pixels, places: Places, head_px: float) -> Iterator[Notice]:
    value = sharpness(pixels, places, head_px)
    if value is not None and value < SOFT_SHARPNESS:
        blurred = value < MIN_SHARPNESS
        yield Notice(
            Code.OUT_OF_FOCUS,
            f"The picture is {'too blurred to count' if blurred else 'soft'} for heads of this "
            "size. Refocus, and check the scale and the species.",
            EVERYTHING if blurred else (),
        )


def sharpness(pixels: Pixels, places: Places, head_px: float) -> float | None:
    """Fine detail over coarse, around the cells or else the boldest objects.

    It does not depend on contrast, polarity or noise. Sharp pictures give 0.5 to 1, and any
    picture falls to about 0.35 once it is blurred over a third of a head.
    """
    size = [max(round(side * min(HEAD_PX / head_px, 1)), 24) for side in pixels.shape[::-1]]
    image = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    blurs = [cv2.GaussianBlur(image, (0, 0), sigma_px) for sigma_px in (0.8, 1.6, 3.2)]
    tiles = [side // 12 for side in size]
    fine, coarse = (
        cv2.resize(np.square(sharper - softer), tiles, interpolation=cv2.INTER_AREA)
        for sharper, softer in pairwise(blurs)
    )
    # In pure noise, the tile a tenth of the way up has about 70% of the mean.
    fine_noise, coarse_noise = (
        np.sort(band, axis=None)[band.size // 10] / 0.7 for band in (fine, coarse)
    )
    boldest = coarse >= np.sort(coarse, axis=None)[-1 - coarse.size // 50]
    choices = [(fine[boldest], coarse[boldest])]
    if len(places) >= ENOUGH_CELLS:
        choices.insert(0, (_at(fine, places), _at(coarse, places)))
    for fine_part, coarse_part in choices:
        if coarse_part.mean() > MIN_STRENGTH**2 * fine_noise + coarse_noise + 0.01:
            detail = max(fine_part.mean() - fine_noise, 0)
            return math.sqrt(detail / (coarse_part.mean() - coarse_noise))
    return None


def _at(tiles: NDArray[Any], places: Places) -> NDArray[Any]:
    columns, rows = (places.clip(0, 0.9999) * tiles.shape[::-1]).astype(np.intp).T
    return tiles[rows, columns]


def _scale(heads: Points, um_per_px: float, species: Species) -> Iterator[Notice]:
    if len(heads) < ENOUGH_CELLS:
        return
    # The diagonal of the box round an ellipse is the same whichever way the ellipse points.
    diagonal_um = np.sort(np.hypot(heads["w"], heads["h"]))[len(heads) // 2] * um_per_px
    ratio = diagonal_um / math.hypot(species.head_length_um, species.head_width_um)
    if not 1 / NOTED_SIZE_RATIO < ratio < NOTED_SIZE_RATIO:
        yield Notice(
            Code.WRONG_SCALE,
            f"At {um_per_px:g} µm per pixel the heads are {ratio:.1f} times the size in the "
            "species' profile. Check the species, and measure the scale with a stage micrometer.",
            () if 1 / MAX_SIZE_RATIO < ratio < MAX_SIZE_RATIO else SCALED_VALUES,
        )
