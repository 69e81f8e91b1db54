"""Crops from the simulator, cut as the analyzer would cut them, and their true classes."""

from collections.abc import Sequence
from functools import partial
from multiprocessing import get_context

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass
from vetcasa.morphology.aligning import aligned_crops
from vetcasa.morphology.classifier import CROP_SPAN_HEADS, NON_SPERM
from vetcasa.morphology.looks import LOOK_PX, PATCH_HEADS, aligned_look, patch_at
from vetcasa.pipeline.workers import usable_cores
from vetcasa.profiles import Species, load_species, species_names
from vetcasa.simulation.close_ups import CloseUp
from vetcasa.simulation.matter import Floats, log_uniform
from vetcasa.simulation.optics import CONTRASTS
from vetcasa.simulation.smears import simulate_smear
from vetcasa_export.classifying.recipe import ClassifierRecipe
from vetcasa_export.classifying.sets import Labelled
from vetcasa_export.classifying.simulated_forms import SPECIES, simulated_views

SMEAR_CROP_PX = 112
FIELD_HEADS = 11
"""A field's side. Colours and optics change from field to field, so many small ones are best."""
ACROSOME_STAINS = ("coomassie", "coomassie", "coomassie", "giemsa", "spermac")
HEAD_STAINS = (
    "coomassie",
    "diff-quik",
    "diff-quik",
    "giemsa",
    "spermac",
    "eosin-nigrosin",
    "hoechst",
)
SHAPES = {"round": "amorphous", "small": "normal", "large": "normal"}
"""The shape model knows four outlines, and leaves size to the model of normal heads."""
FIRST_SEED = 10**6
"""Tests and benchmarks use seeds below this."""


def simulate_crops(recipe: ClassifierRecipe, fields: int, seed: int = 0) -> list[Labelled]:
    """A set for each field, made on all cores."""
    if recipe.simulator is None:
        return []
    seeds = range(FIRST_SEED * (seed + 1), FIRST_SEED * (seed + 1) + fields)
    draw = partial(simulated_field, recipe)
    if fields < 64:
        made = list(map(draw, seeds))
    else:
        # Before the workers are forked: they would wait for ever on threads that they lack.
        cv2.setNumThreads(1)
        with get_context("fork").Pool(usable_cores()) as pool:
            made = pool.map(draw, seeds, chunksize=8)
    return [each for each in made if len(each)]


def simulated_field(recipe: ClassifierRecipe, seed: int) -> Labelled:
    rng = np.random.default_rng(seed)
    names = [*species_names(), *["boar"] * (8 if recipe.simulator == "acrosome" else 0)]
    species = load_species(str(rng.choice(SPECIES if recipe.simulator == "forms" else names)))
    if recipe.simulator == "forms":
        crops, labels = simulated_views(rng, species)
    elif recipe.simulator == "live":
        crops, labels = _living(rng, species)
    else:
        crops, labels = _smeared(rng, species, recipe)
    made = Labelled(crops, np.array(labels, str), np.full(len(labels), str(seed)), species)
    return made[np.isin(made.labels, recipe.classes)]


def _smeared(
    rng: np.random.Generator, species: Species, recipe: ClassifierRecipe
) -> tuple[NDArray[np.uint8], Sequence[str]]:
    acrosomes, (finest, coarsest) = recipe.simulator == "acrosome", recipe.scope.um_per_px
    # A crop keeps no detail past about 80 pixels a head, and finer fields only cost time.
    um_per_px = max(log_uniform(rng, finest, coarsest), species.head_length_um / 80)
    head_px = species.head_length_um / um_per_px
    smear = simulate_smear(
        species,
        stain=str(rng.choice(ACROSOME_STAINS if acrosomes else HEAD_STAINS)),
        um_per_px=um_per_px,
        size_px=(round(FIELD_HEADS * head_px),) * 2,
        cells=int(rng.integers(6, 24)),
        reacted_share=0.5 if acrosomes else rng.uniform(0, 0.3),
        dead_share=rng.uniform(0, 0.5),
        abnormal_share={"heads": 0.4, "shape": 0.75}.get(recipe.simulator or "", 0.1),
        vacuole_share=0.04,
        touching_share=rng.uniform(0, 0.3),
        debris=rng.uniform(0.1, 0.6),
        care=rng.beta(2, 1),
        seed=rng,
    )
    labels = [
        {
            "acrosome": "reacted" if head.reacted else "intact",
            "heads": "normal" if head.shape == "normal" and not head.vacuole else "abnormal",
            "shape": SHAPES.get(head.shape, head.shape),
        }[recipe.simulator or ""]
        for head in smear.heads
    ]
    crumbs = smear.debris_px[_clear_of(smear.debris_px, smear.centres_px, 0.8 * head_px)]
    angles = np.r_[smear.truth("angle_rad"), rng.uniform(-np.pi, np.pi, len(crumbs))]
    centres, span_px = np.vstack([smear.centres_px, crumbs]), CROP_SPAN_HEADS * head_px
    crops = aligned_crops(smear.pixels, centres, angles, span_px, SMEAR_CROP_PX)
    return crops, labels + [NON_SPERM] * len(crumbs)


def _clear_of(places: Floats, others: Floats, distance: float) -> NDArray[np.bool_]:
    return (np.linalg.norm(places[:, None] - others, axis=2) > distance).all(axis=1)


def _living(rng: np.random.Generator, species: Species) -> tuple[NDArray[np.uint8], Sequence[str]]:
    um_per_px = species.head_width_um / log_uniform(rng, 11, 24)
    head_px = species.head_length_um / um_per_px
    side_px = round(FIELD_HEADS * head_px)
    slide = CloseUp(
        rng,
        species,
        (side_px, side_px),
        um_per_px,
        cells=rng.uniform(8, 26),
        abnormal_share=0.45,
        vacuole_share=0.3,
        motile_fraction=rng.uniform(0.1, 0.8),
        contrast=str(rng.choice(CONTRASTS, p=(0.5, 0.2, 0.22, 0.08))),
        care=rng.beta(2, 0.8),
    )
    at_rest, reach = np.zeros(2), PATCH_HEADS * head_px / 2 + 1
    pixels = slide.photograph(0, at_rest, at_rest, rng)
    if smeared := rng.random() < 0.08:  # after the optics, as by a scaler or a noise filter
        pixels = cv2.GaussianBlur(pixels, (0, 0), head_px * rng.uniform(0.09, 0.18))
    heads = slide.boxes_px(0, at_rest)[:, :2]
    empty = rng.uniform(0, side_px, (1, 2))
    empty = empty[_clear_of(empty, heads, 0.8 * head_px)]
    cells = slide.cells
    forms = np.char.add(
        np.where(cells.abnormal, "abnormal", "normal"), np.where(cells.vacuole, "_vacuole", "")
    )
    legible = slide.legible(0) & (slide.classes == CellClass.SPERM) & (not smeared)
    labels = np.r_[np.where(legible, forms, "unclassifiable"), ["unclassifiable"] * len(empty)]
    centres = np.vstack([heads, empty]) + rng.normal(0, 0.04 * head_px, (len(labels), 2))
    inside = ((centres > reach) & (centres < side_px - reach)).all(axis=1)
    crops = [
        aligned_look(patch_at(pixels, x, y, PATCH_HEADS * head_px), head_px)
        for x, y in centres[inside].tolist()
    ]
    return np.array(crops, np.uint8).reshape(-1, LOOK_PX, LOOK_PX), labels[inside].tolist()
