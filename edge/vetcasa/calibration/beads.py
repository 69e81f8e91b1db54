"""Counting the latex beads of a quality-control suspension."""

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_scale
from vetcasa.core.records import Pixels
from vetcasa.quality.spots import find_spots

MIN_DIAMETER_PX = 2.5


def find_beads(pixels: Pixels, *, um_per_px: float, diameter_um: float = 4) -> NDArray[np.float64]:
    """Return the x and y of each bead in a grey picture. Beads that touch count one each."""
    check_scale(um_per_px)
    diameter_px = diameter_um / um_per_px
    if not MIN_DIAMETER_PX <= diameter_px <= min(pixels.shape) / 8:
        cause = f"a bead of {diameter_um:g} µm would be {diameter_px:.1f} px across"
        raise InputError("beads", cause, "check the diameter, or use another objective")
    return find_spots(pixels, diameter_px, working_px=6, sigma_px=1.4)
