"""A field as the operator corrected it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vetcasa.core.errors import InputError
from vetcasa.core.measures import KINEMATICS, WINDOW, Grade, MeasuredField
from vetcasa.core.tracks import Tracks
from vetcasa.results.entered import Mark

MAX_MARKS = 500
_GRADES = {"static": Grade.STATIC, "motile": Grade.SLOW, "progressive": Grade.MEDIUM}


def check_marks(field: MeasuredField, marks: Sequence[Mark]) -> None:
    seen, tracks = field.observation, set(field.motility.windows["track"].tolist())
    assert seen.size_px is not None
    if len(marks) > MAX_MARKS:
        raise InputError("marks", f"there are over {MAX_MARKS}", "leave the field out instead")
    for mark in marks:
        if mark.kind == "false" and mark.track not in tracks:
            raise InputError(f"track {mark.track}", "is not in the field", "choose another")
        place = np.subtract((mark.x, mark.y), seen.origin_px)
        is_inside = np.all((place >= 0) & (place <= seen.size_px))
        if mark.kind == "missed" and not (is_inside and mark.frame <= seen.frame_indices[-1]):
            raise InputError("mark", "lies outside the field", "place it on the cell")


def with_marks(field: MeasuredField, marks: Sequence[Mark]) -> MeasuredField:
    """Apply the operator's corrections. A missed cell counts in every frame, with no speeds."""
    if not marks:
        return field
    windows = field.motility.windows
    missed = [mark for mark in dict.fromkeys(marks) if mark.kind == "missed"]
    added = np.zeros(len(missed), WINDOW)
    added["track"] = windows["track"].max(initial=0) + 1 + np.arange(len(missed))
    added["frames"] = added["weight"] = field.motility.frames
    added["grade"] = [_GRADES[mark.grade] for mark in missed]
    added["progressive"] = [mark.grade == "progressive" for mark in missed]
    for name in KINEMATICS:
        added[name] = np.nan
    kept = windows[~np.isin(windows["track"], _false(marks))]
    return replace(field, motility=replace(field.motility, windows=np.concatenate([kept, added])))


def without_false_tracks(field: MeasuredField, marks: Sequence[Mark]) -> MeasuredField:
    points = field.observation.tracks.points
    kept = points[~np.isin(points["track"], _false(marks))]
    return replace(field, observation=replace(field.observation, tracks=Tracks(kept)))


def _false(marks: Sequence[Mark]) -> list[int]:
    return [mark.track for mark in marks if mark.track]
