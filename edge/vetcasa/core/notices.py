"""Warnings: what is wrong with a field or a sample, and which values it costs."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum


class Code(str, Enum):
    """Stable names, for programs. docs/results.md lists what raises each one."""

    NO_CELLS = "no_cells"
    TOO_SPARSE = "too_sparse"
    TOO_DENSE = "too_dense"
    TOO_SHORT = "too_short"
    SHORT_TRACKS = "short_tracks"
    LOW_FRAME_RATE = "low_frame_rate"
    RATE_REPLACED = "rate_replaced"
    INTERLACED = "interlaced"
    NOISY_POSITIONS = "noisy_positions"
    DRIFTING = "drifting"
    SHAKING = "shaking"
    FRAMES_LEFT_OUT = "frames_left_out"
    OUT_OF_FOCUS = "out_of_focus"
    BADLY_LIT = "badly_lit"
    DIRTY = "dirty"
    DOUBTFUL_CELLS = "doubtful_cells"  # only in stored results
    MISSED_CELLS = "missed_cells"
    COVERED = "covered"
    WRONG_SCALE = "wrong_scale"
    AGGLUTINATION = "agglutination"
    PINHEADS = "pinheads"
    FEW_CELLS = "few_cells"
    FIELDS_DISAGREE = "fields_disagree"
    NO_MOTILE_CELLS = "no_motile_cells"
    NOT_MEASURABLE = "not_measurable"
    NO_CHAMBER = "no_chamber"
    NO_DILUTION = "no_dilution"
    NO_FIELD_SIZE = "no_field_size"
    CLOCK_UNSET = "clock_unset"
    CLOCK_BACKWARD = "clock_backward"
    FRAMES_DROPPED = "frames_dropped"
    SAME_FIELD = "same_field"
    COOLING = "cooling"
    EXPOSURE_UNLOCKED = "exposure_unlocked"
    CORRECTED = "corrected"
    IMPLAUSIBLE_DILUTION = "implausible_dilution"
    COUNTS_DISAGREE = "counts_disagree"
    NO_VOLUME = "no_volume"
    TOO_DILUTE = "too_dilute"
    UNCONFIRMED = "unconfirmed"
    UNCLEAR_TAILS = "unclear_tails"
    VOID_LABELS = "void_labels"
    IMPLAUSIBLE_VOLUME = "implausible_volume"
    NO_EXTENDER = "no_extender"
    NO_COUNT_SOURCE = "no_count_source"
    SHORT_TALLY = "short_tally"


# What a notice can withhold, by the names that result.json uses.
CELLS = "cells_per_frame"
CONCENTRATION = "concentration_m_per_ml"
TOTAL_MOTILITY = "total_motility_pct"
PROGRESSIVE_MOTILITY = "progressive_motility_pct"
"""The speed classes and the WHO grades are withheld with it."""
PATH_VALUES = ("vsl_um_s", "vap_um_s", "str_pct")
BEAT_VALUES = ("vcl_um_s", "lin_pct", "wob_pct", "alh_um", "bcf_hz", "mad_deg")
"""The kinematics that need several frames in each beat."""
MOTION = (TOTAL_MOTILITY, PROGRESSIVE_MOTILITY, *PATH_VALUES, *BEAT_VALUES)
EVERYTHING = (CELLS, CONCENTRATION, *MOTION)


@dataclass(frozen=True, slots=True)
class Notice:
    code: Code
    message: str
    """One line: what was seen, then what to do."""
    withheld: tuple[str, ...] = ()
    field: int | None = None
    """From 1. None when it concerns the whole sample."""


def withheld_by(notices: Iterable[Notice]) -> frozenset[str]:
    return frozenset(name for notice in notices for name in notice.withheld)
