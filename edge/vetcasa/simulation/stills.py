"""Training stills: any species, on any bench, in any state that still shows heads."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass, Pixels
from vetcasa.simulation.matter import Floats, log_uniform
from vetcasa.simulation.optics import CONTRASTS
from vetcasa.simulation.slide import Sample, Slide

VISIBLE_SHARE = 0.2
"""Of a focused head's contrast. Taught fainter heads, a network starts to count smudges."""


@dataclass(frozen=True)
class Still:
    pixels: Pixels
    xywh: Floats
    """The centre and size of each head whose centre is in view."""
    classes: NDArray[np.int64]
    """`CellClass` values; each cell of a cluster has a row."""


def simulate_still(rng: np.random.Generator, size_px: tuple[int, int], head_px: float) -> Still:
    flat = rng.random() < 0.58
    head_um = rng.uniform(6.5, 10) if flat else rng.uniform(4, 5.9)
    if not flat:
        # Alive and blurred, a plump head looks larger than the published, stained one.
        head_px *= rng.uniform(1, 1.55)
    heads_in_view = size_px[0] * size_px[1] / head_px**2
    crowding = (
        rng.uniform(0.02, 0.21) if flat and rng.random() < 0.7 else log_uniform(rng, 0.003, 0.07)
    )
    empty = rng.random() < 0.08
    sample = Sample(
        head_length_um=head_um,
        head_width_um=head_um * (rng.uniform(0.43, 0.6) if flat else rng.uniform(0.5, 0.75)),
        tail_length_um=rng.uniform(38, 62),
        cells=heads_in_view * crowding * (not empty),
        motile_fraction=rng.beta(1.2, 0.9),
        speed_um_s=rng.uniform(50, 160) if flat else rng.uniform(25, 90),
        debris=log_uniform(rng, 0.3 if empty else 0.08, 1.3 if flat and not empty else 2),
        pinhead_share=rng.uniform(0, 0.03 if flat else 0.25),
        touching_share=rng.uniform(0, 0.2 if flat else 0.1),
        clusters=int(rng.poisson(0.12 * (not empty))),
    )
    odds = [0.7, 0.13, 0.1, 0.07] if flat else [0.47, 0.08, 0.39, 0.06]
    contrast = str(rng.choice(CONTRASTS, p=odds))
    slide = Slide(rng, sample, size_px, head_um / head_px, contrast, care=rng.beta(0.5, 1.5))
    at_rest = np.zeros(2)
    boxes = slide.boxes_px(0, at_rest)
    seen = ((boxes[:, :2] >= 0) & (boxes[:, :2] < size_px)).all(axis=1)
    pixels = slide.photograph(0, at_rest, at_rest, rng)
    boxes, classes = boxes[seen], slide.classes[seen]
    shows = _contrast(pixels, boxes, head_px) > VISIBLE_SHARE * slide.camera.head_grey
    shows |= classes != CellClass.SPERM
    return Still(pixels, boxes[shows], classes[shows])


def _contrast(pixels: Pixels, boxes: Floats, head_px: float) -> Floats:
    """The range of grey around each box's centre, with the noise smoothed away."""
    smooth = cv2.GaussianBlur(pixels, (0, 0), head_px / 10)
    window = np.ones((int(head_px) | 1,) * 2, np.uint8)
    columns, rows = boxes[:, :2].T.astype(int)
    return cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, window)[rows, columns].astype(float)
