"""Telling movement from position noise and Brownian motion."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vetcasa.core.registration import Places
from vetcasa.registration.paths import Indices
from vetcasa_native.registration import movement

DIFFUSION_UM2_S = 0.4
"""The most Brownian motion allowed for: several times that of a bare head in warm water."""

STATIC_SDS = 4
"""One dead cell in 3,000 goes further than this many standard deviations."""
MIN_STATIC_SHARE = 0.1
MIN_LONG_S = 0.25
MIN_LONG_POINTS = 5


@dataclass(frozen=True, slots=True)
class Movement:
    """One entry per stretch of path."""

    duration_s: NDArray[np.float64]
    is_long: NDArray[np.bool_]
    """Long enough for `moves` and `wobbles` to mean something."""
    velocity_um_s: Places
    """Of the straight line that fits best."""
    scatter_um: NDArray[np.float64]
    """About that line."""
    jitter_um: NDArray[np.float64]
    """Roughness from frame to frame, per axis: the position noise of a static cell."""
    surge_um: NDArray[np.float64]
    """The same in the direction where a swimmer's beat adds least to it."""
    moves: NDArray[np.bool_]
    wobbles: NDArray[np.bool_]
    """It still moves with that line taken away: it beats or it turns."""


def find_movement(
    times_s: NDArray[np.float64],
    positions_um: Places,
    first: Indices,
    last: Indices,
    max_noise_um: float = np.inf,
) -> Movement:
    """Return whether and how each stretch of path moves, from its `first` point to its `last`."""
    velocity_um_s = np.empty(len(first), np.complex128)
    spreads_um, verdicts = np.empty((len(first), 3)), np.empty((len(first), 2), np.uint8)
    movement.find_movement(
        times_s,
        positions_um,
        first,
        last,
        DIFFUSION_UM2_S,
        max_noise_um,
        velocity_um_s,
        spreads_um,
        verdicts,
    )
    duration_s = times_s[last] - times_s[first]
    points = last - first + 1
    is_long = (duration_s >= MIN_LONG_S) & (points >= MIN_LONG_POINTS)
    scatter_um, jitter_um, surge_um = spreads_um.T
    spreads, wobbles = verdicts.T.astype(bool)
    # Slow steady progress shows sooner in the fitted line. Few points understate the scatter.
    noise_um = scatter_um * np.sqrt(0.5 + 8 / points)
    progress_um = np.abs(velocity_um_s) * duration_s
    moves = spreads | (progress_um > STATIC_SDS * progress_sd_um(noise_um, points, duration_s))
    return Movement(
        duration_s, is_long, velocity_um_s, scatter_um, jitter_um, surge_um, moves, wobbles
    )


def progress_sd_um(noise_um: ArrayLike, points: ArrayLike, duration_s: ArrayLike) -> Any:
    """Return how far the line fitted to a dead cell's path runs along one axis, by chance."""
    noise_um2 = 12 * np.square(noise_um) / points
    return np.sqrt(noise_um2 + 2.4 * np.multiply(DIFFUSION_UM2_S, duration_s))


def static_reach_um(noise_um: float, duration_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the distance from first to last point within which a dead cell stays."""
    return STATIC_SDS * np.sqrt(2 * noise_um**2 + 2 * DIFFUSION_UM2_S * duration_s)


class NoiseGauge:
    """A field's position noise per axis, from the best evidence that it offers."""

    def __init__(self) -> None:
        # Sums of medians and their weights: static cells, then swimmers, then scraps of track.
        self._sums = np.zeros((3, 2))

    def add(self, found: Movement) -> None:
        static = found.is_long & ~found.moves
        scraps = found.jitter_um[~found.is_long]
        samples = found.jitter_um[static], found.surge_um[found.is_long], scraps
        for sums, values in zip(self._sums, samples, strict=True):
            if len(values := np.sort(values[np.isfinite(values)])):
                sums += values[(len(values) - 1) // 2] * len(values), len(values)

    @property
    def noise_um(self) -> float | None:
        static, swimming, scraps = self._sums.tolist()
        # Where nearly all swim, the few that seem static may be twitching faster than the camera.
        sources = [static] if static[1] >= MIN_STATIC_SHARE * swimming[1] else []
        return next((total / count for total, count in [*sources, swimming, scraps] if count), None)
