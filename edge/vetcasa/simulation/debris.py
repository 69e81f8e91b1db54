"""What else lies on a slide: specks, yolk and milk globules, round cells, bubbles, scratches."""

import numpy as np

from vetcasa.simulation.cells import Build
from vetcasa.simulation.matter import Floats, Matter, join, log_uniform, ovals, threads, wiggles
from vetcasa.simulation.optics import BRIGHT_FROM_RAD, LAYERS


class _Scatter:
    """Draws each kind of debris. `amount` 1 is a dirty sample; each kind also varies by itself."""

    def __init__(
        self, rng: np.random.Generator, build: Build, size_um: Floats, amount: float, step_um: float
    ) -> None:
        self.rng, self.build, self.size_um, self.step_um = rng, build, size_um, step_um
        self.head_um = build.head_length_um
        self.expected = amount * float(size_um.prod()) / (25 * self.head_um) ** 2

    def places(self, rate: float) -> tuple[int, Floats, Floats]:
        count = int(self.rng.poisson(rate * self.expected * self.rng.gamma(0.8, 1.25)))
        layers = self.rng.choice(LAYERS, count, p=[0.55, 0.28, 0.17]).astype(float)
        return count, self.rng.random((count, 2)) * self.size_um, layers

    def grains(self, centres: Floats, diameter: Floats, phase: Floats, layer: Floats) -> Matter:
        count = len(centres)
        stretch = 1 + self.rng.exponential(0.15, count)
        return ovals(
            centres,
            diameter * stretch,
            diameter / stretch,
            phase,
            layer,
            self.step_um,
            angle=self.rng.uniform(0, 2 * np.pi, count),
            opacity=self.rng.exponential(0.5, count) * (self.rng.random(count) < 0.15),
            taper=self.rng.uniform(0, 0.3, count),
        )

    def _sizes(self, count: int, least: float, most: float) -> Floats:
        """In head lengths. In most samples, little debris is as large as a head."""
        top = most if self.rng.random() < (0.35 if self.build.flat else 0.2) else 0.6
        if self.build.end_on_loss and self.build.dim:
            top = (
                0.55  # larger, it would pass for a head end on, and teach that such heads are dirt
            )
        sizes: Floats = log_uniform(
            self.rng, least, np.where(self.rng.random(count) < 0.04, most, top)
        )
        return sizes

    def smudges(self) -> Matter:
        """Faint, blurred and of any shape: thin flakes, and dust far from focus."""
        count, centres, layer = self.places(25)
        diameter = self.head_um * log_uniform(self.rng, 0.35, 1.4, count)
        phase = min(self.build.head_phase, 0.6) * self.rng.uniform(0.08, 0.4, count)
        return self.grains(centres, diameter, phase, np.minimum(layer + 1, LAYERS - 1))

    def smears(self) -> Matter:
        """Dried or scuffed patches, with a grain that runs one way."""
        count, centres, layer = self.places(1)
        patch = np.arange(count).repeat(self.rng.integers(4, 70, count))
        angle = self.rng.uniform(0, np.pi, count)[patch]
        reach = self.head_um * self.rng.uniform((0.8, 0.15), (4, 1.3), (count, 2))
        offsets = (
            (reach[patch] * self.rng.standard_normal((len(patch), 2)))
            @ (1, 1j)
            * np.exp(1j * angle)
        )
        return ovals(
            centres[patch] + np.c_[offsets.real, offsets.imag],
            self.head_um * log_uniform(self.rng, 0.3, 2.5, len(patch)),
            self.head_um * self.rng.uniform(0.1, 0.3, len(patch)),
            log_uniform(self.rng, 0.1, 0.6, count)[patch] * self.rng.uniform(0.3, 1.5, len(patch)),
            layer[patch],
            self.step_um,
            angle=angle + self.rng.normal(0, 0.25, len(patch)),
        )

    def specks(self) -> Matter:
        count, centres, layer = self.places(110)
        diameter = self.head_um * (0.1 + self.rng.exponential(0.09, count)).clip(0, 0.55)
        return self.grains(centres, diameter, log_uniform(self.rng, 0.15, 1.1, count), layer)

    def globules(self) -> Matter:
        count, centres, layer = self.places(14)
        diameter = self.head_um * self._sizes(count, 0.22, 1.3)
        phase = diameter / self.head_um * log_uniform(self.rng, 0.5, 5, count)
        return ovals(centres, diameter, diameter, phase.clip(0, 3.5), layer, self.step_um)

    def lookalikes(self) -> Matter:
        """As dense as a head and about as large, with no tail."""
        count, centres, layer = self.places(3 if self.build.flat else 9)
        diameter = self.head_um * self._sizes(count, 0.33, 0.65 if self.build.flat else 1.2)
        phase = self.build.head_phase * log_uniform(self.rng, 0.5, 1.8, count)
        return self.grains(centres, diameter, phase, layer)

    def loose_heads(self) -> Matter:
        """Thick heads with no tail, or wrapped in what is left of one. They are not counted."""
        build, rng = self.build, self.rng
        count, centres, layer = self.places(7 * (build.head_phase > BRIGHT_FROM_RAD))
        return ovals(
            centres,
            build.head_length_um * rng.uniform(0.8, 1.9, count),
            build.head_width_um * rng.uniform(0.8, 1.5, count),
            build.head_phase * rng.uniform(0.6, 1.3, count),
            layer,
            self.step_um,
            angle=rng.uniform(0, 2 * np.pi, count),
            taper=rng.uniform(0, 0.3, count),
            wedge=rng.uniform(0, 1.1, count),
            dome=rng.uniform(0.3, 1.2, count),
        )

    def flakes(self) -> Matter:
        """Ragged heaps of grains, from a pair to a raft."""
        count, centres, layer = self.places(7)
        parts = 2 + (log_uniform(self.rng, 1, 7, count) ** 2 * self.rng.random(count)).astype(int)
        heap = np.arange(count).repeat(parts)
        grain_um = self.head_um * self.rng.uniform(0.15, 0.5, count)
        shape = self.rng.normal(0, 0.3, (count, 2, 2)) * (grain_um * np.sqrt(parts))[:, None, None]
        offsets = np.einsum("nij,nj->ni", shape[heap], self.rng.standard_normal((len(heap), 2)))
        return self.grains(
            centres[heap] + offsets,
            grain_um[heap] * self.rng.uniform(0.5, 1.5, len(heap)),
            log_uniform(self.rng, 0.12, 1.4, count)[heap] * self.rng.uniform(0.5, 1.5, len(heap)),
            layer[heap],
        )

    def round_cells(self) -> Matter:
        count, centres, layer = self.places(1.2)
        diameter = self.head_um * self.rng.uniform(1.1, 3.2, count)
        phase = log_uniform(self.rng, 0.25, 2.5, count)
        cell = np.arange(count).repeat(self.rng.integers(0, 14, count))
        granules = self.grains(
            centres[cell] + self.rng.normal(0, 0.18, (len(cell), 2)) * diameter[cell, None],
            diameter[cell] * self.rng.uniform(0.08, 0.3, len(cell)),
            self.rng.uniform(0.3, 1.5, len(cell)),
            layer[cell],
        )
        return join([self.grains(centres, diameter, phase, layer), granules])

    def bands(self, rate: float, length_heads: float, wander: float, rings: bool = False) -> Matter:
        """Scratches and fibres, or with `rings` the rims of bubbles: threads side by side."""
        count, centres, layer = self.places(rate)
        points = int(length_heads * self.head_um / self.step_um)
        turns = wiggles(self.rng, count, points, 8) * self.rng.uniform(0, wander, (count, 1))
        start = self.rng.uniform(0, 2 * np.pi, count)
        turns = turns + start[:, None] + rings * np.linspace(0, 2 * np.pi, points)
        rough = np.exp(wiggles(self.rng, count, points, 30) * (0 if rings else 0.6))
        strands = self.rng.integers(1, 7, count)
        band = np.arange(count).repeat(strands)
        aside = (np.arange(len(band)) - strands.cumsum()[band]) * self.step_um
        return threads(
            centres[band] + aside[:, None] * np.c_[-np.sin(start), np.cos(start)][band],
            turns[band],
            length_heads * self.head_um * self.rng.uniform(0.15, 1, (count, 1))[band],
            self.step_um,
            (log_uniform(self.rng, 0.08, 0.8, (count, 1)) * rough)[band],
            layer[band, None],
            opacity=rings * self.rng.uniform(0, 2, (count, 1))[band],
        )

    def grid(self) -> Matter:
        """The ruling of a counting chamber."""
        reach, pitch = float(np.hypot(*self.size_um)), self.rng.choice([50.0, 100.0])
        offsets = np.arange(-reach / 2, reach / 2, pitch) + self.rng.uniform(0, pitch)
        angles = self.rng.normal(0, 0.05) + np.array([0, np.pi / 2]).repeat(len(offsets))
        starts = (1j * np.tile(offsets, 2) - reach / 2) * np.exp(1j * angles)
        return threads(
            np.c_[starts.real, starts.imag] + self.size_um / 2,
            angles[:, None].repeat(int(reach / self.step_um), axis=1),
            reach,
            self.rng.uniform(0.6, 2),
            self.rng.uniform(0.1, 0.8),
            self.rng.integers(LAYERS),
            opacity=self.rng.uniform(0, 0.6),
        )


def scatter_debris(
    rng: np.random.Generator, build: Build, size_um: Floats, amount: float, step_um: float
) -> tuple[Matter, Matter]:
    """What floats in the sample, and what is fixed to the glass."""
    scatter = _Scatter(rng, build, size_um, amount, step_um)
    floating = [
        scatter.specks(),
        scatter.smudges(),
        scatter.globules(),
        scatter.lookalikes(),
        scatter.loose_heads(),
        scatter.flakes(),
        scatter.round_cells(),
    ]
    fixed = [scatter.smears(), scatter.bands(1.5, 14, 0.7), scatter.bands(0.25, 30, 0, rings=True)]
    if rng.random() < 0.1 * amount:
        fixed.append(scatter.grid())
    return join(floating), join(fixed)


def scatter_globules(
    rng: np.random.Generator, build: Build, size_um: Floats, count: int, step_um: float
) -> Matter:
    """The fat of yolk or milk: round, mostly under half a head across, and at every depth."""
    spread = np.exp(rng.uniform(0.15, 0.5) * rng.standard_normal(count))
    across = (rng.uniform(0.14, 0.36) * spread).clip(
        0.08, 0.55 if rng.random() < 0.7 or build.dim else 1.1
    )
    phase = log_uniform(rng, 0.25, 2) * (across / 0.3) ** rng.random() * rng.uniform(0.5, 1, count)
    layer = rng.choice(LAYERS, count, p=rng.dirichlet([3, 1, 0.7]))
    diameter, centres = build.head_length_um * across, rng.random((count, 2)) * size_um
    return ovals(centres, diameter, diameter, phase.clip(0, 3.5), layer, step_um)


def scatter_impostors(
    rng: np.random.Generator, build: Build, size_um: Floats, count: int, step_um: float
) -> Matter:
    """Ovals that would pass for heads in another sample: much smaller than these, or denser."""
    dense = rng.random(count) < (0.5 * rng.random() if build.flat else 0)
    size = np.where(dense, rng.uniform(0.6, 1.3, count), rng.uniform(0.35, 0.68, count))
    size *= 1 if build.flat else 0.85
    phase = build.head_phase * log_uniform(rng, 0.3, 1.1, count)
    return ovals(
        rng.random((count, 2)) * size_um,
        build.head_length_um * size,
        build.head_length_um * size * rng.uniform(0.4, 0.8, count),
        np.where(dense, rng.uniform(1.3, 3.5, count), phase),
        rng.choice(LAYERS, count, p=[0.5, 0.35, 0.15]),
        step_um,
        angle=rng.uniform(0, 2 * np.pi, count),
        taper=rng.uniform(0, 0.4, count),
    )
