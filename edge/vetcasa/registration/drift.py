"""What a field's paths still share once its frames are steady, found a second at a time: the flow
of the liquid, position noise, and any shake that is left."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.registration import Places, Registration
from vetcasa.core.spans import SpanReader
from vetcasa.core.tracks import Tracks
from vetcasa.registration.flow import MIN_CARRIED, SURE_CARRIED, Flow, find_flow
from vetcasa.registration.movement import Movement, NoiseGauge, find_movement
from vetcasa.registration.paths import Indices, Paths, runs, sort_into_paths
from vetcasa.registration.shake import shared_jerk
from vetcasa.registration.steps import median_step

BLOCK_S = 1.0
ASSUMED_NOISE_PX = 1.0
"""For tracks too short to show their own."""
MIN_DRIFT_UM_S = 1.5
"""Brownian motion alone takes three dead cells one way at about 1 µm/s, now and then."""
SHAKE_APART_UM = 25
MAX_SHAKE_PATHS = 200
MAX_SWAY_UM_S = 15


@dataclass(frozen=True, slots=True)
class Drift:
    flow_um: Places
    """For each frame, how far the liquid has carried things past the steadied picture."""
    glass_um: Places
    """Likewise for what is stuck to the glass, where the picture has followed the liquid."""
    speed_um_s: float
    """Of the liquid across the picture as it was filmed. 0 unless passive objects show it."""
    one_way_um_s: float
    noise_um: float
    shake_um: float


def measure_drift(
    cells: Tracks, registration: Registration, um_per_px: float, in_video: bool
) -> Drift:
    """Measure the flow of the dead cells or, where they show none, of the floating debris."""
    edges = _block_edges(registration)
    readers = SpanReader(cells), SpanReader(registration.floating or Tracks())
    remainder, picture_um_s = _Remainder(in_video), list[complex]()
    flows, glass = list[Flow | None](), list[Flow | None]()
    for start, end in pairwise(edges):
        times_s, flow = registration.times_s[start : end + 1], None
        picture_um_s.append(_picture_velocity_px_s(registration, start, end) * um_per_px)
        sources = []
        for reader in readers:
            points = reader.read(*registration.frame_indices[[start, end]])
            if len(points) and flow is None:
                paths = sort_into_paths(points, registration, um_per_px)
                movement = find_movement(paths.times_s, paths.positions_um, paths.first, paths.last)
                flow = find_flow(paths, movement, times_s, start, in_video=in_video)
                sources += [(paths, movement)] * (reader is readers[0])
        # Where the picture followed the liquid, what seems to flow back is stuck to the glass.
        is_glass = flow and abs(picture_um_s[-1] + flow.velocity_um_s) < abs(picture_um_s[-1]) * 0.7
        glass.append(flow if is_glass else None)
        flows.append(flow := None if is_glass else flow)
        for paths, movement in sources:
            remainder.add(paths, movement, flow.shift_um[paths.ranks - start] if flow else None)

    flow_um, flows_um_s = _joined(flows, edges, registration.times_s)
    speeds_um_s = np.abs(flows_um_s + picture_um_s)
    speed_um_s = float(speeds_um_s.mean()) if len(speeds_um_s) else 0
    noise_um = remainder.noise.noise_um
    return Drift(
        flow_um,
        _joined(glass, edges, registration.times_s)[0],
        speed_um_s if speed_um_s >= MIN_DRIFT_UM_S else 0,
        remainder.one_way_um_s(len(flows)),
        ASSUMED_NOISE_PX * um_per_px if noise_um is None else noise_um,
        remainder.shake_um,
    )


class _Remainder:
    """What the cells' paths show with the flow taken out."""

    def __init__(self, in_video: bool) -> None:
        self._in_video = in_video
        self.noise = NoiseGauge()
        self._cells = self._gliding = 0
        self._speeds_um_s, self._headings = 0.0, 0j
        self._jerks_um: list[float] = []

    def add(self, paths: Paths, movement: Movement, flow_um: Places | None) -> None:
        positions_um, steadied = paths.positions_um, movement
        if flow_um is not None and flow_um.any():
            positions_um = positions_um - flow_um
            steadied = find_movement(paths.times_s, positions_um, paths.first, paths.last)
        self.noise.add(steadied)
        moves = movement.is_long & movement.moves & steadied.moves
        velocities = steadied.velocity_um_s[moves & ~steadied.wobbles]
        self._cells += int(movement.is_long.sum())
        self._gliding += len(velocities)
        self._speeds_um_s += float(np.abs(velocities).sum())
        self._headings += complex(velocities.sum())

        # Tracks that a program has made up may all beat in time, but then they also travel.
        stays = self._in_video | (np.abs(steadied.velocity_um_s) < MAX_SWAY_UM_S)
        some = np.flatnonzero(movement.is_long & stays)[:MAX_SHAKE_PATHS]
        at = runs(paths.first[some] + 1, paths.last[some] - 1)
        at = at[paths.ranks[at + 1] - paths.ranks[at - 1] == 2]
        before_s, after_s = (paths.times_s[at + side] - paths.times_s[at] for side in (-1, 1))
        chords = positions_um[at - 1] * after_s - positions_um[at + 1] * before_s
        jerks_um = positions_um[at] - chords / (after_s - before_s)
        self._jerks_um.append(
            shared_jerk(paths.ranks[at], paths.seen_um[at], jerks_um, SHAKE_APART_UM)
        )

    @property
    def shake_um(self) -> float:
        """A shake that is new in each frame puts a point 1.22 times as far from its chord."""
        return math.sqrt(np.mean(np.square(self._jerks_um or [0])) / 1.5)

    def one_way_um_s(self, blocks: int) -> float:
        """Return the speed of cells that glide with no beat, if many do and all head one way."""
        are_many = self._gliding >= max(MIN_CARRIED * blocks, self._cells / 10, 1)
        is_one_way = are_many and abs(self._headings) > 0.95 * self._speeds_um_s
        return self._speeds_um_s / self._gliding if is_one_way else 0


def _block_edges(registration: Registration) -> Indices:
    distinct = np.flatnonzero(registration.distinct)
    if len(distinct) < 2:
        return distinct
    times_s = registration.times_s[distinct]
    count = min(max(round((times_s[-1] - times_s[0]) / BLOCK_S), 1), len(distinct))
    edges_s = np.linspace(times_s[0], times_s[-1], count + 1)
    return distinct[sorted(set(np.searchsorted(times_s[:-1], edges_s).tolist()))]


def _picture_velocity_px_s(registration: Registration, start: int, end: int) -> complex:
    """The picture's steady drift in these frames. A knock or a vibration is none."""
    if registration.poses is None:
        return 0
    shifts_px = registration.poses[start : end + 1].shifts_px
    times_s, lag = registration.times_s[start : end + 1], -(-(end - start) // 5)
    velocity = median_step((shifts_px[lag:] - shifts_px[:-lag]) / (times_s[lag:] - times_s[:-lag]))
    scatter_px = np.std(shifts_px - velocity * times_s)
    return velocity if abs(velocity) * np.ptp(times_s) > 3 * scatter_px else 0


def _joined(
    flows: list[Flow | None], edges: Indices, times_s: NDArray[np.float64]
) -> tuple[Places, Places]:
    """One path for the whole clip, and its velocity in each block.

    A flow does not come and go, so one that few objects show must last through most of the clip.
    """
    shift_um, velocities = (
        np.zeros(len(times_s), np.complex128),
        np.zeros(len(flows), np.complex128),
    )
    known = {block: flow for block, flow in enumerate(flows) if flow is not None}
    lasts = 2 * sum(flow.velocity_um_s != 0 for flow in known.values()) > len(flows)
    if not lasts:
        known = {block: flow for block, flow in known.items() if flow.carried >= SURE_CARRIED}
    if not known:
        return shift_um, velocities
    if lasts:
        velocities += np.interp(
            range(len(flows)), list(known), [flow.velocity_um_s for flow in known.values()]
        )
    for block, (start, end) in enumerate(pairwise(edges)):
        elapsed_s = times_s[start : end + 1] - times_s[start]
        flow = known.get(block) or Flow(velocities[block] * elapsed_s, velocities[block], 0)
        shift_um[start : end + 1] = shift_um[start] + flow.shift_um
        velocities[block] = flow.velocity_um_s
    shift_um[edges[-1] :] = shift_um[edges[-1]]
    return shift_um, velocities
