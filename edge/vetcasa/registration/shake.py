"""Shake that shows in paths: neighbours that jerk together, as no two swimmers do."""

import math

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.registration import Places

MIN_SDS = 4.5
"""By which the agreement must exceed chance."""


def shared_jerk(frames: NDArray[np.intp], places: Places, jerks: Places, apart: float) -> float:
    """Return the root mean square of what each jerk shares with that of the next row, or 0 if
    chance explains it.

    Rows, since a rolling shutter moves each row as one. Places closer than `apart` may lie on
    one cell, and are not compared.
    """
    order = np.lexsort((places.imag, frames))
    frames, places, jerks = frames[order], places[order], jerks[order]
    products = jerks[1:] * jerks[:-1].conj()
    is_pair = (frames[1:] == frames[:-1]) & (np.abs(np.diff(places)) > apart) & (products != 0)
    if not is_pair.any():
        return 0
    cosines = products.real[is_pair] / np.abs(products[is_pair])
    if cosines.sum() < MIN_SDS * math.sqrt(len(cosines) / 2):
        return 0
    # The lesser of two jerks, so that a swimmer's beat does not swell the size of a slight shake.
    sizes = np.abs(jerks)
    lesser = np.minimum(sizes[1:], sizes[:-1])[is_pair]
    return math.sqrt(max(float(np.mean(cosines * lesser**2)), 0))
