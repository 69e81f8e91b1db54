"""Simulated video of one field, with its exact truth."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass, Frame
from vetcasa.core.tracks import POINT, Tracks
from vetcasa.profiles import load_species
from vetcasa.simulation.defects import DefectSlide
from vetcasa.simulation.matter import Floats
from vetcasa.simulation.slide import Sample, Slide

DIFFUSION_UM2_S = 0.05
"""Brownian motion of a dead cell: a head with its tail, in water at 37 °C."""


@dataclass(frozen=True)
class SimulatedField:
    slide: Slide
    times_s: Floats
    fps: float
    drift_um_s: Floats
    seed: int

    def _moments(self) -> Iterator[tuple[int, float, Floats]]:
        """Each frame's index and time, and how far flow and jostling have carried each cell."""
        rng = np.random.default_rng([self.seed, 1])
        jostled = np.zeros((len(self.slide.classes), 2))
        for index, time_s in enumerate(self.times_s.tolist()):
            yield index, time_s, jostled + self.drift_um_s * time_s
            jostled = jostled + rng.normal(
                0, np.sqrt(2 * DIFFUSION_UM2_S / self.fps), jostled.shape
            )

    def frames(self) -> Iterator[Frame]:
        rng = np.random.default_rng([self.seed, 2])
        for index, time_s, carried_um in self._moments():
            pixels = self.slide.photograph(time_s, carried_um, self.drift_um_s * time_s, rng)
            yield Frame(index, time_s, pixels)

    def _truth(self) -> tuple[NDArray[np.void], NDArray[np.intp]]:
        """The points of the tracks, and which of the slide's cells each is."""
        rows, whose = [], []
        track_ids: dict[tuple[int, ...], int] = {}
        for index, time_s, carried_um in self._moments():
            places_um, laps = self.slide.locate(time_s, carried_um)
            in_view = ((places_um >= 0) & (places_um < self.slide.view_um)).all(axis=1)
            cells = np.flatnonzero(in_view & (self.slide.classes == CellClass.SPERM))
            points = np.zeros(len(cells), POINT)
            points[["time_s", "frame", "score", "measured"]] = (time_s, index, 1, True)
            points["track"] = points["live_id"] = [
                track_ids.setdefault(tuple(visit), len(track_ids) + 1)
                for visit in np.c_[cells, laps[cells]].tolist()
            ]
            boxes = self.slide.boxes_px(time_s, carried_um)[cells]
            points["x"], points["y"], points["w"], points["h"] = boxes.T
            rows.append(points)
            whose.append(cells)
        return np.concatenate(rows), np.concatenate(whose)

    def tracks(self) -> Tracks:
        """The free sperm in view. One that goes round the torus comes back as a new track."""
        return Tracks(self._truth()[0])

    @property
    def motile(self) -> NDArray[np.bool_]:
        """For each point of `tracks`, whether the cell swims. Its mean is the true motility."""
        return self.slide.cells.motion.motile[self._truth()[1]]

    @property
    def forms(self) -> NDArray[np.int64]:
        """For each point of `tracks`, its cell's place in `FIELD_FORMS`. It needs `defects`."""
        assert isinstance(self.slide, DefectSlide)
        return self.slide.cells.forms[self._truth()[1]]

    def write_video(self, path: str | PathLike[str]) -> None:
        import av

        with av.open(str(path), "w") as container:
            rate = Fraction(self.fps).limit_denominator(1001)
            stream = container.add_stream(
                "libx264", rate, options={"crf": "14", "preset": "veryfast"}
            )
            stream.height, stream.width = self.slide.shape
            for frame in self.frames():
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.pixels, "gray")))
            container.mux(stream.encode())


def simulate_field(
    species: str = "bull",
    *,
    cells: float = 150,
    motile_fraction: float = 0.7,
    duration_s: float = 1,
    fps: float = 60,
    um_per_px: float = 1,
    size_px: tuple[int, int] = (640, 480),
    speed_um_s: float = 100,
    drift_um_s: tuple[float, float] = (0, 0),
    debris: float = 0.2,
    pinhead_share: float = 0,
    clusters: int = 0,
    globules_per_mm2: float = 0,
    defects: Mapping[str, float] | None = None,
    contrast: str = "positive-phase",
    seed: int = 0,
) -> SimulatedField:
    """A field on a well-kept bench. The seed picks the bench as well as the cells.

    `cells` and `motile_fraction` hold exactly on a slide a little larger than the view, so the
    truth in view scatters around them, as between real fields. `defects` gives the share of the
    cells with each form, such as `distal_droplet`; without it, a few have some defect.
    """
    profile = load_species(species)
    sample = Sample(
        profile.head_length_um,
        profile.head_width_um,
        profile.tail_length_um,
        cells,
        motile_fraction,
        speed_um_s,
        debris,
        pinhead_share,
        clusters=clusters,
        globules_per_mm2=globules_per_mm2,
    )
    bench = np.random.default_rng(seed), sample, size_px, um_per_px, contrast
    slide = Slide(*bench, care=1) if defects is None else DefectSlide(*bench, 1, defects)
    times_s = np.arange(max(round(duration_s * fps), 1)) / fps
    return SimulatedField(slide, times_s, fps, np.array(drift_um_s, float), seed)
