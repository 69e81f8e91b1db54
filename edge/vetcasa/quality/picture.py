"""Faults in the picture: light, focus and scale."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.notices import CONCENTRATION, EVERYTHING, MOTION, Code, Notice
from vetcasa.core.records import Frame, Observation, Pixels
from vetcasa.core.spans import SpanReader
from vetcasa.profiles import Species
from vetcasa.quality.detail import (
    ENOUGH_CELLS,
    MIN_STRENGTH,
    Detail,
    Places,
    at,
    measure_detail,
    quantile,
)
from vetcasa.quality.head_size import measure_head_px
from vetcasa.quality.scale import check_head_length

LIGHT_TILES = (16, 12)
MAX_BLIND_SHARE = 0.05
MAX_UNEVENNESS = 2.5
MIN_BRIGHTEST_LEVEL = 40

SOFT_SHARPNESS = 0.45
MIN_SHARPNESS = 0.37
FAINT_STRENGTH = 2.2
"""Below it the detector begins to miss cells."""
MAX_GRAIN = 0.08


def measure_head_length(observation: Observation, first: Frame, species: Species) -> float | None:
    """Return the length of the field's typical head in µm, or None if too few heads show."""
    um_per_px = observation.um_per_px
    pixels, boxes_px = _typical(observation, first)
    length_px = measure_head_px(pixels, boxes_px[:, :2], species.head_length_um / um_per_px)
    return length_px and length_px * um_per_px


def check_picture(observation: Observation, first: Frame, species: Species) -> Iterator[Notice]:
    """Check a typical frame. Registration has left out those that are much worse than it."""
    pixels, boxes_px = _typical(observation, first)
    places, um_per_px = boxes_px[:, :2] / pixels.shape[::-1], observation.um_per_px
    yield from check_light(pixels, places)
    detail = measure_detail(pixels, places, species.head_length_um / um_per_px)
    yield from check_focus(detail, has_cells=len(places) > 0)
    if observation.head_length_um and (detail.sharpness or 0) >= MIN_SHARPNESS:
        heads, length_um = len(places), observation.head_length_um
        box_um = quantile(np.hypot(*boxes_px[:, 2:].T), 0.5) * um_per_px if heads else None
        yield from check_head_length(length_um, heads, um_per_px, species, box_um)


def _typical(observation: Observation, first: Frame) -> tuple[Pixels, NDArray[np.floating]]:
    """The counted area of a typical frame, and the x, y, width and height of the heads in it."""
    left, top = observation.origin_px
    width, height = observation.size_px or first.pixels.shape[::-1]
    inside = replace(first, pixels=first.pixels[top : top + height, left : left + width])
    frame = observation.typical_frame or inside
    heads = SpanReader(observation.tracks).read(frame.index, frame.index)
    return frame.pixels, np.column_stack(
        [heads["x"] - left, heads["y"] - top, heads["w"], heads["h"]]
    )


def check_light(pixels: Pixels, places: Places) -> Iterator[Notice]:
    brightest = int(pixels.max())
    white = max(2 ** brightest.bit_length() - 1, 255)  # a 16-bit file often holds 10 or 12 bits
    levels = _background(pixels) / white
    dim, bright = quantile(levels, 0.05), quantile(levels, 0.95)
    washed_out = levels > max(0.9, 0.98 * brightest / white)
    blind = washed_out | (levels < max(0.07, 0.15 * bright))

    # A dark field is black too, but its cells are found all over it.
    expected = blind.mean() * len(places)
    hides_cells = expected >= ENOUGH_CELLS and at(blind, places).sum() < expected / 3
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


def _background(pixels: Pixels) -> NDArray[Any]:
    """The median of 25 pixels from each tile."""
    columns, rows = LIGHT_TILES
    sample = cv2.resize(pixels, (5 * columns, 5 * rows), interpolation=cv2.INTER_NEAREST)
    return np.sort(sample.reshape(rows, 5, columns, 5).swapaxes(1, 2).reshape(rows, columns, 25))[
        ..., 12
    ]


def check_focus(detail: Detail, *, has_cells: bool) -> Iterator[Notice]:
    if detail.sharpness is not None and detail.sharpness < SOFT_SHARPNESS:
        blurred = detail.sharpness < MIN_SHARPNESS
        yield Notice(
            Code.OUT_OF_FOCUS,
            f"The picture is {'too blurred to count' if blurred else 'soft'} for heads of this "
            "size. Refocus, and check the scale and the species.",
            EVERYTHING if blurred else (),
        )
    elif detail.strength < FAINT_STRENGTH and (has_cells or detail.grain > MAX_GRAIN):
        yield Notice(
            Code.BADLY_LIT,
            "Heads hardly stand out from the camera's noise, so some are missed. "
            "Use more light and less gain, and check the focus.",
            (CONCENTRATION, *MOTION) if detail.strength < MIN_STRENGTH else (CONCENTRATION,),
        )
