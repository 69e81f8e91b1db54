"""Telling movement from position noise and Brownian motion."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vetcasa.motility.paths import Indices, Positions
from vetcasa_native.motility.movement import find_movement

DIFFUSION_UM2_S = 0.4
"""The most Brownian motion allowed for: several times that of a bare head in warm water."""

STILL_SDS = 4
"""One dead cell in 3,000 goes further than this many standard deviations."""
MIN_STILL_SHARE = 0.1
MIN_SCREENED_S = 0.25
MIN_SCREENED_POINTS = 5


@dataclass(frozen=True, slots=True)
class Screening:
    """One entry per stretch of path."""

    duration_s: NDArray[np.float64]
    is_long: NDArray[np.bool_]
    """Long enough for `moves` and `wobbles` to mean something."""
    velocity_um_s: Positions
    """Of the straight line that fits best."""
    scatter_um: NDArray[np.float64]
    """About that line."""
    jitter_um: NDArray[np.float64]
    """Roughness from frame to frame, per axis: the position noise of a still cell."""
    surge_um: NDArray[np.float64]
    """The same in the direction where a swimmer's beat adds least to it."""
    moves: NDArray[np.bool_]
    wobbles: NDArray[np.bool_]
    """It still moves with that line taken away: it beats or it turns."""


def screen(
    times_s: NDArray[np.float64],
    positions_um: Positions,
    first: Indices,
    last: Indices,
    max_noise_um: float = np.inf,
) -> Screening:
    velocity_um_s = np.empty(len(first), np.complex128)
    spreads_um, verdicts = np.empty((len(first), 3)), np.empty((len(first), 2), np.uint8)
    find_movement(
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
    is_long = (duration_s >= MIN_SCREENED_S) & (points >= MIN_SCREENED_POINTS)
    scatter_um, jitter_um, surge_um = spreads_um.T
    spreads, wobbles = verdicts.T.astype(bool)
    # Slow steady progress shows sooner in the fitted line. Few points understate the scatter.
    noise_um = scatter_um * np.sqrt(0.5 + 8 / points)
    progress_um = np.abs(velocity_um_s) * duration_s
    moves = spreads | (progress_um > STILL_SDS * progress_sd_um(noise_um, points, duration_s))
    return Screening(
        duration_s, is_long, velocity_um_s, scatter_um, jitter_um, surge_um, moves, wobbles
    )


def progress_sd_um(noise_um: ArrayLike, points: ArrayLike, duration_s: ArrayLike) -> Any:
    """How far the line fitted to a dead cell's path runs along one axis, by chance."""
    noise_um2 = 12 * np.square(noise_um) / points
    return np.sqrt(noise_um2 + 2.4 * np.multiply(DIFFUSION_UM2_S, duration_s))


def still_reach_um(noise_um: float, duration_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """The distance from first to last point within which a dead cell stays."""
    return STILL_SDS * np.sqrt(2 * noise_um**2 + 2 * DIFFUSION_UM2_S * duration_s)


class NoiseGauge:
    """A field's position noise per axis, from the best evidence that it offers."""

    def __init__(self) -> None:
        # Sums of medians and their weights: still cells, then swimmers, then scraps of track.
        self._sums = np.zeros((3, 2))

    def add(self, screening: Screening) -> None:
        still = screening.is_long & ~screening.moves
        scraps = screening.jitter_um[~screening.is_long]
        samples = screening.jitter_um[still], screening.surge_um[screening.is_long], scraps
        for sums, values in zip(self._sums, samples, strict=True):
            if len(values := np.sort(values[np.isfinite(values)])):
                sums += values[(len(values) - 1) // 2] * len(values), len(values)

    @property
    def noise_um(self) -> float | None:
        still, swimming, scraps = self._sums.tolist()
        # Where nearly all swim, the few that seem still may be twitching faster than the camera.
        sources = [still] if still[1] >= MIN_STILL_SHARE * swimming[1] else []
        return next((total / count for total, count in [*sources, swimming, scraps] if count), None)
