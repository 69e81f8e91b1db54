"""Where each head is, in closed form, at any moment."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.simulation.matter import Floats

CIRCLING_SHARE = 0.2


@dataclass(frozen=True)
class Motion:
    """A head follows an arc at a steady speed and swings from side to side as the tail beats."""

    start_um: Floats
    heading: Floats
    speed_um_s: Floats
    turn_rad_s: Floats
    swing_um: Floats
    """Half the side-to-side range."""
    beat_hz: Floats
    beat_phase: Floats

    @property
    def motile(self) -> NDArray[np.bool_]:
        return self.speed_um_s > 0

    def beat(self, time_s: float) -> Floats:
        return self.beat_phase + 2 * np.pi * self.beat_hz * time_s

    def course(self, time_s: float) -> Floats:
        return self.heading + self.turn_rad_s * time_s

    def positions_um(self, time_s: float) -> Floats:
        half_turn = self.turn_rad_s * time_s / 2
        chord = self.speed_um_s * time_s * np.sinc(half_turn / np.pi)
        swing = 1j * self.swing_um * np.sin(self.beat(time_s)) * np.exp(1j * self.course(time_s))
        moved = chord * np.exp(1j * (self.heading + half_turn)) + swing
        return self.start_um + np.c_[moved.real, moved.imag]


def draw_motion(
    rng: np.random.Generator, start_um: Floats, motile: NDArray[np.bool_], speed_um_s: float
) -> Motion:
    """Draw swimmers and circlers around a typical speed. The other cells lie motionless."""
    count = len(start_um)
    speed = speed_um_s * rng.uniform(0.55, 1.45, count) * motile
    circling = rng.random(count) < CIRCLING_SHARE
    radius_um = np.where(circling, rng.uniform(12, 35, count), rng.uniform(150, 2000, count))
    return Motion(
        start_um=start_um,
        heading=rng.uniform(0, 2 * np.pi, count),
        speed_um_s=speed,
        turn_rad_s=speed / radius_um * rng.choice([-1, 1], count),
        swing_um=rng.uniform(0.8, 2.4, count) * motile,
        beat_hz=rng.uniform(7, 16, count) * motile,
        beat_phase=rng.uniform(0, 2 * np.pi, count),
    )
