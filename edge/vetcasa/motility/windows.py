"""Cutting tracks into windows of one second, holding only a few seconds at a time.

Each window starts where the last one ended. What is left at the end of a track is measured over
the track's last second, so that no value depends on the length of the clip.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vetcasa.core.records import Observation
from vetcasa.core.registration import Registration
from vetcasa.core.spans import join
from vetcasa.core.tracks import POINT, Points
from vetcasa.registration.paths import MAX_GAP_S, Indices, Paths, sort_into_paths

WINDOW_S = 1.0


@dataclass(frozen=True, slots=True)
class Cuts:
    """Windows, as indices into `paths`. Every end is included."""

    points: Points
    paths: Paths
    first: Indices
    last: Indices
    own_first: Indices
    own_last: Indices
    """The points that each window stands for. No two windows share one."""


def cut_windows(observation: Observation, registration: Registration) -> Iterator[Cuts]:
    parts: list[Points] = [np.empty(0, POINT)]
    for chunk in observation.tracks.chunks():
        # Waiting for more new points than were carried over keeps the work linear.
        if sum(map(len, parts[1:])) > len(parts[0]):
            cuts, carried = _cut(join(parts), registration, observation.um_per_px, is_final=False)
            yield cuts
            parts = [carried]
        parts.append(chunk)
    if len(points := join(parts)):
        yield _cut(points, registration, observation.um_per_px, is_final=True)[0]


def _cut(
    points: Points, registration: Registration, um_per_px: float, *, is_final: bool
) -> tuple[Cuts, Points]:
    """The windows that later frames cannot change, and the points to carry over."""
    paths = sort_into_paths(points, registration, um_per_px)
    # On this axis the paths follow each other, so one search serves them all.
    reach_s = WINDOW_S + registration.frame_s / 4
    path_of = np.repeat(np.arange(len(paths.first)), paths.last - paths.first + 1)
    axis_s = paths.times_s - paths.times_s.min()
    axis_s += path_of * (axis_s.max() + 2 * reach_s)

    starts, ends = [], []
    start, stop = paths.first, paths.last
    while len(start):
        end = np.searchsorted(axis_s, axis_s[start] + reach_s, side="right") - 1
        starts.append(start)
        ends.append(end)
        start, stop = end[end < stop], stop[end < stop]
    own_first, last = np.sort(np.concatenate(starts)), np.sort(np.concatenate(ends))
    closes = last == paths.last[path_of[last]]
    looking_back = np.searchsorted(axis_s, axis_s[last] - reach_s)
    first, own_last = np.where(closes, looking_back, own_first), last - ~closes

    held = np.zeros(len(first), bool)
    carried = np.zeros(len(points), bool)
    if not is_final:
        track = points["track"][paths.rows[last]]
        seen_s = registration.times_s[paths.ranks[last] + paths.frames[last] - 1]
        now_s = registration.times_s[
            np.searchsorted(registration.frame_indices, points["frame"][-1])
        ]
        held = np.append(np.diff(track) != 0, True) & (seen_s >= now_s - MAX_GAP_S)
        held[:-1] |= held[1:] & ~closes[:-1]  # the last window looks back into this one
        opening = held & ~np.append(False, held[:-1] & ~closes[:-1])
        if opening.any():
            rows = paths.rows[own_first[opening]]
            slot = np.searchsorted(track[opening], points["track"]).clip(max=len(rows) - 1)
            carried = track[opening][slot] == points["track"]
            carried &= np.arange(len(points)) >= rows[slot]
    done = ~held
    cuts = Cuts(points, paths, first[done], last[done], own_first[done], own_last[done])
    return cuts, points.compress(carried)
