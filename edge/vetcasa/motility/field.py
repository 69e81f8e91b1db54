"""One field's tracks, measured and graded."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import WINDOW, Motility, Windows
from vetcasa.core.records import Observation
from vetcasa.motility.clock import Clock, read_clock
from vetcasa.motility.grading import grade, still_the_wanderers, weigh
from vetcasa.motility.kinematics import measure_kinematics
from vetcasa.motility.paths import Positions
from vetcasa.motility.stillness import screen, still_reach_um
from vetcasa.motility.survey import Survey, survey_field
from vetcasa.motility.windows import Cuts, cut_windows
from vetcasa.profiles import Species

# A faint or crowded cell is noisier than the field's median.
NOISE_MARGIN = 1.25
MAX_NOISE_MARGIN = 2.5
MIN_NOISE_PX = 0.2

LEAP_S = 0.09


def measure_motility(observation: Observation, species: Species) -> Motility:
    clock = read_clock(observation)
    survey = survey_field(observation, clock)
    wary_noise_um = NOISE_MARGIN * max(survey.noise_um, MIN_NOISE_PX * observation.um_per_px)
    noise_speed_um_s = float(np.sqrt(np.pi) * survey.noise_um / clock.frame_s)
    parts, long_parts = [np.empty(0, WINDOW)], [np.empty(0, bool)]
    for cuts in cut_windows(observation, clock):
        windows, moves, is_long = _measure(cuts, clock, survey, wary_noise_um)
        grade(windows, moves, species, noise_speed_um_s)
        parts.append(windows)
        long_parts.append(is_long)
    windows = np.concatenate(parts)
    still_the_wanderers(windows, species)
    weigh(windows, np.concatenate(long_parts), wary_noise_um)
    frames = len(clock.times_s)
    return Motility(
        windows=windows[np.argsort(windows["track"], kind="stable")],
        frames=frames,
        duration_s=float(np.ptp(clock.times_s) + clock.frame_s) if frames else 0,
        frame_rate_hz=float(1 / clock.frame_s),
        noise_um=survey.noise_um,
        noise_speed_um_s=noise_speed_um_s,
        drift_um_s=survey.drift_um_s,
        one_way_um_s=survey.one_way_um_s,
    )


def _measure(
    cuts: Cuts, clock: Clock, survey: Survey, wary_noise_um: float
) -> tuple[Windows, NDArray[np.bool_], NDArray[np.bool_]]:
    """The ungraded windows, whether each moves, and whether each is long."""
    paths = cuts.paths
    positions_um = paths.positions_um - survey.shift_um[paths.ranks]
    moves, is_long = _moves(cuts, positions_um, wary_noise_um)
    if survey.drift_um_s:  # a cell stuck to the glass moves against the flow, and is dead
        moves &= _moves(cuts, paths.positions_um, wary_noise_um)[0]

    windows = np.zeros(len(cuts.first), WINDOW)
    opening = cuts.points[paths.rows[cuts.own_first]]
    windows["track"], windows["first_frame"] = opening["track"], opening["frame"]
    windows["x"], windows["y"] = opening["x"], opening["y"]
    last_rank = paths.ranks[cuts.own_last] + paths.frames[cuts.own_last] - 1
    windows["last_frame"] = clock.frame_indices[last_rank]
    frames_before = np.append(0, np.cumsum(paths.frames))
    windows["frames"] = frames_before[cuts.own_last + 1] - frames_before[cuts.own_first]
    windows["duration_s"] = paths.times_s[cuts.last] - paths.times_s[cuts.first]
    windows["extent_um"], windows["confidence"] = _extent_and_confidence(cuts, positions_um, clock)
    values = measure_kinematics(
        paths.times_s,
        positions_um,
        cuts.first,
        cuts.last,
        beating=moves,
        frame_s=clock.frame_s,
        noise_um=survey.noise_um,
    )
    for name, column in values.items():
        windows[name] = column
    return windows, moves, is_long


def _extent_and_confidence(
    cuts: Cuts, positions_um: Positions, clock: Clock
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    bounds = np.column_stack([cuts.first, cuts.last + 1]).ravel()

    def per_window(operation: np.ufunc, values: NDArray[Any]) -> NDArray[np.float64]:
        return operation.reduceat(np.append(values, 0), bounds)[::2]

    # A leap across a long gap may be the tracker's guess, so it adds nothing.
    watched = np.diff(cuts.paths.times_s) < max(LEAP_S, 2 * clock.frame_s)
    seen_um = np.append(0, np.cumsum(np.diff(positions_um) * watched))
    width_um, height_um = (
        per_window(np.maximum, axis) - per_window(np.minimum, axis)
        for axis in (seen_um.real, seen_um.imag)
    )
    ranks = cuts.paths.ranks
    shown = np.cumsum(clock.fresh[ranks.min() : ranks.max() + 1])[ranks - ranks.min()]
    scores = per_window(np.add, cuts.points["score"][cuts.paths.rows])
    return np.hypot(width_um, height_um), scores / (shown[cuts.last] - shown[cuts.first] + 1)


def _moves(
    cuts: Cuts, positions_um: Positions, noise_um: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether each window moves, and whether it was long enough to be judged by its own noise."""
    screening = screen(
        cuts.paths.times_s, positions_um, cuts.first, cuts.last, MAX_NOISE_MARGIN * noise_um
    )
    distance_um = np.abs(positions_um[cuts.last] - positions_um[cuts.first])
    leaves = distance_um > still_reach_um(noise_um, screening.duration_s)
    return np.where(screening.is_long, screening.moves, leaves), screening.is_long
