"""Warnings about how a sample's fields were taken."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from vetcasa.core.measures import MeasuredField
from vetcasa.core.notices import Code, Notice
from vetcasa.results.fields.estimates import motile_tally
from vetcasa.results.sample import ClockState, FieldEntry

COOLING_Z = 2.576
MIN_COOLING_POINTS = 5
DROPPED_SHARE = 0.02


def check_clock(clock: ClockState) -> Iterator[Notice]:
    """Warn if the date and time may be wrong."""
    if clock != "ok":
        code = Code.CLOCK_UNSET if clock == "unset" else Code.CLOCK_BACKWARD
        fault = "is not set" if clock == "unset" else "has gone back"
        yield Notice(code, f"The clock {fault}, so the date and time may be wrong. Set it.")


def check_fields(
    entries: Sequence[FieldEntry], fields: Sequence[MeasuredField]
) -> Iterator[Notice]:
    """Warn of what the camera or the operator did to each field, and of falling motility."""
    for entry, field in zip(entries, fields, strict=True):
        if entry.camera and not entry.camera["locked"]:
            message = (
                "The camera's exposure and gain were not locked. Set them in the configuration."
            )
            yield Notice(Code.EXPOSURE_UNLOCKED, message, field=entry.number)
        if entry.marks:
            message = f"Cells corrected by the operator: {len(entry.marks)}."
            yield Notice(Code.CORRECTED, message, field=entry.number)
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
