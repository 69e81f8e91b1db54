"""A field as the operator corrected it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.measures import KINEMATICS, WINDOW, Grade, MeasuredField
from vetcasa.core.tracks import Points, Tracks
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


def carry_marks(
    marks: Sequence[Mark], before: MeasuredField, after: MeasuredField
) -> tuple[Mark, ...]:
    """Return a field's corrections for a new analysis of its clip, which numbers tracks anew.

    A new track is false if it follows a false one. A missed cell stays unless it is found now.
    """
    old, new = before.observation.tracks.points, after.observation.tracks.points
    if not len(new):
        return tuple(mark for mark in marks if mark.kind == "missed")
    head_px = float(np.median(np.maximum(new["w"], new["h"])))
    was = _tracks_at(new, old, head_px)
    is_false = np.isin(was, _false(marks))
    carried, lengths = [], np.bincount(old["track"])
    for track in np.intersect1d(new["track"][is_false], after.motility.windows["track"]).tolist():
        own = new["track"] == track
        followed = was[own & is_false]
        # A swimmer that passes over a false cell shares a few points with it, and no more.
        shorter = min(own.sum(), lengths[followed].max())
        if len(followed) > (own & ~is_false & (was > 0)).sum() and 2 * len(followed) >= shorter:
            carried.append(Mark(kind="false", track=track))
    found = new[was == 0]
    for mark in marks:
        if mark.kind == "missed":
            here = found[found["frame"] == after.observation.measured_as(mark.frame)]
            if not (np.hypot(here["x"] - mark.x, here["y"] - mark.y) <= head_px).any():
                carried.append(mark)
    return tuple(carried)


def carry_answers(
    answers: Mapping[int, str], before: MeasuredField, after: MeasuredField
) -> dict[int, str]:
    """Give each answer about a cell's form to the new track that follows most of the old one."""
    old, new = before.observation.tracks.points, after.observation.tracks.points
    old = old[np.isin(old["track"], list(answers))]
    if not (len(old) and len(new)):
        return {}
    now = _tracks_at(old, new, float(np.median(np.maximum(new["w"], new["h"]))) / 2)
    heirs = {int(np.bincount(now[old["track"] == t]).argmax()): form for t, form in answers.items()}
    return {track: form for track, form in heirs.items() if track}


def _tracks_at(points: Points, others: Points, within_px: float) -> NDArray[np.int32]:
    """Return, for each point, the track of the nearest of `others` in its frame; 0 for none."""
    if not (len(points) and len(others)):
        return np.zeros(len(points), np.int32)
    # Frames are laid side by side along x, so that a point's candidates are one sorted run.
    stride = float(np.ptp(np.r_[points["x"], others["x"]])) + 2 * within_px + 1
    along, theirs = (of["frame"].astype(np.float64) * stride + of["x"] for of in (points, others))
    order = np.argsort(theirs)
    starts, ends = (np.searchsorted(theirs[order], along + by) for by in (-within_px, within_px))
    tracks, least = np.zeros(len(points), np.int32), np.full(len(points), float(within_px))
    for step in range((ends - starts).max()):
        rows = np.flatnonzero(starts + step < ends)
        near = order[starts[rows] + step]
        apart = np.hypot(along[rows] - theirs[near], points["y"][rows] - others["y"][near])
        nearer = apart < least[rows]
        tracks[rows[nearer]], least[rows[nearer]] = others["track"][near[nearer]], apart[nearer]
    return tracks


def _false(marks: Sequence[Mark]) -> list[int]:
    return [mark.track for mark in marks if mark.track]
