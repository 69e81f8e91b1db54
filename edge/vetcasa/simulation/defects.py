"""Cells with droplets, reflexes, bent and coiled tails or no tail, and which has which."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.forms import DEFECTS, FIELD_FORMS
from vetcasa.core.records import CellClass
from vetcasa.simulation.cells import Build, Cells
from vetcasa.simulation.matter import Floats, log_uniform, wiggles
from vetcasa.simulation.slide import Sample, Slide

FURTHEST_BEND_UM = 21
"""From the neck. Further along, a living cell's tail is too faint to show a bend."""


class DefectiveCells(Cells):
    """Each cell has one of `FIELD_FORMS`. A swimmer is as likely as a dead cell to have each
    defect, except that a loose head cannot swim."""

    def give_forms(
        self, rng: np.random.Generator, build: Build, shares: Mapping[str, float], care: float
    ) -> None:
        """Grow the tails anew, with each defect in its share of the cells."""
        self.forms = _draw_forms(rng, shares, self.motion.motile)
        count, points = self._bends.shape
        along_um = np.linspace(0, 1, points, dtype=np.float32) * self._tail_length
        swims = self.motion.motile[:, None]

        def each(low: float, high: float) -> Floats:
            return rng.uniform(low, high, (count, 1)).astype(np.float32)

        def has(form: str) -> NDArray[np.bool_]:
            return (self.forms == FIELD_FORMS.index(form))[:, None]

        def turn(start_um: Floats, length_um: Floats) -> Floats:
            return np.clip((along_um - start_um) / length_um, 0, 1)

        self._length = self._length * each(0.9, 1.18)[:, 0]
        self.midpiece_um = rng.uniform(*(8.5, 13.5) if build.flat else (7.5, 10.5))
        midpiece_um = self.midpiece_um * each(0.9, 1.1)

        # A sound tail may curve far, as a hyperactivated cell's does, but never sharply.
        arc = each(-1, 1) ** 3 * rng.uniform(0.3, 2.4) * turn(each(0, 4), each(14, 30))
        hook = (
            (each(0, 1) < rng.uniform(-0.2, 0.5)) * each(-2.3, 2.3) * turn(each(0, 3), each(12, 20))
        )
        curves = np.where(hook, hook, arc) + wiggles(rng, count, points) * log_uniform(
            rng, 0.05, 0.45, (count, 1)
        )
        reflex_um, loop_um = midpiece_um * each(0.55, 1), each(1.5, 5.5)
        reflex = each(2.75, 3.45) * turn(reflex_um, loop_um)
        in_midpiece = each(0, 1) < 0.4
        bend = np.where(
            in_midpiece,
            each(1.25, 2.1) * turn(midpiece_um * each(0.35, 1), each(0.4, 1.4)),
            each(1.5, 3.2)
            * turn(midpiece_um + 3 + each(0, 1) * (FURTHEST_BEND_UM - 5 - midpiece_um), each(1, 3)),
        )
        coiled_um = np.maximum(along_um - midpiece_um * each(0.15, 1.1), 0)
        coil = coiled_um / each(1.5, 4.2) * (1 + each(0, 0.012) * coiled_um)
        folded = [has("midpiece_reflex"), has("bent_tail"), has("coiled_tail")]
        is_folded = np.any(folded, axis=0)
        self._bends = curves * np.where(is_folded, 0.4, 1)
        self._bends += np.sign(each(-1, 1)) * np.select(folded, [reflex, bend, coil])
        self._wave_size = self._wave_size * np.where(is_folded, 0.5, 1)

        thick = 1 - turn(midpiece_um - 1, each(1.5, 3) * rng.uniform(1, 3))
        # Seen edge on, a head runs into its midpiece with no waist, and is not a droplet.
        neck_um = rng.uniform(0.1, 1.9 - 0.7 * care) * each(0.4, 1.3)
        neck = neck_um * np.exp(-along_um / (rng.uniform(1.5, 5) * each(0.7, 1.3)))
        principal_um = rng.uniform(0.14 + 0.16 * care, 0.5) * (1 - 0.7 * along_um / 50).clip(0.1)
        girth_um = rng.uniform(0.65, 1) * (1 - rng.uniform(0, 0.35) * turn(0 * thick, midpiece_um))
        self._tail_width = thick * girth_um + (1 - thick) * principal_um + neck
        fade = build.tail_fade * each(0.1, 0.9 - 0.4 * care) * np.where(has("coiled_tail"), 0.4, 1)
        in_focus = np.exp(-fade * along_um / 50 - wiggles(rng, count, points) ** 2 / 8 * swims)
        tail_phase = build.tail_phase * rng.uniform(0.55, 0.9) * each(0.75, 1.25)
        self._tail_phase = tail_phase * in_focus * ~has("detached_head")

        # Most reflexes hold a droplet in their loop, and count as reflexes all the same.
        beaded = [has("proximal_droplet"), has("distal_droplet"), folded[0] & (each(0, 1) < 0.6)]
        places_um = [each(1.3, 3.2), midpiece_um * each(0.6, 1.12), reflex_um + loop_um / 2]
        self._droplet = np.flatnonzero(np.any(beaded, axis=0))
        point = (np.select(beaded, places_um) / self._tail_length * points).astype(int)
        self._droplet_point = self._droplet * points + point[self._droplet, 0]
        across_um = rng.uniform(1.55 + 0.25 * care, 2.3) * each(0.85, 1.2)
        self._droplet_um = (across_um * np.where(beaded[0], 1.25, 1))[self._droplet, 0]
        density = log_uniform(rng, 0.6 + 0.5 * care, 2.2) * each(0.7, 1.35)
        density = np.where(beaded[0], np.maximum(density, 1), density)
        self._droplet_phase = (tail_phase * density)[self._droplet, 0].clip(max=1.4)

    def tail_directions(self, time_s: float) -> Floats:
        """Return the angle at which each tail leaves its head."""
        return self._pose(time_s)[0] + np.pi

    @property
    def layers(self) -> NDArray[np.int64]:
        return self._layer


def _draw_forms(
    rng: np.random.Generator, shares: Mapping[str, float], motile: NDArray[np.bool_]
) -> NDArray[np.int64]:
    *attached, loose = (shares.get(name, 0) for name in DEFECTS)
    if set(shares) - set(DEFECTS) or min(*attached, loose) < 0 or sum(shares.values()) > 1:
        raise ValueError(f"defects are shares, of at most 1 in all, of {', '.join(DEFECTS)}")
    odds = np.array([max(1 - sum(shares.values()), 1e-9), *attached])
    forms = rng.choice(len(odds), len(motile), p=odds / odds.sum())
    is_loose = ~motile & (rng.random(len(motile)) * (~motile).sum() < loose * len(motile))
    return np.where(is_loose, FIELD_FORMS.index("detached_head"), forms)


class DefectSlide(Slide):
    """A slide whose cells have known forms. `defects` has the share of each of `DEFECTS`."""

    cells: DefectiveCells

    def __init__(
        self,
        rng: np.random.Generator,
        sample: Sample,
        size_px: tuple[int, int],
        um_per_px: float,
        contrast: str,
        care: float,
        defects: Mapping[str, float],
    ) -> None:
        self._defects = defects
        super().__init__(rng, sample, size_px, um_per_px, contrast, care)

    def _populate(
        self, rng: np.random.Generator, sample: Sample, build: Build, step_um: float, care: float
    ) -> None:
        super()._populate(rng, sample, build, step_um, care)
        layers = rng.choice(3, len(self.classes), p=rng.dirichlet([8, 2.5 - care, 0.3]))
        pinhead = self.classes == CellClass.PINHEAD
        self.cells = DefectiveCells(rng, build, self.cells.motion, layers, pinhead, step_um)
        self.cells.give_forms(rng, build, self._defects, care)

    def debris_px(self) -> Floats:
        """Return points that lie on floating debris at time 0, in view or not."""
        places_um = np.c_[self._floating.x, self._floating.y] % self._arena_um - self._margin_um
        return places_um[self._floating.phase > 0.2] / self.um_per_px
