"""A field's cells, counted by how they move and by their proposed form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.forms import FIELD_FORMS
from vetcasa.core.measures import MeasuredField, passing_shares


@dataclass(frozen=True)
class JudgedField:
    number: int
    tracks: NDArray[Any]
    forms: NDArray[Any]
    weights: NDArray[Any]
    """For each track: its number, its proposed form, and the share of the frames that it is in."""
    cells: NDArray[Any]
    """Per frame, as [movement, proposed form]."""
    answers: Mapping[int, str]
    """The form that the operator saw, by track."""

    def answer_counts(self) -> NDArray[Any]:
        """Count the answers as [proposed form, answered form]."""
        counts = np.zeros((len(FIELD_FORMS),) * 2)
        for track, form in zip(self.tracks.tolist(), self.forms.tolist(), strict=True):
            if track in self.answers:
                counts[form, FIELD_FORMS.index(self.answers[track])] += 1
        return counts


def count_forms(number: int, field: MeasuredField, answers: Mapping[int, str]) -> JudgedField:
    """Count a field's cells. Tracks weigh by their frames, so swimmers gain nothing."""
    windows = field.motility.windows
    weights = windows["frames"] / max(field.motility.frames, 1)
    motile, progressive = passing_shares(windows)[:, [0, 3]].clip(0, 1).T
    progressive = np.minimum(progressive, motile)
    moving = np.array([1 - motile, motile - progressive, progressive]) * weights
    forms = field.forms(windows["track"])
    tracks, firsts, rows = np.unique(windows["track"], return_index=True, return_inverse=True)
    weights = np.bincount(rows, weights, len(tracks))
    cells = moving @ np.eye(len(FIELD_FORMS))[forms]
    # A cell that the operator added has no track to look at.
    seen = (weights > 0) & np.isin(tracks, field.judged_tracks)
    return JudgedField(number, tracks[seen], forms[firsts][seen], weights[seen], cells, answers)
