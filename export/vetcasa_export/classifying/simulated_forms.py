"""Views of simulated cells with known forms, cut as the analyzer would cut them."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.forms import DEFECTS, FIELD_FORMS, UNCLEAR
from vetcasa.core.records import CellClass, Pixels
from vetcasa.morphology.forms.views import VIEW_PX, Viewer
from vetcasa.profiles import Species
from vetcasa.simulation.defects import DefectSlide
from vetcasa.simulation.matter import Floats, log_uniform
from vetcasa.simulation.optics import CONTRASTS
from vetcasa.simulation.slide import Sample

SPECIES = ("boar", "boar", "boar", "bull", "bull", "ram", "dog", "stallion", "stallion", "stallion")
SHARES = dict(zip(DEFECTS, (0.12, 0.17, 0.1, 0.1, 0.08, 0.05), strict=True))
FIELD_UM = 230
MOST_BLUR_UM = 2.6
MOST_ASKEW_RAD = np.radians(60)
COVERED_UM = 3
"""Another head this near to a midpiece hides it."""


def draw_slide(rng: np.random.Generator, species: Species) -> DefectSlide:
    """Draw a sample and a bench: any objective from 10x up, kept well or badly."""
    um_per_px = rng.uniform(0.55, 1.2) if rng.random() < 0.88 else rng.uniform(0.35, 0.55)
    size = rng.uniform(0.9, 1.1)
    sample = Sample(
        species.head_length_um * size,
        species.head_width_um * size * rng.uniform(0.72, 1.08),
        species.tail_length_um,
        cells=log_uniform(rng, 20, 95),
        motile_fraction=rng.uniform(0.2, 0.85),
        speed_um_s=rng.uniform(40, 140),
        debris=log_uniform(rng, 0.1, 1.5),
        pinhead_share=0.01,
        touching_share=rng.uniform(0, 0.06),
        globules_per_mm2=log_uniform(rng, 500, 6000) * (rng.random() < 0.25),
    )
    contrast = str(rng.choice(CONTRASTS, p=(0.44, 0.49, 0.03, 0.04)))
    care = 1 if rng.random() < 0.35 else rng.uniform(0.3, 1)
    side_px = round(FIELD_UM / um_per_px)
    slide = DefectSlide(rng, sample, (side_px, side_px), um_per_px, contrast, care, SHARES)
    slide.camera = replace(slide.camera, field_lag_s=0)  # a woven frame is split before this
    if rng.random() < 0.4:
        slide.optics = replace(slide.optics, blur_um=rng.uniform(0.3, 0.7))
    if contrast == "negative-phase" and rng.random() < 0.25:  # the lamp burns out the heads
        slide.camera = replace(slide.camera, gain=slide.camera.gain * rng.uniform(1.1, 1.7))
    return slide


def simulated_views(rng: np.random.Generator, species: Species) -> tuple[Pixels, Sequence[str]]:
    """Return the views of one field, and the form that each shows."""
    slide, at_rest = draw_slide(rng, species), np.zeros(2)
    pixels = slide.photograph(0, at_rest, at_rest, rng)
    if rng.random() < 0.3:
        pixels = _shadowed(rng, pixels)
    heads_px, debris_px = slide.boxes_px(0, at_rest)[:, :2], slide.debris_px()
    debris_px = debris_px[rng.permutation(len(debris_px))[:2]]
    gaps_um = np.linalg.norm(debris_px[:, None] - heads_px, axis=2) * slide.um_per_px
    centres_px = np.vstack([heads_px, debris_px[gaps_um.min(axis=1) > 6]])
    centres_px += rng.normal(0, rng.uniform(0.2, 0.7) / slide.um_per_px, centres_px.shape)
    rows = np.flatnonzero(((centres_px > 0) & (centres_px < len(pixels))).all(axis=1))
    if not len(rows):
        return np.empty((0, VIEW_PX, VIEW_PX), np.uint8), []

    # A lab's scale, or its species' size, may be some way off.
    stated_um_per_px = slide.um_per_px * log_uniform(rng, 0.72, 1.12)
    viewer = Viewer(pixels, centres_px[rows], species.head_length_um, stated_um_per_px)
    first, second = viewer.directions.T
    retried = rng.random(len(rows)) < np.where(_labels(slide, rows, first) == UNCLEAR, 0.5, 0.02)
    cells = np.r_[np.arange(len(rows)), np.flatnonzero(retried)]
    directions = np.r_[first, second[retried]] * np.exp(0.05j * rng.standard_normal(len(cells)))
    shown = viewer.shows_midpiece(cells, directions)
    cells, directions = cells[shown], directions[shown]
    return viewer.views(cells, directions), _labels(slide, rows[cells], directions).tolist()


def _shadowed(rng: np.random.Generator, pixels: Pixels) -> Pixels:
    """Add the dark lines and spots of scratches and dust on the far side of the glass."""
    shade, side = np.zeros(pixels.shape, np.float32), len(pixels)
    for _ in range(rng.integers(5, 30)):
        start = rng.uniform(0, side, 2)
        end = start + rng.normal(0, rng.choice([2, 2, 50]), 2)
        first, last = np.array([start, end]).astype(int).tolist()
        cv2.line(shade, first, last, rng.uniform(0.08, 0.5), int(rng.integers(1, 4)))
    return (pixels * (1 - cv2.GaussianBlur(shade, (0, 0), rng.uniform(0.8, 2)))).astype(np.uint8)


def _labels(slide: DefectSlide, rows: NDArray[np.intp], directions: Floats) -> NDArray[np.str_]:
    """Name the form in each view. Rows past the slide's cells are debris."""
    cells = slide.cells
    own = rows.clip(max=len(cells.forms) - 1)
    forms = np.array(FIELD_FORMS)[cells.forms[own]]
    tails = np.exp(1j * cells.tail_directions(0)[own])
    askew = (np.abs(np.angle(directions / tails)) > MOST_ASKEW_RAD) & (forms != "detached_head")
    blurred = np.abs(slide.optics.defocus_um)[cells.layers[own]] > MOST_BLUR_UM
    places_um = slide.locate(0, np.zeros(2))[0] @ (1, 1j)
    others_um = (places_um - places_um[own, None]) / tails[:, None]
    gaps_um = np.abs(others_um - others_um.real.clip(0, 3 + cells.midpiece_um))
    covered = (gaps_um < COVERED_UM).sum(axis=1) > 1
    is_sperm = (rows == own) & (slide.classes[own] == CellClass.SPERM)
    return np.where(is_sperm & ~(askew | blurred | covered), forms, UNCLEAR)
