"""Classifying aligned crops of heads, with a built-in model or a lab's own.

A crop is square, with the head at its centre and the long axis upright. Its side spans
`CROP_SPAN_HEADS` of the species' head lengths, so a head of the wrong size looks it.
"""

import math
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from vetcasa.core.errors import InputError
from vetcasa.core.results import ModelInfo
from vetcasa.inference import Bundle, Images, InputSpec, load_bundle, open_backend
from vetcasa.inference.bundle import BUILT_IN_FOLDER, MANIFEST_FILE
from vetcasa.inference.manifest import Record, Scope
from vetcasa.profiles import Species

CROP_PX = 128
CROP_SPAN_HEADS = 3
NON_SPERM = "non_sperm"
"""The class that is left out of every percentage."""
SET_FILE = "set.json"
BUILT_IN = ("heads", "shape", "acrosome-400x", "acrosome-1000x", "live", "forms")
OWN_FOLDER = "classifiers"
"""In the data folder, for a laboratory's own bundles."""
SAME_SCALE = 0.25
"""A validation holds within this share of its scale: another camera, not another objective."""
CROPS_PER_CALL = 16

Crops = NDArray[np.uint8]
"""[crops, side, side, 3] as blue, green and red, or [crops, side, side] for a grey model."""


class TrainingSet(Record):
    """What a lab's confirmed crops show. They lie beside it, as CLASS/SAMPLE/NAME.png."""

    assay: Literal["heads", "shape", "acrosome", "live", "forms"]
    species: str
    stain: str
    um_per_px: PositiveFloat


class CropClassifier:
    """Classifies crops. Threads may share it."""

    def __init__(self, bundle: Bundle, backend: str = "cpu") -> None:
        manifest = bundle.manifest
        if manifest.scope is None:
            remedy = "give a bundle that vetcasa train made from a classifier's recipe"
            raise InputError(bundle.path, "is not a crop classifier", remedy)
        self.scope, self.classes, self._input = manifest.scope, manifest.classes, manifest.input
        self._backend = open_backend(bundle, backend)
        self.info = ModelInfo(manifest.name, self._backend.variant, bundle.fingerprint)

    def close(self) -> None:
        self._backend.close()

    def suits(self, um_per_px: float) -> bool:
        finest, coarsest = self.scope.um_per_px
        return finest <= um_per_px <= coarsest

    def validated_for(self, species: str, stain: str, um_per_px: float) -> bool:
        """Tell whether it may report by itself. Otherwise it only proposes."""
        return _is_validated(self.scope, species, stain, um_per_px)

    def probabilities(self, crops: Crops, species: Species) -> NDArray[np.float32]:
        """Return each class's probability, as [crops, classes]."""
        images = network_input(crops, species, self.scope, self._input)
        logits = np.empty((len(images), len(self.classes)), np.float32)
        step = max(self._backend.batch, CROPS_PER_CALL)
        for start in range(0, len(images), step):
            rows = slice(start, start + step)
            logits[rows] = self._backend.run(images[rows])
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def network_input(crops: Crops, species: Species, scope: Scope, spec: InputSpec) -> Images:
    """Return the middle of each crop, at the size and shape that the network knows."""
    side = spec.crop_px or CROP_PX
    if crops.shape[1:] == (side, side) and scope.span_heads == CROP_SPAN_HEADS:
        return crops[:, None]
    images = np.empty((len(crops), spec.channels, side, side), np.uint8)
    aspect = species.head_length_um / species.head_width_um
    stretch = aspect / (scope.head_aspect or aspect)
    for image, crop in zip(images, crops, strict=True):
        rows = len(crop) * scope.span_heads / CROP_SPAN_HEADS
        size = (round(rows / stretch), round(rows))
        middle = cv2.getRectSubPix(crop, size, ((len(crop) - 1) / 2,) * 2)
        middle = cv2.resize(middle, (side, side), interpolation=cv2.INTER_AREA)
        if spec.channels == 1 and middle.ndim == 3:
            middle = cv2.cvtColor(middle, cv2.COLOR_BGR2GRAY)
        image[:] = np.atleast_3d(middle).transpose(2, 0, 1)
    return images


def load_classifier(model: str | PathLike[str], um_per_px: float | None = None) -> CropClassifier:
    """Load a built-in model by name, or a bundle. The scale picks between the `acrosome`s."""
    if model == "acrosome":
        close = _built_in("acrosome-1000x")
        coarser = um_per_px is None or um_per_px > close.scope.um_per_px[1]
        return _built_in("acrosome-400x") if coarser else close
    return _built_in(model) if model in BUILT_IN else CropClassifier(load_bundle(Path(model)))


def validated_bundle(
    data_folder: Path, assay: str, species: str, stain: str, um_per_px: float
) -> Path | None:
    """Find the laboratory's own model for this work: of several, the last by name."""
    for manifest in sorted(data_folder.glob(f"{OWN_FOLDER}/[!.]*/{MANIFEST_FILE}"), reverse=True):
        scope = load_bundle(manifest.parent).manifest.scope
        if scope and scope.assay == assay and _is_validated(scope, species, stain, um_per_px):
            return manifest.parent
    return None


def _is_validated(scope: Scope, species: str, stain: str, um_per_px: float) -> bool:
    passed, (finest, coarsest) = scope.validation, scope.um_per_px
    return (
        passed is not None
        and species.strip().casefold() == passed.species.strip().casefold()
        and stain.strip().casefold() == passed.stain.strip().casefold()
        and math.isclose(um_per_px, passed.um_per_px, rel_tol=SAME_SCALE)
        and finest <= um_per_px <= coarsest
    )


@cache
def _built_in(name: str) -> CropClassifier:
    return CropClassifier(load_bundle(BUILT_IN_FOLDER / name))
