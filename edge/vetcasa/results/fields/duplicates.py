"""Whether two fields show the same cells: a copy of a clip, or one place filmed twice.

The evidence is where the cells lie. Pictures would mislead, since all the fields of one
microscope share its shading and dust. A match must be one that chance does not explain.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import Grade, MeasuredField, is_motile
from vetcasa.results.fields.estimates import motile_tally

REACH_UM_AND_MIN_SHARED = ((3.0, 4), (8.0, 8))
"""How near two dead cells must lie, and how many at least.

Brownian motion takes a cell about 3 µm in a minute, and swimmers nudge it farther. Fewer cells
might be dust on the optics, which lies at the same place in every field.
"""
FALSE_MATCH_CHANCE = 1e-6
_PROBES = 64
_OPENING_S = 0.25
_GRID = 512

Places = NDArray[Any]
"""Positions in µm, as x + iy."""


def same_fields(field: MeasuredField, others: Mapping[int, MeasuredField]) -> tuple[int, ...]:
    """Return the numbers of the others that show the same cells as `field`."""
    windows = field.motility.windows.tobytes()
    dead, checksum = _dead_places(field), field.observation.checksum
    return tuple(
        number
        for number, other in others.items()
        if (windows and windows == other.motility.windows.tobytes())
        or (windows and checksum and checksum == other.observation.checksum)
        or same_places(dead, _dead_places(other))
        or _overlap_in_time(field, other)
    )


def same_places(one: Places, other: Places) -> bool:
    """Tell whether half of two sets of motionless objects coincide, if need be after a shift."""
    fewer, more = sorted((one, other), key=len)
    return any(_coincide(fewer, more, *test) for test in REACH_UM_AND_MIN_SHARED)


def _coincide(fewer: Places, more: Places, reach_um: float, min_shared: int) -> bool:
    if len(fewer) < max(min_shared, len(more) / 2):
        return False
    probes = fewer[:: math.ceil(len(fewer) / _PROBES)]
    is_alone = (np.abs(fewer - probes[:, None]) < 2 * reach_um).sum(axis=1) == 1
    if len(probes := probes[is_alone]) < min_shared:  # any clump can be laid over any other
        return False
    offsets = more - probes[:, None]
    needed = max(min_shared, len(probes) * len(more) / len(fewer) / 2)

    def shared(shift: complex) -> int:
        return int((np.abs(offsets - shift).min(axis=1) < reach_um).sum())

    for shift, trials in ((0j, 1), (_commonest(offsets.ravel(), reach_um), offsets.size)):
        if (count := shared(shift)) >= needed:
            # Rows of objects match at many shifts. The wrong ones show how well.
            wrong = shift + 3 * reach_um * np.exp(2j * np.pi * np.arange(12) / 12)
            chance = max(
                float(np.mean([*map(shared, wrong)])) / len(probes),
                len(more) * math.pi * reach_um**2 / _extent_um2(np.r_[fewer, more]),
            )
            if _is_beyond_chance(count, len(probes), chance, trials):
                return True
    return False


def _overlap_in_time(one: MeasuredField, other: MeasuredField) -> bool:
    """Tell whether either field begins at a moment that the other shows too."""
    tallies = motile_tally([one, other])[0]
    if 2 * min(tallies, default=0) < max(tallies, default=0):  # a copy has as many swimmers
        return False
    return any(_passes_through(a, _first_swimmers(b)) for a, b in ((one, other), (other, one)))


def _passes_through(field: MeasuredField, places: Places) -> bool:
    """Tell whether some frame has cells at half of these places, as a trimmed copy does.

    A field from the store has no tracks, and matches nothing. Only a camera can add to those.
    """
    seen = field.observation
    if len(places) < 2:
        return False
    step_um = max(seen.um_per_px, 1)  # more than a change of codec moves a head

    def squares(x_um: NDArray[Any], y_um: NDArray[Any]) -> NDArray[np.intp]:
        rows, columns = ((axis / step_um).astype(np.intp) & (_GRID - 1) for axis in (y_um, x_um))
        return rows * _GRID + columns

    steps = step_um * np.arange(-1, 2)
    near = places[:, None, None] + steps[:, None] + 1j * steps
    probe_at = np.zeros(_GRID**2, np.uint8)
    probe_at[squares(near.real, near.imag)] = 1 + np.arange(len(places))[:, None, None]
    best = 0
    for points in seen.tracks.chunks():
        probes = probe_at[squares(points["x"] * seen.um_per_px, points["y"] * seen.um_per_px)]
        met = np.unique(points["frame"][probes > 0].astype(np.int64) << 8 | probes[probes > 0])
        best = max(best, np.unique(met >> 8, return_counts=True)[1].max(initial=0))
    area_um2 = _extent_um2(places, most_um=_GRID * step_um)
    chance = field.motility.cells_per_frame * (3 * step_um) ** 2 / area_um2
    is_most = best >= len(places) / 2
    return is_most and _is_beyond_chance(best, len(places), chance, len(seen.frame_indices))


def _dead_places(field: MeasuredField) -> Places:
    """Where the motionless cells lie as the field begins."""
    windows, seen = field.motility.windows, field.observation
    last = windows["first_frame"].min(initial=2**30) + _OPENING_S * seen.fps
    dead = windows[(windows["grade"] == Grade.STATIC) & (windows["first_frame"] <= last)]
    return (dead["x"] + 1j * dead["y"]) * seen.um_per_px


def _first_swimmers(field: MeasuredField) -> Places:
    """Where the motile cells are in the first frame."""
    windows = field.motility.windows
    first = windows["first_frame"] == windows["first_frame"].min(initial=2**30)
    swimmers = windows[first & is_motile(windows)]
    swimmers = swimmers[:: 1 + len(swimmers) // _PROBES]
    return (swimmers["x"] + 1j * swimmers["y"]) * field.observation.um_per_px


def _commonest(offsets: Places, reach_um: float) -> complex:
    """Return the offset that most pairs of objects have."""
    rough = offsets / (2 * reach_um)
    keys = np.rint(rough.real).astype(np.int64) * 2**24 + np.rint(rough.imag).astype(np.int64)
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    near = offsets[np.abs(offsets - offsets[firsts[counts.argmax()]]) < 2 * reach_um]
    return complex(np.median(near.real), np.median(near.imag))


def _extent_um2(places: Places, most_um: float = math.inf) -> float:
    sides_um = np.clip([np.ptp(places.real), np.ptp(places.imag)], 10, most_um)
    return float(sides_um.prod())


def _is_beyond_chance(matches: int, tries: int, chance: float, trials: int) -> bool:
    """Tell whether so many matches, each of that chance, would hardly occur in any trial."""
    tail = sum(
        math.comb(tries, k) * chance**k * (1 - chance) ** (tries - k)
        for k in range(matches, tries + 1)
    )
    return chance < 1 and tail * trials < FALSE_MATCH_CHANCE
