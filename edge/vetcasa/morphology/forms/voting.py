"""Each track's form, from views that lie well apart in time.

A droplet is in every view of its cell. A speck that it passes, or a head that crosses its tail, is
in one, so views that disagree call for more, and the majority decides.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.forms import FIELD_FORMS
from vetcasa.core.later import Later, at_once
from vetcasa.core.records import TRACK_FORM, CellClass, Detections, Frame, Pixels, TrackForms
from vetcasa.core.tracks import Tracks
from vetcasa.imaging import Grey
from vetcasa.morphology.forms.model import UNSTAINED, FormModel, Forms, Odds, evidence, name_forms
from vetcasa.profiles import Species

INTERVAL_S = 0.085
"""A swimmer moves about a head's length in this time, and its tail beats once."""
MOST_VIEWS = 6
LEAD = 1.7
"""A cell is looked at until one form leads all others together by this many sure views."""


class FormVoter:
    """Judges the cells of one field, at a scale that `shows_forms`."""

    def __init__(
        self, model: FormModel, species: Species, um_per_px: float, later: Later = at_once
    ) -> None:
        self.model, self._species, self._um_per_px = model, species, um_per_px
        self._summed = np.zeros((0, len(FIELD_FORMS) - 1), np.float32)
        self._views = np.zeros(0, int)
        self._looks: dict[int, tuple[NDArray[np.int32], Odds]] = {}
        self._next_s, self._later = -np.inf, later
        self._awaited: tuple[int, NDArray[np.int32], Callable[[], tuple[Odds, Grey]]] | None = None

    @property
    def is_validated(self) -> bool:
        return self.model.validated_for(self._species.name, UNSTAINED, self._um_per_px)

    def still(self, pixels: Pixels, found: Detections) -> Forms:
        """Name each object's form from this one picture. What is no sperm is `unclear`."""
        summed = np.zeros((len(found), self._summed.shape[1]), np.float32)
        if len(heads := found.sperm):
            odds, _ = self.model.look(pixels, heads.xywh[:, :2], self._species, self._um_per_px)
            summed[found.classes == CellClass.SPERM] = evidence(odds)
        return name_forms(summed)

    def observe(
        self, frame: Frame, centres_px: NDArray[np.float32], ids: NDArray[np.int32]
    ) -> None:
        """Take in a frame's heads, and the tracker's id for each."""
        if frame.time_s < self._next_s or not (ids >= 0).any():
            return
        self._take_in()
        self._next_s, centres_px, ids = (
            frame.time_s + INTERVAL_S,
            centres_px[ids >= 0],
            ids[ids >= 0],
        )
        if ids.max() >= len(self._views):
            self._summed = np.pad(self._summed, ((0, ids.max() + 1), (0, 0)))
            self._views = np.pad(self._views, (0, ids.max() + 1))
        lead = 2 * self._summed[ids].max(axis=1) - self._summed[ids].sum(axis=1)
        due = np.flatnonzero((lead < LEAD) & (self._views[ids] < MOST_VIEWS))
        if len(due):
            asked = frame.pixels, centres_px, self._species, self._um_per_px, due
            self._awaited = frame.index, ids[due], self._later(lambda: self.model.look(*asked))

    def _take_in(self) -> None:
        if self._awaited:
            (index, ids, look), self._awaited = self._awaited, None
            said = evidence(look()[0])
            self._looks[index] = ids, said
            self._summed[ids] += said
            self._views[ids] += 1

    def forms(self, tracks: Tracks) -> TrackForms:
        """Return a row for each finished track. In hindsight, a view may be another track's."""
        self._take_in()
        numbers = np.unique(
            np.concatenate([[0], *(np.unique(p["track"]) for p in tracks.chunks())])
        )
        summed = np.zeros((numbers[-1] + 1, self._summed.shape[1]), np.float32)
        for points in tracks.chunks():
            for index in self._looks.keys() & set(np.unique(points["frame"]).tolist()):
                here, (ids, said) = points[points["frame"] == index], self._looks[index]
                _, rows, views = np.intersect1d(here["live_id"], ids, return_indices=True)
                summed[here["track"][rows]] += said[views]
        found = np.empty(len(numbers) - 1, TRACK_FORM)
        found["track"], found["form"] = numbers[1:], name_forms(summed[numbers[1:]])
        return found
