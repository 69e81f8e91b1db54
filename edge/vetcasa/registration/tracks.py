"""The registration of a field that came as tracks, with no picture."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Observation
from vetcasa.core.registration import Places, Registration
from vetcasa.registration.paths import MAX_GAP_S
from vetcasa.registration.timing import Heads, Pace, usual_interval_s, with_padding_spread

BLOCK_FRAMES = 120


def register_tracks(observation: Observation) -> Registration:
    """Find the frames that only repeat another, and whether time passed across them."""
    indices, times_s = observation.frame_indices, observation.times_s.astype(np.float64)
    seen, frozen = np.zeros(len(indices), bool), np.zeros(len(indices), bool)
    before = np.empty(0, np.complex128)
    for rank, heads in _heads_um(observation):
        seen[rank], frozen[rank] = True, _is_frozen(before, heads)
        before = heads
    distinct = ~_repeats(times_s, seen, frozen)
    distinct[1:] &= times_s[1:] > np.maximum.accumulate(times_s)[:-1]
    shown = np.flatnonzero(distinct & seen)
    frame_s = 1 / observation.fps
    if len(shown) > 1:
        if (np.diff(indices[shown]) > 1).any():
            shifts_s = _true_times_s(observation, shown) - times_s[shown]
            times_s += np.interp(np.arange(len(indices)), shown, shifts_s)
            times_s = np.maximum.accumulate(times_s)
        frame_s = usual_interval_s(np.diff(times_s[shown]))
    return Registration(indices, times_s, frame_s, distinct, np.zeros(len(indices), np.intp))


def _heads_um(observation: Observation) -> Iterator[tuple[int, Places]]:
    """The rank and the measured places of each frame that has any."""
    for chunk in observation.tracks.chunks():
        measured = chunk["measured"]
        places = (chunk["x"] + 1j * chunk["y"].astype(np.float64))[measured] * observation.um_per_px
        frames, starts = np.unique(chunk["frame"][measured], return_index=True)
        ranks = np.searchsorted(observation.frame_indices, frames).tolist()
        yield from zip(ranks, np.split(places, starts)[1:], strict=True)


def _is_frozen(before: Places, after: Places) -> bool:
    """Whether no head has moved at all."""
    fewer, more = sorted([before, after], key=len)
    return len(fewer) > 0 and fewer[0] in more and bool(np.isin(fewer, more).all())


def _repeats(
    times_s: NDArray[np.float64], seen: NDArray[np.bool_], frozen: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The frozen frames, unless that goes on: then the cells are dead."""
    changes_s = times_s[seen & ~frozen]
    if len(changes_s) < 2:
        return np.zeros(len(times_s), bool)
    lasted_s = np.diff(changes_s, append=times_s[seen][-1])
    return frozen & (lasted_s[np.cumsum(seen & ~frozen) - 1] < MAX_GAP_S)


def _true_times_s(observation: Observation, shown: NDArray[np.intp]) -> NDArray[np.float64]:
    stated_s, wanted = observation.times_s[shown], set(shown.tolist())
    after_holes = np.diff(observation.frame_indices[shown], prepend=np.inf) > 1
    heads = (Heads(places, places) for rank, places in _heads_um(observation) if rank in wanted)
    pace, parts = Pace(BLOCK_FRAMES), []
    for start in range(0, len(shown), BLOCK_FRAMES):
        part, block = slice(start, start + BLOCK_FRAMES), list(islice(heads, BLOCK_FRAMES))
        parts.append(pace.add(stated_s[part].tolist(), after_holes[part].tolist(), block)[0])
    true_s = np.diff(np.concatenate(parts))
    intervals_s = with_padding_spread(np.diff(stated_s), true_s, after_holes[1:])
    return stated_s[0] + np.append(0, np.cumsum(intervals_s))
