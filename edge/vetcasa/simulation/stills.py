"""Training stills: any species, on any bench, in any state that still shows heads."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels
from vetcasa.simulation.matter import Floats, log_uniform
from vetcasa.simulation.optics import CONTRASTS
from vetcasa.simulation.slide import Sample, Slide


@dataclass(frozen=True)
class Still:
    pixels: Pixels
    xywh: Floats
    """The centre and size of each head whose centre is in view."""
    classes: NDArray[np.int64]
    """`CellClass` values; each cell of a cluster has a row."""


def simulate_still(rng: np.random.Generator, size_px: tuple[int, int], head_px: float) -> Still:
    flat = rng.random() < 0.62
    head_um = rng.uniform(6.5, 10) if flat else rng.uniform(4, 5.9)
    heads_in_view = size_px[0] * size_px[1] / head_px**2
    crowding = (
        rng.uniform(0.02, 0.21) if flat and rng.random() < 0.7 else log_uniform(rng, 0.003, 0.07)
    )
    sample = Sample(
        head_length_um=head_um,
        head_width_um=head_um * (rng.uniform(0.43, 0.6) if flat else rng.uniform(0.5, 0.75)),
        tail_length_um=rng.uniform(38, 62),
        cells=heads_in_view * crowding * (rng.random() > 0.04),
        motile_fraction=rng.beta(1.2, 0.9),
        speed_um_s=rng.uniform(50, 160) if flat else rng.uniform(25, 90),
        debris=log_uniform(rng, 0.08, 1.3 if flat else 2),
        pinhead_share=rng.uniform(0, 0.03 if flat else 0.15),
        touching_share=rng.uniform(0, 0.25 if flat else 0.12),
        clusters=int(rng.poisson(0.12)),
    )
    odds = [0.68, 0.14, 0.1, 0.08] if flat else [0.5, 0.1, 0.33, 0.07]
    contrast = str(rng.choice(CONTRASTS, p=odds))
    slide = Slide(rng, sample, size_px, head_um / head_px, contrast, care=rng.beta(0.5, 1.5))
    at_rest = np.zeros(2)
    boxes = slide.boxes_px(0, at_rest)
    seen = ((boxes[:, :2] >= 0) & (boxes[:, :2] < size_px)).all(axis=1)
    return Still(slide.photograph(0, at_rest, at_rest, rng), boxes[seen], slide.classes[seen])
