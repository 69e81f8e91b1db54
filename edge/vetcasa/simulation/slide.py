"""A loaded slide under a microscope: the one scene behind both stills and video."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass, Pixels
from vetcasa.simulation.camera import draw_camera
from vetcasa.simulation.cells import FLAT_FROM_UM, Build, Cells
from vetcasa.simulation.crowding import pair_up, part, pile_up
from vetcasa.simulation.debris import scatter_debris, scatter_globules, scatter_impostors
from vetcasa.simulation.matter import Floats, join, log_uniform, ovals
from vetcasa.simulation.motion import draw_motion
from vetcasa.simulation.optics import BRIGHT_FROM_RAD, LAYERS, draw_optics

CLUSTER_CELLS = 8
"""Cells stuck together make a cluster from this many; smaller groups are counted one by one."""


@dataclass(frozen=True)
class Sample:
    head_length_um: float
    head_width_um: float
    tail_length_um: float
    cells: float
    """The mean number in view, besides pinheads and clusters."""
    motile_fraction: float
    speed_um_s: float
    debris: float = 0.2
    """0 is clean, 1 dirty."""
    pinhead_share: float = 0
    touching_share: float = 0
    """Cells that lie head to head with another."""
    clusters: int = 0
    globules_per_mm2: float = 0
    """Of an extender made with yolk or milk."""
    impostors_per_mm2: float = 0
    misshapen_share: float = 0
    spacing: float = 0.8
    """In head widths, how near two heads seldom come. In a deep chamber they overlap more."""


class Slide:
    """Cells swim on a torus a little larger than the view, so their density never changes."""

    def __init__(
        self,
        rng: np.random.Generator,
        sample: Sample,
        size_px: tuple[int, int],
        um_per_px: float,
        contrast: str,
        care: float,
    ) -> None:
        self.um_per_px, self.shape = um_per_px, (size_px[1], size_px[0])
        self.view_um = np.array(size_px) * um_per_px
        self._margin_um = sample.tail_length_um * 0.6
        self._arena_um = self.view_um + 2 * self._margin_um
        step_um = 0.8 * um_per_px
        build = _draw_build(rng, sample, care)
        self._populate(rng, sample, build, step_um, care)
        self._floating, fixed = scatter_debris(rng, build, self._arena_um, sample.debris, step_um)
        for scatter, per_mm2 in (
            (scatter_globules, sample.globules_per_mm2),
            (scatter_impostors, sample.impostors_per_mm2),
        ):
            if count := round(per_mm2 * self._arena_um.prod() / 1e6):
                more = scatter(rng, build, self._arena_um, count, step_um)
                self._floating = join([self._floating, more])
        self._fixed = fixed.shifted(np.full(2, -self._margin_um))
        self.optics = draw_optics(rng, contrast, build.head_length_um, care)
        side = int(4 * build.head_length_um / um_per_px) + 8
        centre = np.full((1, 2), side * um_per_px / 2)
        head = ovals(
            centre,
            build.head_length_um,
            build.head_width_um,
            build.head_phase,
            0,
            step_um,
            dome=0.3,
        )
        head_light = self.optics.image(head, (side, side), um_per_px, 1)
        self.camera = draw_camera(rng, self.shape, head_light, care)

    def _populate(
        self, rng: np.random.Generator, sample: Sample, build: Build, step_um: float, care: float
    ) -> None:
        sperm = round(sample.cells * self._arena_um.prod() / self.view_um.prod())
        free = sperm + int(rng.poisson(sperm * sample.pinhead_share))
        sizes = log_uniform(rng, CLUSTER_CELLS, 45, sample.clusters).astype(int)
        self.classes = np.repeat(
            [CellClass.SPERM, CellClass.PINHEAD, CellClass.CLUSTER],
            [sperm, free - sperm, sizes.sum()],
        )
        motile = rng.random(len(self.classes)) < sample.motile_fraction
        motile[:sperm] = np.arange(sperm) < round(sperm * sample.motile_fraction)
        motile[free:] = False
        motion = draw_motion(
            rng, rng.random((len(motile), 2)) * self._arena_um, motile, sample.speed_um_s
        )

        head_um = np.array([build.head_length_um, build.head_width_um])
        pair_up(rng, motion, np.flatnonzero(rng.random(sperm) < sample.touching_share), head_um)
        part(rng, motion, self._arena_um, sample.spacing * build.head_width_um)
        for first, size in zip(free + sizes.cumsum() - sizes, sizes, strict=True):
            centre_um = self._margin_um + rng.random(2) * self.view_um
            pile_up(rng, motion, np.arange(first, first + size), centre_um, head_um)

        depths = rng.dirichlet([4, 2 - care, 0.35 - 0.3 * care])
        layer = rng.choice(LAYERS, len(motile), p=depths)
        self.cells = Cells(rng, build, motion, layer, self.classes == CellClass.PINHEAD, step_um)

    def locate(self, time_s: float, carried_um: Floats) -> tuple[Floats, NDArray[np.int64]]:
        """Each head's place in the view, and how often it has gone round the torus each way."""
        laps, places = np.divmod(
            self.cells.motion.positions_um(time_s) + carried_um, self._arena_um
        )
        return places - self._margin_um, laps.astype(np.int64)

    def boxes_px(self, time_s: float, carried_um: Floats) -> Floats:
        """The centre and size of each head, in view or not."""
        centres_um = self.locate(time_s, carried_um)[0]
        return np.c_[centres_um, self.cells.box_sizes_um(time_s)] / self.um_per_px

    def photograph(
        self, time_s: float, carried_um: Floats, drifted_um: Floats, rng: np.random.Generator
    ) -> Pixels:
        """`carried_um` moves each cell and `drifted_um` the debris. `time_s` is mid-exposure."""
        camera = self.camera
        moved = self._floating.shifted(drifted_um)
        x, y = moved.x % self._arena_um[0], moved.y % self._arena_um[1]
        debris = join([replace(moved, x=x - self._margin_um, y=y - self._margin_um), self._fixed])
        moments = min(1 + int(camera.exposure_s / 0.006), 5)
        offsets_s = ((np.arange(moments) + 0.5) / moments - 0.5) * camera.exposure_s

        def expose(middle_s: float) -> Floats:
            poses = [
                self.cells.matter(self.locate(at_s, carried_um)[0], at_s)
                for at_s in middle_s + offsets_s
            ]
            matter = join([*poses, replace(debris, area=debris.area * moments)])
            return self.optics.image(matter, self.shape, self.um_per_px, 1 / moments)

        light = expose(time_s - camera.field_lag_s / 2)
        if camera.field_lag_s:
            light[1::2] = expose(time_s + camera.field_lag_s / 2)[1::2]
        return camera.record(light, rng)


def _draw_build(rng: np.random.Generator, sample: Sample, care: float) -> Build:
    flat = sample.head_length_um > FLAT_FROM_UM
    head_phase = log_uniform(rng, 0.2, 0.55)
    tail_phase = head_phase * rng.uniform(0.4 + 0.5 * care, 1.5)
    if not flat:
        thick = rng.random() < 0.5
        head_phase = BRIGHT_FROM_RAD * rng.uniform(*(1.15, 2.15) if thick else (0.3, 0.77))
        tail_phase *= 1.3 if thick else log_uniform(rng, 0.3 + 0.7 * care, 1.2)
    return Build(
        head_length_um=sample.head_length_um,
        head_width_um=sample.head_width_um,
        tail_length_um=sample.tail_length_um,
        head_phase=head_phase,
        tail_phase=tail_phase,
        tail_fade=log_uniform(rng, 0.3, 7 - 5 * care),
        end_on_loss=0.9 * (1 - care) ** 0.3,
        variety=rng.uniform(0.03, 0.08) * (1 if flat else 2),
        defect_share=rng.uniform(0, 0.45 - 0.35 * care),
        misshapen_share=sample.misshapen_share,
    )
