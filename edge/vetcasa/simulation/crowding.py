"""How heads lie against each other. Each function moves cells' starting places, in place."""

import numpy as np
from numpy.typing import NDArray

from vetcasa.simulation.matter import Floats
from vetcasa.simulation.motion import Motion


def pair_up(
    rng: np.random.Generator, motion: Motion, cells: NDArray[np.intp], head_um: Floats
) -> None:
    """Lay each of `cells` against some other head, often side by side."""
    for cell in cells:
        other, bearing = rng.integers(len(motion.heading)), rng.uniform(0, 2 * np.pi)
        along, across = head_um * (np.cos(bearing), np.sin(bearing)) * rng.uniform(0.85, 1.35)
        offset = complex(along, across) * np.exp(1j * motion.heading[other])
        motion.start_um[cell] = motion.start_um[other] + (offset.real, offset.imag)
        motion.heading[cell] = motion.heading[other] + rng.normal(0, rng.choice([0.35, 2]))


def part(rng: np.random.Generator, motion: Motion, arena_um: Floats, least_um: float) -> None:
    """Move away heads that lie on top of another: solid heads seldom do."""
    for _ in range(2):
        places = motion.positions_um(0) @ (1, 1j)
        order = np.argsort(places.real)
        covered = np.zeros(len(order), bool)
        for lag in range(1, len(order)):
            gaps = places[order[lag:]] - places[order[:-lag]]
            if gaps.real.min() > least_um:
                break
            covered[order[lag:]] |= np.abs(gaps) < least_um
        motion.start_um[covered] = rng.random((covered.sum(), 2)) * arena_um


def pile_up(
    rng: np.random.Generator,
    motion: Motion,
    cells: NDArray[np.intp],
    centre_um: Floats,
    head_um: Floats,
) -> None:
    """Stick `cells` together by their heads, with the tails pointing outward."""
    spread_um = np.sqrt(len(cells) * head_um.prod()) * rng.uniform(0.17, 0.27)
    offsets = rng.normal(0, spread_um, (len(cells), 2))
    motion.start_um[cells] = centre_um + offsets
    motion.heading[cells] = np.arctan2(*-offsets.T[::-1]) + rng.normal(0, 0.7, len(cells))
