"""The first pass over a field: its position noise and its drift, a second at a time."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Observation
from vetcasa.core.spans import SpanReader
from vetcasa.motility.clock import Clock
from vetcasa.motility.flow import MIN_CARRIED, Flow, find_flow
from vetcasa.motility.paths import Indices, Positions, sort_into_paths
from vetcasa.motility.stillness import NoiseGauge, screen

BLOCK_S = 1.0
ASSUMED_NOISE_PX = 1.0
"""For tracks too short to show their own."""
SURE_CARRIED = 10
"""A flow seen in fewer cells must last through most of the clip to be believed."""


@dataclass(frozen=True, slots=True)
class Survey:
    noise_um: float
    shift_um: Positions
    """How far the flow has carried things at each entry of the clock."""
    drift_um_s: float
    one_way_um_s: float


def survey_field(observation: Observation, clock: Clock) -> Survey:
    edges = _block_edges(clock)
    gauge, flows = NoiseGauge(), list[Flow | None]()
    cells, gliding, speeds_um_s, headings = 0, 0, 0.0, 0j
    reader = SpanReader(observation.tracks)
    for start, end in pairwise(edges):
        points = reader.read(*clock.frame_indices[[start, end]])
        if not len(points):
            flows.append(None)
            continue
        paths = sort_into_paths(points, clock, observation.um_per_px)
        screening = screen(paths.times_s, paths.positions_um, paths.first, paths.last)
        in_video = observation.first_frame is not None
        flow = find_flow(paths, screening, clock.times_s[start : end + 1], start, in_video=in_video)
        flows.append(flow)
        steadied = screening
        if flow is not None and flow.shift_um.any():
            steadied_um = paths.positions_um - flow.shift_um[paths.ranks - start]
            steadied = screen(paths.times_s, steadied_um, paths.first, paths.last)
        gauge.add(steadied)
        moves = screening.is_long & screening.moves & steadied.moves
        velocities = steadied.velocity_um_s[moves & ~steadied.wobbles]
        cells, gliding = cells + int(screening.is_long.sum()), gliding + len(velocities)
        speeds_um_s += float(np.abs(velocities).sum())
        headings += complex(velocities.sum())

    is_one_way = gliding >= max(MIN_CARRIED * len(flows), cells / 10)
    is_one_way = is_one_way and gliding > 0 and abs(headings) > 0.95 * speeds_um_s
    noise_um = gauge.noise_um
    return Survey(
        ASSUMED_NOISE_PX * observation.um_per_px if noise_um is None else noise_um,
        *_joined(flows, edges, clock.times_s),
        speeds_um_s / gliding if is_one_way else 0,
    )


def _block_edges(clock: Clock) -> Indices:
    fresh = np.flatnonzero(clock.fresh)
    if len(fresh) < 2:
        return fresh
    times_s = clock.times_s[fresh]
    count = min(max(round((times_s[-1] - times_s[0]) / BLOCK_S), 1), len(fresh))
    edges_s = np.linspace(times_s[0], times_s[-1], count + 1)
    return fresh[sorted(set(np.searchsorted(times_s[:-1], edges_s).tolist()))]


def _joined(
    flows: list[Flow | None], edges: Indices, times_s: NDArray[np.float64]
) -> tuple[Positions, float]:
    """One shift for the whole clip, and its mean speed. A flow does not come and go."""
    shift_um = np.zeros(len(times_s), np.complex128)
    known = {block: flow for block, flow in enumerate(flows) if flow is not None}
    lasts = 2 * sum(flow.speed_um_s > 0 for flow in known.values()) > len(flows)
    if not lasts:
        known = {block: flow for block, flow in known.items() if flow.carried >= SURE_CARRIED}
    if not known:
        return shift_um, 0
    spans_s = np.diff(times_s[edges])
    velocities = [flow.shift_um[-1] / spans_s[block] for block, flow in known.items()]
    between = np.interp(range(len(flows)), list(known), velocities) * lasts
    speeds_um_s = []
    for block, (start, end) in enumerate(pairwise(edges)):
        elapsed_s = times_s[start : end + 1] - times_s[start]
        flow = known.get(block) or Flow(between[block] * elapsed_s, abs(between[block]), 0)
        shift_um[start : end + 1] = shift_um[start] + flow.shift_um
        speeds_um_s.append(flow.speed_um_s)
    shift_um[edges[-1] :] = shift_um[edges[-1]]
    return shift_um, math.fsum(speeds_um_s) / len(speeds_um_s)
