"""The network that names a cell's form, and how its answers for several views are joined."""

import threading
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.forms import (
    COARSEST_UM_PER_PX,
    FIELD_FORMS,
    LEAST_HEAD_UM,
    PLUMP_HEAD_UM,
    UNCLEAR,
)
from vetcasa.core.records import Pixels
from vetcasa.imaging import Grey
from vetcasa.inference import Bundle, load_bundle
from vetcasa.inference.bundle import BUILT_IN_FOLDER
from vetcasa.morphology.classifier import CropClassifier
from vetcasa.morphology.forms.views import Viewer
from vetcasa.profiles import Species

UNSTAINED = ""
LEGIBLE = 0.5
MAJORITY = 0.6
CELLS_PER_CALL = 256

Odds = NDArray[np.float32]
"""The probability of each of `FIELD_FORMS`, as [cells, forms]."""
Forms = NDArray[np.uint8]
"""Places in `FIELD_FORMS`."""


def shows_forms(species: Species, um_per_px: float) -> bool:
    return species.head_length_um >= LEAST_HEAD_UM and um_per_px <= COARSEST_UM_PER_PX


def evidence(odds: Odds) -> Odds:
    """Return what each view says for each form but `unclear`. An illegible one says nothing."""
    return odds[:, :-1] * (1 - odds[:, -1:] >= LEGIBLE)


def name_forms(summed: Odds) -> Forms:
    """Name each cell's form from the summed `evidence` of its views."""
    is_clear = summed.max(axis=1) > MAJORITY * summed.sum(axis=1)
    return np.where(is_clear, summed.argmax(axis=1), FIELD_FORMS.index(UNCLEAR)).astype(np.uint8)


class FormModel(CropClassifier):
    """Judges views of whole cells. Threads may share it."""

    def __init__(self, bundle: Bundle, backend: str = "cpu") -> None:
        if bundle.manifest.classes != FIELD_FORMS:
            remedy = "give a bundle from vetcasa train --recipe forms"
            raise InputError(bundle.path, "does not judge droplets and tails", remedy)
        super().__init__(bundle, backend)

    def look(
        self,
        pixels: Pixels,
        centres_px: NDArray[np.floating],
        species: Species,
        um_per_px: float,
        cells: NDArray[np.intp] | None = None,
    ) -> tuple[Odds, Grey]:
        """Judge one view of each head in a picture, or of those in `cells`, and return it too."""
        viewer = Viewer(pixels, centres_px, species.head_length_um, um_per_px)
        cells = np.arange(len(centres_px)) if cells is None else cells
        parts = np.split(cells, range(CELLS_PER_CALL, len(cells), CELLS_PER_CALL))
        odds, views = zip(*(self._look(viewer, part, species) for part in parts), strict=True)
        return np.concatenate(odds), np.concatenate(views)

    def _look(self, viewer: Viewer, cells: NDArray[np.intp], species: Species) -> tuple[Odds, Grey]:
        first, second = viewer.directions[cells].T
        views = viewer.views(cells, first)
        odds = self.probabilities(views, species)
        is_shown = viewer.shows_midpiece(cells, first)
        # A view that points the wrong way is illegible, so the next likeliest way is tried.
        again = np.flatnonzero(1 - odds[:, -1] < LEGIBLE)
        if len(again):
            views[again] = viewer.views(cells[again], second[again])
            odds[again] = self.probabilities(views[again], species)
            is_shown[again] = viewer.shows_midpiece(cells[again], second[again])
        if species.head_length_um <= PLUMP_HEAD_UM:
            is_shown &= odds.argmax(axis=1) != FIELD_FORMS.index("detached_head")
        odds[~is_shown] = np.array(FIELD_FORMS) == UNCLEAR
        return odds, views


class FormModels:
    """Opens each model on one back end when it is first needed, and keeps it open."""

    def __init__(self, backend: str) -> None:
        self._backend, self._opening = backend, threading.Lock()
        self._open: dict[str, FormModel] = {}

    def get(self, path: str | PathLike[str] | None = None) -> FormModel:
        """Return the model in that bundle, or the built-in one."""
        bundle = load_bundle(fspath(path or BUILT_IN_FOLDER / "forms"))
        with self._opening:
            if bundle.fingerprint not in self._open:
                self._open[bundle.fingerprint] = FormModel(bundle, self._backend)
            return self._open[bundle.fingerprint]

    def open_all(self, own_folder: Path) -> None:
        """Open the built-in model and a laboratory's own, so that no field waits for an engine."""
        self.get()
        for path in own_folder.glob("[!.]*"):
            with suppress(InputError):  # it is for another assay
                self.get(path)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
