"""Training stills: any species, on any bench, in any state that still shows heads."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass, Pixels
from vetcasa.simulation.blemishes import add_blemishes
from vetcasa.simulation.matter import Floats, log_uniform
from vetcasa.simulation.optics import CONTRASTS
from vetcasa.simulation.slide import Sample, Slide

VISIBLE_SHARE = 0.2
"""Of a focused head's contrast. Taught fainter heads, a network starts to count smudges."""
CLOSE_FROM_PX = 15
"""Heads are this long only under a strong objective, which must be well focused to show any."""


@dataclass(frozen=True)
class Still:
    pixels: Pixels
    xywh: Floats
    """The centre and size of each head whose centre is in view."""
    classes: NDArray[np.int64]
    """`CellClass` values; each cell of a cluster has a row."""
    covered: NDArray[np.bool_]
    """The pixels at which a bubble, a lump or a caption hides the chamber."""


def simulate_still(rng: np.random.Generator, size_px: tuple[int, int], head_px: float) -> Still:
    """Draw a sample and a bench, and photograph it with heads about `head_px` long."""
    close = head_px > CLOSE_FROM_PX
    flat = rng.random() < 0.58
    head_um = rng.uniform(6.5, 10) if flat else rng.uniform(4, 5.9)
    if not flat:
        # Alive and blurred, a plump head looks larger than the published, stained one.
        head_px *= rng.uniform(0.8, 1.55)
    heads_in_view = size_px[0] * size_px[1] / head_px**2
    crowded = flat and rng.random() < 0.4
    crowding = rng.uniform(0.03, 0.21) if crowded else log_uniform(rng, 0.008, 0.08)
    empty = rng.random() < 0.07
    debris = log_uniform(rng, 0.08, 1.3) if crowded and not empty else log_uniform(rng, 0.15, 1.8)
    globules_per_mm2 = log_uniform(rng, 0.04, 1.2) * 1e6 / head_um**2
    sample = Sample(
        head_length_um=head_um,
        head_width_um=head_um * (rng.uniform(0.43, 0.6) if flat else rng.uniform(0.5, 0.75)),
        tail_length_um=rng.uniform(38, 62),
        cells=heads_in_view * crowding * (not empty),
        motile_fraction=rng.beta(1.2, 0.9),
        speed_um_s=rng.uniform(50, 160) if flat else rng.uniform(25, 90),
        debris=log_uniform(rng, 1.8, 10) if rng.random() < 0.08 else debris,
        pinhead_share=rng.uniform(0, 0.03 if flat else 0.25),
        touching_share=rng.uniform(0, 0.2 if flat else 0.1),
        clusters=int(rng.poisson(0.12 * (not empty))),
        globules_per_mm2=globules_per_mm2 * (rng.random() < 0.14),
        impostors_per_mm2=log_uniform(rng, 0.002, 0.03) * 1e6 / head_um**2 * (rng.random() < 0.5),
        spacing=rng.uniform(0.4, 0.8),
        misshapen_share=rng.uniform(0, 0.1 if flat else 0.35),
    )
    odds = [0.6, 0.23, 0.1, 0.07] if flat else [0.46, 0.19, 0.29, 0.06]
    odds = [0.3, 0.05, 0.63, 0.02] if close and not flat else odds
    contrast = str(rng.choice(CONTRASTS, p=odds))
    care = rng.uniform(0.4, 0.99) if close else rng.beta(0.5, 1.5)
    care = 1 if rng.random() < 0.35 and not close else care
    slide = Slide(rng, sample, size_px, head_um / head_px, contrast, care)
    at_rest = np.zeros(2)
    boxes = slide.boxes_px(0, at_rest)
    seen = ((boxes[:, :2] >= 0) & (boxes[:, :2] < size_px)).all(axis=1)
    pixels = slide.photograph(0, at_rest, at_rest, rng)
    boxes, classes = boxes[seen], slide.classes[seen]
    shows = _contrast(pixels, boxes, head_px) > VISIBLE_SHARE * slide.camera.head_grey
    shows |= classes != CellClass.SPERM
    pixels, covered = add_blemishes(rng, pixels, head_px, slide.camera.head_grey)
    columns, rows = boxes[:, :2].T.astype(int)
    shows &= ~covered[rows, columns]
    return Still(pixels, boxes[shows], classes[shows], covered)


def _contrast(pixels: Pixels, boxes: Floats, head_px: float) -> Floats:
    """The range of grey around each box's centre, with the noise smoothed away."""
    smooth = cv2.GaussianBlur(pixels, (0, 0), head_px / 10)
    window = np.ones((int(head_px) | 1,) * 2, np.uint8)
    columns, rows = boxes[:, :2].T.astype(int)
    return cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, window)[rows, columns].astype(float)
