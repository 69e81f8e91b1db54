"""Faults in the recording: too short, too slow a camera, noise, shake and flow."""

import math
from collections.abc import Iterator

import numpy as np

from vetcasa.core.measures import MIN_KINEMATIC_S, Grade, Motility
from vetcasa.core.notices import (
    BEAT_VALUES,
    EVERYTHING,
    MOTION,
    PATH_VALUES,
    PROGRESSIVE_MOTILITY,
    Code,
    Notice,
)
from vetcasa.core.records import LeftOut, Observation

ADVISED_DURATION_S = 0.45
# Each lies just under a common rate, so that 10, 25 and 50 fps pass on a camera that runs slow.
MIN_MOTILITY_FPS = 9
MIN_BEAT_FPS = 23
ADVISED_FPS = 47
MAX_CROSSINGS_PER_FRAME = 0.85

NOTED_UNGRADED_SHARE = 0.05
MAX_UNGRADED_SHARE = 0.4
NOTED_VCL_INFLATION = 1.1

NOTED_DRIFT_UM_S = 3
MAX_DRIFT_UM_S = 50
DRIFT_REMEDY = "Steady the stage. If the liquid flows, let the chamber settle, or refill it."
MAX_SHAKE_UM = 0.42
MAX_SHAKE_PX = 0.35
"""Shake is too much once it passes both."""

NOTED_LEFT_OUT_SHARE = 0.1
_LEFT_OUT = {
    LeftOut.BLURRED: ("blurred", "Focus before you record"),
    LeftOut.BADLY_EXPOSED: ("too dark or too bright", "Fix the exposure, and let the lamp settle"),
    LeftOut.STAGE_MOVING: ("taken while the stage moved", "Let go of the stage before you record"),
    LeftOut.STALE: ("of another moment or place", "Record one field at a time"),
}


def check_recording(observation: Observation, motility: Motility) -> Iterator[Notice]:
    if recorded := observation.replaced_fps:
        given = observation.fps / observation.moments_per_frame
        yield Notice(
            Code.RATE_REPLACED,
            f"The file states {recorded:.4g} frames a second, and {given:.4g} was given. "
            "Speeds and progressive motility rest on the given rate. If the file is right, submit "
            "it again with no rate.",
        )
    if observation.deinterlaced:
        yield Notice(
            Code.INTERLACED,
            "The video is interlaced, so each frame was measured as two moments, with half the "
            "rows each. Use a progressive-scan mode if the camera has one.",
        )
    is_too_short = motility.duration_s < MIN_KINEMATIC_S + 1 / motility.frame_rate_hz
    yield from _left_out(observation, is_too_short)
    lasts = "What is fit to measure lasts" if observation.left_out else "The clip lasts"
    advice = f"{lasts} {motility.duration_s:.2f} s. Record for 0.5 s or more."
    if is_too_short:
        if motility.frames:
            yield Notice(Code.TOO_SHORT, advice, MOTION)
        return
    if motility.duration_s < ADVISED_DURATION_S:
        yield Notice(Code.TOO_SHORT, advice)
    if motility.cells_per_frame:
        yield from _frame_rate(motility)
        yield from _track_quality(motility)
        yield from _flow(motility, in_video=observation.is_filmed)
        if motility.shake_um > max(MAX_SHAKE_UM, MAX_SHAKE_PX * observation.um_per_px):
            yield Notice(
                Code.SHAKING,
                f"The picture shakes by {motility.shake_um:.1f} µm in a way that cannot be taken "
                "out, so dead cells would seem to swim. Steady the bench and the camera.",
                MOTION,
            )


def _left_out(observation: Observation, is_too_short: bool) -> Iterator[Notice]:
    counts, used = observation.left_out, len(observation.frame_indices)
    if (total := sum(counts.values())) > NOTED_LEFT_OUT_SHARE * (total + used):
        reasons = sorted(counts, key=counts.__getitem__, reverse=True)
        parts = [
            f"{observation.in_input_frames(counts[reason])} {_LEFT_OUT[LeftOut(reason)][0]}"
            for reason in reasons
        ]
        yield Notice(
            Code.FRAMES_LEFT_OUT,
            f"{observation.in_input_frames(used)} frames were measured, and others left out: "
            f"{', '.join(parts)}. {_LEFT_OUT[LeftOut(reasons[0])][1]}.",
            EVERYTHING if is_too_short and total > used else (),
        )


def _frame_rate(motility: Motility) -> Iterator[Notice]:
    fps, bcf_hz = motility.frame_rate_hz, motility.mean("bcf_hz")[0]
    withheld: tuple[str, ...] = ()
    if fps < MIN_MOTILITY_FPS:
        effect, withheld = "cells cannot be followed", MOTION
    elif fps < MIN_BEAT_FPS:
        effect, withheld = "the beat cannot be seen", BEAT_VALUES
    elif bcf_hz > MAX_CROSSINGS_PER_FRAME * fps:
        effect, withheld = "the beat is too fast to measure", ("alh_um", "bcf_hz")
    elif fps < ADVISED_FPS:
        effect = f"VCL reads low, and so does BCF for a beat above {fps / 2:.0f} Hz"
    else:
        return
    better = max(60, 10 * math.ceil(fps / 5)) if fps >= ADVISED_FPS else 60
    message = f"At {fps:.0f} distinct frames a second {effect}. Record at {better} fps or more."
    yield Notice(Code.LOW_FRAME_RATE, message, withheld)


def _track_quality(motility: Motility) -> Iterator[Notice]:
    windows = motility.windows
    share = np.average(windows["grade"] == Grade.UNGRADED, weights=windows["frames"])
    if share > NOTED_UNGRADED_SHARE:
        yield Notice(
            Code.SHORT_TRACKS,
            f"{share:.0%} of the cells were followed too briefly to be graded. "
            "Check the focus, or dilute further.",
            MOTION if share > MAX_UNGRADED_SHARE else (),
        )
    vcl_um_s, noise_um_s = motility.mean("vcl_um_s")[0], motility.noise_speed_um_s
    # Only the noise across a step lengthens it, which is 2/π of a static cell's VCL squared.
    if vcl_um_s and vcl_um_s**2 > NOTED_VCL_INFLATION**2 * (
        vcl_um_s**2 - 2 / math.pi * noise_um_s**2
    ):
        yield Notice(
            Code.NOISY_POSITIONS,
            f"Position noise would give a static cell a VCL of {noise_um_s:.0f} µm/s, so VCL and "
            "MAD read high, and LIN and WOB low. Use more light or a higher magnification.",
        )


def _flow(motility: Motility, *, in_video: bool) -> Iterator[Notice]:
    if motility.drift_um_s > NOTED_DRIFT_UM_S:
        # Swimmers leave the depth at which the dead cells lie, and meet another speed of flow.
        static = motility.cells_by_grade()[Grade.STATIC] / motility.cells_per_frame
        spoils = motility.drift_um_s > MAX_DRIFT_UM_S and static < 0.95
        yield Notice(
            Code.DRIFTING,
            f"The field drifts at {motility.drift_um_s:.0f} µm/s, which was subtracted. "
            f"{DRIFT_REMEDY}",
            (PROGRESSIVE_MOTILITY, *PATH_VALUES, *BEAT_VALUES) if spoils else (),
        )
    if motility.one_way_um_s:
        yield Notice(
            Code.DRIFTING,
            f"Cells glide one way at about {motility.one_way_um_s:.0f} µm/s with no beat, so a "
            f"flow may be passing for swimming. {DRIFT_REMEDY}",
            MOTION if in_video and motility.one_way_um_s < MAX_DRIFT_UM_S else (),
        )
