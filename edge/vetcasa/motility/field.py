"""One field's tracks, measured and graded."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import WINDOW, Motility, Windows
from vetcasa.core.records import Observation
from vetcasa.core.registration import Places, Registration
from vetcasa.core.tracks import Points
from vetcasa.motility.grading import grade, weigh
from vetcasa.motility.kinematics import measure_kinematics
from vetcasa.motility.windows import WINDOW_S, Cuts, cut_windows
from vetcasa.profiles import Species
from vetcasa.registration.drift import Drift, measure_drift
from vetcasa.registration.movement import Movement, find_movement, static_reach_um
from vetcasa.registration.tracks import register_tracks
from vetcasa_native.detection.pairing import nearby_scores

# A faint or crowded cell is noisier than the field's median.
NOISE_MARGIN = 1.25
MAX_NOISE_MARGIN = 2.5
MIN_NOISE_PX = 0.2

LEAP_S = 0.09
MIN_SCATTER_PX = 0.9
"""A detector's error depends on where in a pixel a head lies, so as soon as anything moves it has
a pattern, as a beat has. A head that keeps this close to one place has not moved."""
TOUCHING_HEADS = 0.8
SPEED_ERRORS = 3
"""A window's speeds are uncertain by this many times its position noise, over its duration."""


def measure_motility(observation: Observation, species: Species) -> Motility:
    """Cut a field's tracks into windows, and measure and grade each."""
    registration = observation.registration or register_tracks(observation)
    in_video, um_per_px = observation.is_filmed, observation.um_per_px
    drift = measure_drift(observation.tracks, registration, um_per_px, in_video)
    wary_noise_um = _wary_noise_um(drift.noise_um, um_per_px)
    least_um = MIN_SCATTER_PX * um_per_px if in_video else 0
    parts = [np.empty(0, WINDOW)]
    for cuts in cut_windows(observation, registration):
        parts.append(_measure(cuts, registration, drift, wary_noise_um, least_um))
        if in_video:
            parts[-1]["moves"] &= ~_misplaced(parts[-1], cuts.points, registration, um_per_px)
        _set_kinematics(parts[-1], cuts, registration, drift.flow_um, drift.noise_um, species)
    frames = len(registration.times_s)
    span_s = float(np.ptp(registration.times_s)) if frames else 0
    if observation.left_out:
        span_s = min(span_s, (frames - 1) * float(registration.frame_s))
    ungraded = Motility(
        windows=_by_track(parts),
        frames=frames,
        duration_s=span_s + float(registration.frame_s) if frames else 0,
        frame_rate_hz=float(1 / registration.frame_s),
        noise_um=drift.noise_um,
        noise_speed_um_s=float(np.sqrt(np.pi) * drift.noise_um / registration.frame_s),
        drift_um_s=drift.speed_um_s,
        shake_um=drift.shake_um,
        one_way_um_s=drift.one_way_um_s,
        watched_s=min(span_s, WINDOW_S) if in_video else 0,
        flow_um=drift.flow_um,
    )
    return grade_motility(ungraded, species, um_per_px)


def grade_motility(motility: Motility, species: Species, um_per_px: float) -> Motility:
    """Grade a measured field by a species' cut-offs. Any earlier grades play no part."""
    windows = motility.windows.copy()
    grade(windows, species, motility.noise_speed_um_s, motility.watched_s)
    weigh(windows, _wary_noise_um(motility.noise_um, um_per_px))
    return replace(motility, windows=windows)


def redefine_kinematics(observation: Observation, motility: Motility, species: Species) -> Motility:
    """Measure a field's windows again, along the species' kind of average path."""
    assert motility.flow_um is not None
    registration = observation.registration or register_tracks(observation)
    windows = motility.windows.copy()
    keys = _keys(windows)
    for cuts in cut_windows(observation, registration):
        opening = cuts.points[cuts.paths.rows[cuts.own_first]]
        rows = np.searchsorted(keys, _keys(opening, "frame"))
        part = windows[rows]
        _set_kinematics(part, cuts, registration, motility.flow_um, motility.noise_um, species)
        windows[rows] = part
    return replace(motility, windows=windows)


def _keys(records: NDArray[Any], frame: str = "first_frame") -> NDArray[np.int64]:
    """Numbers that rise with the track, and within it with the time."""
    return records["track"].astype(np.int64) << 32 | records[frame]


def _by_track(parts: list[Windows]) -> Windows:
    windows = np.concatenate(parts)
    return windows[np.argsort(_keys(windows), kind="stable")]


def _wary_noise_um(noise_um: float, um_per_px: float) -> float:
    return NOISE_MARGIN * max(noise_um, MIN_NOISE_PX * um_per_px)


def _measure(
    cuts: Cuts, registration: Registration, drift: Drift, wary_noise_um: float, least_um: float
) -> Windows:
    """The windows, with all that no profile has a say in."""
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
    windows["moves"], windows["is_long"] = moves, movement.is_long
    noise_um = np.fmax(movement.surge_um, drift.noise_um)
    lasted_s = np.maximum(movement.duration_s, registration.frame_s)
    windows["speed_error_um_s"] = SPEED_ERRORS * noise_um / lasted_s
    return windows


def _misplaced(
    windows: Windows, points: Points, registration: Registration, um_per_px: float
) -> NDArray[np.bool_]:
    """Tell which heads stay in a place where they would seem to twitch even if dead.

    Two that lie together merge, part and swap. A shaking edge cuts more of one, and then less.
    """
    reach_px = TOUCHING_HEADS * float(np.median(np.maximum(points["w"], points["h"])))
    staying = np.flatnonzero(windows["is_long"] & (windows["extent_um"] < reach_px * um_per_px))
    places = np.column_stack([windows["x"], windows["y"], np.ones(len(windows), np.float32)])
    touch = np.zeros(len(windows), bool)
    firsts, lasts = windows["first_frame"][staying], windows["last_frame"][staying]
    for frame in np.unique(firsts):
        rows = staying[(firsts <= frame) & (frame <= lasts)]
        begun = rows[windows["first_frame"][rows] == frame]
        touch[begun] |= nearby_scores(places[begun], places[rows], reach_px) > 1
        others = rows[windows["first_frame"][rows] < frame]
        touch[others] |= nearby_scores(places[others], places[begun], reach_px) > 0
    if poses := registration.poses:
        seen_px = windows["x"][staying] + 1j * windows["y"][staying].astype(np.float64)
        for corner in (1 + 1j, -1 - 1j):
            touch[staying] |= ~poses.shows(seen_px + corner * reach_px)
    return touch


def _set_kinematics(
    windows: Windows,
    cuts: Cuts,
    registration: Registration,
    flow_um: Places,
    noise_um: float,
    species: Species,
) -> None:
    values = measure_kinematics(
        cuts.paths.times_s,
        cuts.paths.positions_um - flow_um[cuts.paths.ranks],
        cuts.first,
        cuts.last,
        beating=np.ascontiguousarray(windows["moves"]),
        frame_s=registration.frame_s,
        noise_um=noise_um,
        fixed=species.running_mean,
    )
    for name, column in values.items():
        windows[name] = column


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
