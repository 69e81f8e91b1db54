"""Flow in the chamber, seen in the paths of the passive objects that it carries.

A flow gives a group of cells one and the same path. Swimmers that merely head the same way
differ in speed or beat, so they move against each other.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.registration import Places
from vetcasa.registration.movement import Movement, find_movement, progress_sd_um
from vetcasa.registration.paths import Indices, Paths, runs
from vetcasa_native.motility import kinematics

MIN_CARRIED = 3
MIN_CARRIED_SHARE = 0.04
"""In a crowd, a few swimmers always happen to keep step."""
SURE_CARRIED = 10
MAX_COMPARED = 200
GROUPS_TRIED = 3
MIN_SWAY_UM = 0.25

# In video a swimmer always shows its beat. Tracks from a file may have been smoothed, and then
# only their speed tells identical swimmers from a flow.
MAX_FLOW_IN_VIDEO_UM_S = 200
MAX_FLOW_IN_TRACKS_UM_S = 45


@dataclass(frozen=True, slots=True)
class Flow:
    shift_um: Places
    """How far it has carried things at each frame of the block, from 0."""
    velocity_um_s: complex
    carried: int


def find_flow(
    paths: Paths, movement: Movement, times_s: NDArray[np.float64], start: int, *, in_video: bool
) -> Flow | None:
    """Return the flow in a block of frames, whose `times_s` begin at the rank `start`.

    None means that no group of cells tells; a field at rest has a flow of 0.
    """
    durations_s = movement.duration_s[movement.is_long]
    if len(durations_s) < MIN_CARRIED:
        return None
    usual_s = np.sort(durations_s)[3 * len(durations_s) // 4]
    usable = movement.is_long & (movement.duration_s >= 0.6 * usual_s)
    velocity = movement.velocity_um_s
    resting = usable & ~movement.moves
    limit_um_s = MAX_FLOW_IN_VIDEO_UM_S if in_video else MAX_FLOW_IN_TRACKS_UM_S
    tolerance_um_s = _tolerance_um_s(paths, movement, usable)
    least = max(MIN_CARRIED, MIN_CARRIED_SHARE * usable.sum())
    at_rest = None

    left = np.flatnonzero(usable & (np.abs(velocity) < limit_um_s))
    for _ in range(GROUPS_TRIED):
        group = _largest_group(velocity, left, tolerance_um_s)
        if len(group) < least:
            break
        left = np.delete(left, np.searchsorted(left, group))
        centre = velocity[group].mean()
        by_chance_um_s = max(tolerance_um_s / math.sqrt(len(group)), 0.5)
        if resting[group].mean() > 0.75 and abs(centre) < by_chance_um_s:
            at_rest = Flow(np.zeros(len(times_s), np.complex128), 0, len(group))
            continue
        # Cells can stick to the glass in a flow, but static cells make a fast one less likely.
        if resting.sum() >= max(MIN_CARRIED, len(group) / 10) and abs(centre) > limit_um_s / 2.5:
            continue
        shift_um = _common_path(paths, group, times_s, start)
        against = find_movement(
            paths.times_s,
            paths.positions_um - shift_um[paths.ranks - start],
            paths.first,
            paths.last,
        )
        carried = group[~against.moves[group]]
        jitter_um, surge_um = against.jitter_um[group].mean(), against.surge_um[group].mean()
        # A beat too fast for the camera passes for noise, but it lies along one axis.
        if jitter_um > 2 * surge_um + MIN_SWAY_UM:
            continue
        if not in_video and (
            _swims(shift_um, times_s, 2 * jitter_um / math.sqrt(len(group) - 1))
            or _differ_in_speed(velocity[group], tolerance_um_s)
        ):
            continue
        gliding = velocity[usable & against.moves & movement.moves & ~against.wobbles]
        if len(carried) >= least and _stands_out(velocity[carried], gliding, tolerance_um_s):
            return _steady_if_possible(paths, carried, against, times_s, start)
    return at_rest


def _tolerance_um_s(paths: Paths, movement: Movement, usable: NDArray[np.bool_]) -> float:
    """How far a dead cell's fitted velocity strays from the flow's."""
    noise_um = np.sort(movement.surge_um[usable])[usable.sum() // 4]
    duration_s = movement.duration_s[usable].mean()
    points = (paths.last - paths.first + 1)[usable].mean()
    return float(3.5 * progress_sd_um(noise_um, points, duration_s) / duration_s)


def _largest_group(velocity: Places, among: Indices, tolerance_um_s: float) -> Indices:
    if not len(among):
        return among
    some = velocity[among[:: -(-len(among) // MAX_COMPARED)]]
    near = np.abs(some[:, None] - some) < tolerance_um_s
    centre = some[near[near.sum(axis=1).argmax()]].mean()
    return among[np.abs(velocity[among] - centre) < tolerance_um_s]


def _common_path(paths: Paths, group: Indices, times_s: NDArray[np.float64], start: int) -> Places:
    """The group's mean step in each frame, summed. Unlike a median's, its noise cancels."""
    points = runs(paths.first[group], paths.last[group] - 1)
    moves = paths.positions_um[points + 1] - paths.positions_um[points]
    velocities = moves / (paths.times_s[points + 1] - paths.times_s[points])
    # A step over a gap lends its velocity to every frame that it spans.
    opens, closes = paths.ranks[points] - start, paths.ranks[points + 1] - start

    def per_frame(values: NDArray[np.float64]) -> NDArray[np.float64]:
        changes = np.bincount(opens, values, len(times_s))
        return np.cumsum(changes - np.bincount(closes, values, len(times_s)))[:-1]

    counts = per_frame(np.ones(len(points)))
    totals = per_frame(velocities.real) + 1j * per_frame(velocities.imag)
    velocity = np.where(counts > 0, totals / np.maximum(counts, 1), velocities.mean())
    return np.append(0, np.cumsum(velocity * np.diff(times_s)))


def _swims(path_um: Places, times_s: NDArray[np.float64], noise_um: float) -> bool:
    """Whether a common path beats or circles, as copies of one swimmer's track would."""
    ends, row = np.array([[0], [len(times_s) - 1]]), np.empty((1, 6))
    frame_s = float(np.diff(times_s).mean())
    kinematics.measure(times_s, path_um, ends[0], ends[1], np.ones(1, np.uint8), frame_s, 0, row)
    _, vsl_um_s, vap_um_s, alh_um, bcf_hz, _ = row[0]
    beats = bcf_hz > 0 and alh_um > 8**0.5 * (noise_um + MIN_SWAY_UM)
    return bool(beats or vap_um_s > vsl_um_s + 10 + 10 * noise_um)


def _differ_in_speed(velocity: Places, tolerance_um_s: float) -> bool:
    """Brownian motion scatters velocities every way, not just along their heading."""
    turned = velocity * np.exp(-1j * np.angle(velocity.mean()))
    least_um_s = max(3 * turned.imag.std(), 0.35 * tolerance_um_s)
    return bool(len(velocity) > MIN_CARRIED and turned.real.std() > least_um_s)


def _stands_out(group: Places, gliding: Places, tolerance_um_s: float) -> bool:
    """Whether the group is more than a slice of the cells that swim with no visible beat."""
    carried = len(group)
    # Dead cells usually agree far better than they have to, and a slice of a crowd does not.
    centre, spread_um_s = group.mean(), 2.5 * group.std() * (1 + 4 / carried)
    tolerance_um_s = min(max(spread_um_s, tolerance_um_s / 3), tolerance_um_s)
    if (np.abs(gliding - centre) < 3 * tolerance_um_s).sum() > 1.5 * carried:
        return False
    # A flow carries all that floats. Swimmers jostle dead cells too, and a few may agree by chance.
    if carried < SURE_CARRIED and (np.abs(gliding) < 2 * abs(centre)).sum() > carried:
        return False
    same_way = (np.abs(np.angle(gliding * np.conj(centre))) < math.radians(10)).sum()
    if same_way > max(carried, len(gliding) / 2):
        return False
    # Of the cells with this speed, could so many head this way by chance?
    peers = carried + int((np.abs(np.abs(gliding) - abs(centre)) < tolerance_um_s).sum())
    arc = tolerance_um_s / max(math.pi * abs(centre), tolerance_um_s)
    log_ways = math.lgamma(peers + 1) - math.lgamma(carried) - math.lgamma(peers - carried + 1)
    return carried >= 0.75 * peers or log_ways + (carried - 1) * math.log(arc) < math.log(0.002)


def _steady_if_possible(
    paths: Paths, carried: Indices, against: Movement, times_s: NDArray[np.float64], start: int
) -> Flow:
    """A straight line adds no noise to the swimmers' paths, so it is preferred where it fits."""
    shift_um = _common_path(paths, carried, times_s, start)
    line = find_movement(times_s, shift_um, np.array([0]), np.array([len(times_s) - 1]))
    own_scatter_um = math.sqrt(np.mean(against.scatter_um[carried] ** 2) / (len(carried) - 1))
    if line.scatter_um[0] <= 3 * own_scatter_um:
        shift_um = line.velocity_um_s[0] * (times_s - times_s[0])
    return Flow(shift_um, complex(line.velocity_um_s[0]), len(carried))
