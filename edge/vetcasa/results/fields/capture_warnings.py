"""Warnings about how a sample's fields were taken."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import Grade, MeasuredField
from vetcasa.core.notices import Code, Notice
from vetcasa.results.fields.estimates import motile_tally
from vetcasa.results.sample import ClockState, FieldEntry

SAME_PLACE_UM = 3.0
"""Brownian motion takes a dead cell about this far in a minute."""
MIN_SHARED_CELLS = 3
CELLS_COMPARED = 200
COOLING_Z = 2.576
MIN_COOLING_POINTS = 5
DROPPED_SHARE = 0.02


def is_same_view(one: MeasuredField, other: MeasuredField) -> bool:
    """Whether most dead cells lie where they did. Chance places few so, even in a crowd."""
    fewer, more = sorted(map(_dead_places_um, (one, other)), key=len)
    if len(fewer) < MIN_SHARED_CELLS:
        return False
    distances_um = np.abs(fewer[:CELLS_COMPARED, None] - more).min(axis=1)
    shared = np.count_nonzero(distances_um < SAME_PLACE_UM)
    return bool(shared >= max(MIN_SHARED_CELLS, len(distances_um) / 2))


def _dead_places_um(field: MeasuredField) -> NDArray[Any]:
    windows = field.motility.windows
    dead = windows[windows["grade"] == Grade.STATIC]
    dead = dead[np.unique(dead["track"], return_index=True)[1]]
    return (dead["x"] + 1j * dead["y"]) * field.observation.um_per_px


def check_clock(clock: ClockState) -> Iterator[Notice]:
    if clock != "ok":
        code, fault = {
            "unset": (Code.CLOCK_UNSET, "is not set"),
            "backward": (Code.CLOCK_BACKWARD, "has gone back"),
        }[clock]
        yield Notice(code, f"The clock {fault}, so the date and time may be wrong. Set it.")


def check_entries(entries: Sequence[FieldEntry]) -> Iterator[Notice]:
    """`entries` are the fields that were kept."""
    numbers = {entry.number for entry in entries}
    for entry in entries:
        faults = {}
        if twins := numbers.intersection(entry.same_as):
            faults[Code.SAME_FIELD] = (
                f"It shows the same cells as field {min(twins)}. Drop it, and move the stage."
            )
        if entry.camera and not entry.camera["locked"]:
            faults[Code.EXPOSURE_UNLOCKED] = (
                "The camera's exposure and gain were not locked. Set them in the configuration."
            )
        if entry.marks:
            faults[Code.CORRECTED] = f"Cells corrected by the operator: {len(entry.marks)}."
        for code, message in faults.items():
            yield Notice(code, message, field=entry.number)


def check_fields(
    entries: Sequence[FieldEntry], fields: Sequence[MeasuredField]
) -> Iterator[Notice]:
    for entry, field in zip(entries, fields, strict=True):
        if entry.dropped_frames > DROPPED_SHARE * field.observation.frames_read:
            message = (
                f"The camera dropped {entry.dropped_frames} frames. "
                "Check its cable, or lower its size or rate."
            )
            yield Notice(Code.FRAMES_DROPPED, message, field=entry.number)
    if points := _fall_in_motility(entries, fields):
        yield Notice(
            Code.COOLING,
            f"Motility fell by {points:.0f} points with the time since loading. "
            "Check the stage's warmth, and reload.",
        )


def _fall_in_motility(entries: Sequence[FieldEntry], fields: Sequence[MeasuredField]) -> float:
    """From first field to last, where Cochran and Armitage's test finds a trend; or else 0."""
    rows = [
        (entry.since_loading_s, motile, graded)
        for entry, field in zip(entries, fields, strict=True)
        for motile, graded in zip(*motile_tally([field]), strict=True)
        if entry.since_loading_s is not None and graded
    ]
    if len(rows) < 3:
        return 0
    times_s, motile, graded = np.transpose(rows)
    times_s = times_s - np.average(times_s, weights=graded)
    share, spread, trend = motile.sum() / graded.sum(), graded @ times_s**2, motile @ times_s
    if not spread or trend >= -COOLING_Z * math.sqrt(max(share * (1 - share), 0) * spread):
        return 0
    points = float(-100 * trend / spread * np.ptp(times_s))
    return points if points >= MIN_COOLING_POINTS else 0
