"""How sharp a picture is, and how far its objects stand out from its noise."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels

Places = NDArray[np.floating]
"""The cells' x and y, as shares of the picture's width and height."""

HEAD_PX = 10
"""Larger heads are shrunk to this, so that detail is judged against the size of a head."""
TILE_PX = 12
ENOUGH_CELLS = 5
MIN_STRENGTH = 1.5
"""Below it there is only noise, which has no sharpness."""


@dataclass(frozen=True, slots=True)
class Detail:
    sharpness: float | None
    """Fine detail over coarse, whatever the contrast or polarity. Sharp pictures give 0.5 to 1,
    and any picture gives about 0.35 once it is blurred over a third of a head."""
    strength: float
    """Coarse detail over noise: at the cells, or with none, at the boldest objects."""
    grain: float
    """Noise over the background's level."""


def measure_detail(pixels: Pixels, places: Places, head_px: float) -> Detail:
    shrink = min(HEAD_PX / head_px, 1)
    size = [max(round(side * shrink), 2 * TILE_PX) for side in pixels.shape[::-1]]
    image = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    blurs = [cv2.GaussianBlur(image, (0, 0), sigma_px) for sigma_px in (0.8, 1.6, 3.2)]
    tiles = [side // TILE_PX for side in size]
    fine, coarse = (
        cv2.resize(np.square(sharper - softer), tiles, interpolation=cv2.INTER_AREA)
        for sharper, softer in pairwise(blurs)
    )
    # In pure noise, the tile a tenth of the way up has about 70% of the mean.
    fine_noise, coarse_noise = (quantile(band, 0.1) / 0.7 + 0.001 for band in (fine, coarse))
    is_bold = coarse >= quantile(coarse, 0.98)
    boldest = fine[is_bold].mean(), coarse[is_bold].mean()
    cells = (at(fine, places).mean(), at(coarse, places).mean()) if len(places) else boldest

    sharpness = None
    for fine_part, coarse_part in (boldest, cells) if len(places) >= ENOUGH_CELLS else (boldest,):
        if coarse_part > MIN_STRENGTH**2 * fine_noise + coarse_noise + 0.01:
            sharpness = math.sqrt(max(fine_part - fine_noise, 0) / (coarse_part - coarse_noise))
    grain = math.sqrt(fine_noise) / max(float(image.mean()), 1)
    return Detail(sharpness, math.sqrt(cells[1] / fine_noise), grain)


def quantile(values: NDArray[Any], share: float) -> float:
    """Return the nearest rank. NumPy's own takes longer to import than this whole check to run."""
    return float(np.sort(values, axis=None)[int(share * values.size)])


def at(tiles: NDArray[Any], places: Places) -> NDArray[Any]:
    columns, rows = (places.clip(0, 0.9999) * tiles.shape[::-1]).astype(np.intp).T
    return tiles[rows, columns]
