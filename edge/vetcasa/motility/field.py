"""One field's tracks, measured and graded."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import WINDOW, Motility, Windows
from vetcasa.core.records import Observation
from vetcasa.core.registration import Places, Registration
from vetcasa.motility.grading import grade, grade_hoppers_static, weigh
from vetcasa.motility.kinematics import measure_kinematics
from vetcasa.motility.windows import WINDOW_S, Cuts, cut_windows
from vetcasa.profiles import Species
from vetcasa.registration.drift import Drift, measure_drift
from vetcasa.registration.movement import Movement, find_movement, static_reach_um
from vetcasa.registration.tracks import register_tracks

# A faint or crowded cell is noisier than the field's median.
NOISE_MARGIN = 1.25
MAX_NOISE_MARGIN = 2.5
MIN_NOISE_PX = 0.2

LEAP_S = 0.09
MIN_SCATTER_PX = 0.75
"""A detector's error depends on where in a pixel a head lies, so as soon as anything moves it has
a pattern, as a beat has. A head that keeps this close to one place has not moved."""
SPEED_ERRORS = 3
"""A window's speeds are uncertain by this many times its position noise, over its duration."""


def measure_motility(observation: Observation, species: Species) -> Motility:
    """Cut a field's tracks into windows, and measure and grade each."""
    registration = observation.registration or register_tracks(observation)
    in_video = observation.first_frame is not None
    drift = measure_drift(observation.tracks, registration, observation.um_per_px, in_video)
    wary_noise_um = NOISE_MARGIN * max(drift.noise_um, MIN_NOISE_PX * observation.um_per_px)
    noise_speed_um_s = float(np.sqrt(np.pi) * drift.noise_um / registration.frame_s)
    least_um = MIN_SCATTER_PX * observation.um_per_px if in_video else 0
    parts, long_parts = [np.empty(0, WINDOW)], [np.empty(0, bool)]
    for cuts in cut_windows(observation, registration):
        windows, moves, movement = _measure(cuts, registration, drift, wary_noise_um, least_um)
        noise_um = np.fmax(movement.surge_um, drift.noise_um)
        errors_um_s = (
            SPEED_ERRORS * noise_um / np.maximum(movement.duration_s, registration.frame_s)
        )
        grade(windows, moves, species, noise_speed_um_s, errors_um_s)
        parts.append(windows)
        long_parts.append(movement.is_long)
    windows = np.concatenate(parts)
    frames = len(registration.times_s)
    spans_s = float(np.ptp(registration.times_s)) if frames else 0
    if observation.left_out:
        spans_s = min(spans_s, (frames - 1) * registration.frame_s)
    grade_hoppers_static(windows, species, min(spans_s, WINDOW_S) if in_video else 0)
    weigh(windows, np.concatenate(long_parts), wary_noise_um)
    return Motility(
        windows=windows[np.argsort(windows["track"], kind="stable")],
        frames=frames,
        duration_s=spans_s + registration.frame_s if frames else 0,
        frame_rate_hz=float(1 / registration.frame_s),
        noise_um=drift.noise_um,
        noise_speed_um_s=noise_speed_um_s,
        drift_um_s=drift.speed_um_s,
        shake_um=drift.shake_um,
        one_way_um_s=drift.one_way_um_s,
    )


def _measure(
    cuts: Cuts, registration: Registration, drift: Drift, wary_noise_um: float, least_um: float
) -> tuple[Windows, NDArray[np.bool_], Movement]:
    """The ungraded windows, whether each moves, and how."""
    paths = cuts.paths
    positions_um = paths.positions_um - drift.flow_um[paths.ranks]
    moves, movement = _moves(cuts, positions_um, wary_noise_um)
    travel_um = np.abs(movement.velocity_um_s) * movement.duration_s
    moves &= np.hypot(movement.scatter_um, travel_um / 12**0.5) >= least_um
    # A cell that is stuck to the glass, or a speck on the camera, moves against the flow.
    if drift.flow_um.any():
        moves &= _moves(cuts, paths.positions_um, wary_noise_um)[0]
    if drift.glass_um.any():
        moves &= _moves(cuts, paths.positions_um - drift.glass_um[paths.ranks], wary_noise_um)[0]
    if registration.poses:
        moves &= _moves(cuts, paths.seen_um, wary_noise_um)[0]

    windows = np.zeros(len(cuts.first), WINDOW)
    opening = cuts.points[paths.rows[cuts.own_first]]
    windows["track"], windows["first_frame"] = opening["track"], opening["frame"]
    windows["x"], windows["y"] = opening["x"], opening["y"]
    last_rank = paths.ranks[cuts.own_last] + paths.frames[cuts.own_last] - 1
    windows["last_frame"] = registration.frame_indices[last_rank]
    frames_before = np.append(0, np.cumsum(paths.frames))
    windows["frames"] = frames_before[cuts.own_last + 1] - frames_before[cuts.own_first]
    windows["duration_s"] = paths.times_s[cuts.last] - paths.times_s[cuts.first]
    windows["extent_um"], windows["confidence"] = _extent_and_confidence(
        cuts, positions_um, registration
    )
    values = measure_kinematics(
        paths.times_s,
        positions_um,
        cuts.first,
        cuts.last,
        beating=moves,
        frame_s=registration.frame_s,
        noise_um=drift.noise_um,
    )
    for name, column in values.items():
        windows[name] = column
    return windows, moves, movement


def _extent_and_confidence(
    cuts: Cuts, positions_um: Places, registration: Registration
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    bounds = np.column_stack([cuts.first, cuts.last + 1]).ravel()

    def per_window(operation: np.ufunc, values: NDArray[Any]) -> NDArray[np.float64]:
        return operation.reduceat(np.append(values, 0), bounds)[::2]

    # A leap across a long gap may be the tracker's guess, so it adds nothing.
    watched = np.diff(cuts.paths.times_s) < max(LEAP_S, 2 * registration.frame_s)
    seen_um = np.append(0, np.cumsum(np.diff(positions_um) * watched))
    width_um, height_um = (
        per_window(np.maximum, axis) - per_window(np.minimum, axis)
        for axis in (seen_um.real, seen_um.imag)
    )
    ranks = cuts.paths.ranks
    shown = np.cumsum(registration.distinct[ranks.min() : ranks.max() + 1])[ranks - ranks.min()]
    scores = per_window(np.add, cuts.points["score"][cuts.paths.rows])
    return np.hypot(width_um, height_um), scores / (shown[cuts.last] - shown[cuts.first] + 1)


def _moves(cuts: Cuts, positions_um: Places, noise_um: float) -> tuple[NDArray[np.bool_], Movement]:
    """Whether each window moves: a long one by its own noise, and a short one by the field's."""
    movement = find_movement(
        cuts.paths.times_s, positions_um, cuts.first, cuts.last, MAX_NOISE_MARGIN * noise_um
    )
    distance_um = np.abs(positions_um[cuts.last] - positions_um[cuts.first])
    leaves = distance_um > static_reach_um(noise_um, movement.duration_s)
    return np.where(movement.is_long, movement.moves, leaves), movement
