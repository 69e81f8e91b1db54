"""The cells' bodies: a head that rolls, a midpiece, a beating tail, and the common defects."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.simulation.matter import Floats, Matter, join, log_uniform, ovals, threads, wiggles
from vetcasa.simulation.motion import Motion
from vetcasa.simulation.optics import BRIGHT_FROM_RAD

FLAT_FROM_UM = 6
"""Livestock heads are thin paddles. The shorter heads of men and stallions are plump."""


@dataclass(frozen=True)
class Build:
    """What the cells of one sample have in common."""

    head_length_um: float
    head_width_um: float
    tail_length_um: float
    head_phase: float
    tail_phase: float
    tail_fade: float
    """How quickly a tail leaves the focal plane: 0 shows all of it, 5 only the midpiece."""
    end_on_loss: float
    """The share of the heads seen end on whose tails, pointing out of focus, do not show."""
    variety: float
    """The relative spread of head sizes."""
    defect_share: float
    misshapen_share: float = 0

    @property
    def flat(self) -> bool:
        return self.head_length_um > FLAT_FROM_UM

    @property
    def dim(self) -> bool:
        """Whether plump heads stay dark. Contrast is then low, and a tail off focus vanishes."""
        return not self.flat and self.head_phase < BRIGHT_FROM_RAD


class Cells:
    def __init__(
        self,
        rng: np.random.Generator,
        build: Build,
        motion: Motion,
        layer: NDArray[np.int64],
        pinhead: NDArray[np.bool_],
        step_um: float,
    ) -> None:
        self.motion, self.pinhead, self._layer, self._step_um = motion, pinhead, layer, step_um
        count, motile = len(layer), motion.motile

        def spread(amount: float) -> Floats:
            return np.exp(amount * rng.standard_normal(count).clip(-2.2, 2.2))

        size = spread(build.variety) * np.where(pinhead, rng.uniform(0.1, 0.38, count), 1)
        odd = (rng.random(count) < build.defect_share * (0.05 if build.flat else 0.4)) & ~pinhead
        size *= np.where(odd, rng.uniform(0.85, 1.6, count), 1)
        self._length = build.head_length_um * size * spread(build.variety / 2)
        self._width = build.head_width_um * size * spread(build.variety / 2)
        # A plump head that points up or down looks round.
        tipped = 0.05 + 0.3 * build.end_on_loss
        upright = rng.random(count) < (0 if build.flat else tipped + 0.6 * rng.beta(1, 2.5))
        self._length = np.where(upright, self._width * rng.uniform(1, 1.25, count), self._length)
        self._phase = build.head_phase * spread(rng.uniform(0.06, 0.22))
        self._phase = np.where(pinhead, rng.uniform(0.25, 0.9, count), self._phase)
        self._taper = rng.uniform(0.05, 0.4) * spread(0.3) * (1 if build.flat else 0.4)
        self._wedge = rng.uniform(0, 0.8) * spread(0.35)
        self._dome = rng.uniform(0.05, 0.35) if build.flat else rng.uniform(0.3, 0.6)
        self._edge_on: float | Floats = (
            rng.uniform(0.35, 0.7) if build.flat else rng.uniform(0.6, 0.85)
        )
        tilted = motile | (rng.random(count) < 0.15)
        self._roll = rng.uniform(0, np.pi, count) * tilted
        self._roll_rad_s = np.pi * motion.beat_hz * (rng.random(count) < rng.uniform(0.3, 1))
        self._yaw = rng.uniform(0.1, 0.55, count) * motile
        self._grow_tails(rng, build, upright)
        if build.misshapen_share:
            self._deform(rng, (rng.random(count) < build.misshapen_share) & ~pinhead)

    def _deform(self, rng: np.random.Generator, chosen: NDArray[np.bool_]) -> None:
        """Make heads round, narrow, pear-shaped, swollen or pale."""
        count = int(chosen.sum())
        swelling = np.where(rng.random(count) < 0.12, rng.uniform(1.2, 1.9, count), 1)
        self._length[chosen] *= swelling * rng.uniform(0.85, 1.25, count)
        self._width[chosen] *= swelling * rng.uniform(0.85, 1.4, count)
        self._edge_on = self._edge_on * np.where(chosen, 0.7, 1)
        self._roll[chosen] = rng.uniform(0, np.pi, count)
        self._taper[chosen] = rng.uniform(-0.3, 0.7, count)
        self._wedge[chosen] = rng.uniform(-0.3, 1.4, count)
        self._phase[chosen] *= rng.uniform(0.7, 1.3, count)

    def _grow_tails(
        self, rng: np.random.Generator, build: Build, upright: NDArray[np.bool_]
    ) -> None:
        count, motile = len(self._layer), self.motion.motile[:, None]
        points = int(build.tail_length_um / self._step_um) + 8
        along = np.linspace(0, 1, points, dtype=np.float32)

        def each(low: float, high: float) -> Floats:
            return rng.uniform(low, high, (count, 1)).astype(np.float32)

        self._tail_length = build.tail_length_um * each(0.8, 1.1)
        self._wave = 2 * np.pi * along * each(0.9, 1.8)
        self._wave_size = motile * each(0.25, 1.0) * (0.15 + along)
        bends = wiggles(rng, count, points) * log_uniform(rng, 0.08, 0.9, (count, 1))
        defect = rng.choice(5, (count, 1)) * (each(0, 1) < build.defect_share * (1.3 - motile))
        side = np.sign(each(-1, 1))
        hairpin = np.pi * np.clip((along - each(0.08, 0.26)) / each(0.02, 0.12), 0, 1)
        coil = each(2.8, 6.5) ** 2 * np.clip(along - each(0, 0.25), 0, 1)
        kink = each(0.4, 1.6) + 0 * along
        self._bends = bends + side * np.select(
            [defect == k for k in (1, 2, 3)], [hairpin, coil, kink]
        )

        midpiece = rng.uniform(0.17, 0.27) if build.flat else rng.uniform(0.08, 0.2)
        thick = np.clip((midpiece - along) / 0.06 + 0.5, 0, 1)
        neck = rng.uniform(0, 0.7) * np.exp(-along * build.tail_length_um / 2.5)
        principal_um = rng.uniform(0.3, 0.65) * (1 - 0.7 * along)
        self._tail_width = thick * rng.uniform(0.65, 1.05) + (1 - thick) * principal_um + neck
        in_focus = np.exp(
            -build.tail_fade * each(0.2, 1.6) * along - wiggles(rng, count, points) ** 2 / 3
        )
        # A loose paddle is still plainly a head. A loose plump head cannot be told from debris.
        loose = (defect == 4) & ~motile & build.flat
        loss = 0.06 * build.tail_fade + build.end_on_loss * upright[:, None]
        lost = each(0, 1) < build.dim * loss
        hidden = (loose | lost) & ~self.pinhead[:, None]
        self._tail_phase = build.tail_phase * each(0.7, 1.3) * in_focus * ~hidden

        self._droplet = np.flatnonzero(
            rng.random(count) < build.defect_share * (0.7 if build.flat else 1.2)
        )
        place = rng.uniform(0.02, midpiece * 1.3, len(self._droplet)).clip(max=midpiece)
        self._droplet_point = self._droplet * points + (place * points).astype(int)
        self._droplet_um = rng.uniform(1.2, 2.8, len(self._droplet))
        self._droplet_phase = build.tail_phase * rng.uniform(1, 3.5, len(self._droplet))

    def _pose(self, time_s: float) -> tuple[Floats, Floats]:
        """Each head's direction, and the share of its width that shows."""
        angle = self.motion.course(time_s) + self._yaw * np.sin(self.motion.beat(time_s) + 0.8)
        roll = self._roll + self._roll_rad_s * time_s
        return angle, np.hypot(np.cos(roll), self._edge_on * np.sin(roll))

    def box_sizes_um(self, time_s: float) -> Floats:
        angle, shown = self._pose(time_s)
        cos, sin, width = np.cos(angle), np.sin(angle), self._width * shown
        return np.c_[
            np.hypot(self._length * cos, width * sin), np.hypot(self._length * sin, width * cos)
        ]

    def matter(self, centres_um: Floats, time_s: float) -> Matter:
        angle, shown = self._pose(time_s)
        heads = ovals(
            centres_um,
            self._length,
            self._width * shown,
            self._phase / shown,
            self._layer,
            self._step_um,
            angle=angle,
            taper=self._taper,
            wedge=self._wedge,
            dome=self._dome,
        )
        necks = centres_um - (self._length * 0.48)[:, None] * np.c_[np.cos(angle), np.sin(angle)]
        beat = self.motion.beat(time_s)[:, None] % (2 * np.pi)
        yaw = (angle - self.motion.course(time_s))[:, None] * np.exp(-self._wave / 1.5)
        wave = self._wave_size * np.sin(self._wave - beat.astype(np.float32))
        directions = (self.motion.course(time_s) + np.pi)[:, None] + yaw + self._bends + wave
        tails = threads(
            necks,
            directions,
            self._tail_length,
            self._tail_width,
            self._tail_phase,
            self._layer[:, None],
        )
        droplets = ovals(
            np.c_[tails.x[self._droplet_point], tails.y[self._droplet_point]],
            self._droplet_um,
            self._droplet_um,
            self._droplet_phase,
            self._layer[self._droplet],
            self._step_um,
        )
        return join([heads, tails, droplets])
