"""Whether the heads seen have the size that the species and the scale imply."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from vetcasa.core.notices import CONCENTRATION, PROGRESSIVE_MOTILITY, Code, Notice
from vetcasa.core.records import Pixels
from vetcasa.core.tracks import Points
from vetcasa.profiles import Species
from vetcasa.quality.detail import quantile

SCALED_VALUES = (CONCENTRATION, PROGRESSIVE_MOTILITY, "vcl_um_s", "vsl_um_s", "vap_um_s", "alh_um")

LARGE_HEAD_UM = 7.5
"""A smaller head's blob is mostly halo, whose width is the microscope's and not the cell's."""
# The limits of what is usual, and of what is possible.
BLOB_RATIOS = (0.66, 1.6), (0.42, 2.3)
# The detector leans towards the size that it expects, so its boxes understate an error.
BOX_RATIOS = (0.6, 1.35), (0.45, 1.7)
BOX_MARGIN_UM = 2.0
"""What the optics add to the diagonal of a head's box."""

MAX_HEADS = 60
CROP_PX = 49
DIAMETER_PX = 7
DIAMETER_PER_SIGMA = 4.0
"""Set so that sharp simulated heads read their true size."""


def check_head_size(
    pixels: Pixels, heads: Points, um_per_px: float, species: Species
) -> Iterator[Notice]:
    length_um, width_um = species.head_length_um, species.head_width_um
    if length_um >= LARGE_HEAD_UM:
        ratio = _blob_ratio(pixels, heads, math.sqrt(length_um * width_um) / um_per_px)
        usual, possible = BLOB_RATIOS
    else:
        # The diagonal of the box round an ellipse is the same whichever way the ellipse points.
        diagonal_um = quantile(np.hypot(heads["w"], heads["h"]), 0.5) * um_per_px
        ratio = diagonal_um / (math.hypot(length_um, width_um) + BOX_MARGIN_UM)
        usual, possible = BOX_RATIOS
    if not usual[0] < ratio < usual[1]:
        yield Notice(
            Code.WRONG_SCALE,
            f"At {um_per_px:g} µm per pixel the heads are about {ratio:.1f} times the species' "
            "size. Check the species, and measure the scale with a stage micrometer.",
            (CONCENTRATION,) if possible[0] < ratio < possible[1] else SCALED_VALUES,
        )


def _blob_ratio(pixels: Pixels, heads: Points, diameter_px: float) -> float:
    """The size of the difference of Gaussians that answers most, over the one expected."""
    heads = heads[:: -(-len(heads) // MAX_HEADS)]
    zoom = DIAMETER_PX / diameter_px
    image: Pixels = pixels.astype(np.float32)
    if zoom < 1:
        image = cv2.GaussianBlur(image, (0, 0), 0.3 / zoom)
    crops = [
        cv2.warpAffine(
            image,
            np.c_[zoom * np.eye(2), CROP_PX // 2 - zoom * (centre - 0.5)],
            (CROP_PX, CROP_PX),
            borderMode=cv2.BORDER_REPLICATE,
        ).ravel()
        for centre in np.column_stack([heads["x"], heads["y"]])
    ]
    ratios = np.geomspace(0.25, 4, 41)
    squares_px2 = np.square(np.indices((CROP_PX, CROP_PX)) - CROP_PX // 2).sum(axis=0).ravel()
    sigmas_px = np.multiply.outer([1, 1.5], ratios * DIAMETER_PX / DIAMETER_PER_SIGMA)
    bells = np.exp(-squares_px2 / (2 * sigmas_px[..., None] ** 2), dtype=np.float32)
    inner, outer = bells / bells.sum(axis=2, keepdims=True)
    return quantile(ratios[np.abs(crops @ (inner - outer).T).argmax(axis=1)], 0.5)
