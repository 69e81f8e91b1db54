"""Dropping the copies that a recorder or a converter inserts to keep up a frame rate.

Lossy coding makes a copy differ from its original by as much as one frame of dead cells differs
from the next. So no threshold tells them apart: a copy is a pause in a picture that is moving
both before and after it.
"""

import statistics
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter

import numpy as np

from vetcasa.core.records import Frame, Pixels
from vetcasa.imaging import halved
from vetcasa_native.imaging.levels import compare

REACH = 4
"""How many frames to each side are searched for movement."""
MOVED_LEVELS = 12
"""The change in a block that sensor noise does not explain."""
MIN_MOVEMENT_LEVELS = 24
"""The change in a block that even coarse coding does not explain."""
PAUSE_RATIO = 3
LONE_PAUSE_RATIO = 10
NOISY_SHARE = 0.2
LIVELY_BLOCKS = 30
MAX_FROZEN_START = 1000


@dataclass(frozen=True, slots=True)
class _Change:
    """How a frame differs from the one before, in blocks of 4 x 4 pixels."""

    peak: int
    moved_blocks: int
    noisy: bool
    """Changed all over, as a fresh exposure does."""


_Step = tuple[Frame, _Change]


def drop_repeats(frames: Iterable[Frame]) -> Generator[Frame, None, None]:
    """Yield the distinct frames, with their own indices and times."""
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        return
    yield first
    steps = _steps(first.pixels, frames)
    waiting, kept = _opening(steps)
    behind: deque[_Change] = deque(maxlen=2 * REACH)
    while True:
        waiting.extend(islice(steps, max(0, 2 * REACH + 1 - len(waiting))))
        if not waiting:
            return
        frame, change = waiting.popleft()
        ahead = [later for _, later in islice(waiting, 2 * REACH)]
        if not (_is_pause(change, behind, ahead) or _is_freeze(change, kept)):
            kept.append(change)
            yield frame
        behind.appendleft(change)


def _opening(steps: Iterator[_Step]) -> tuple[deque[_Step], deque[_Change]]:
    """The steps up to the first few real changes, which tell if a frozen start was lively."""
    waiting: deque[_Step] = deque()
    changes: deque[_Change] = deque(maxlen=REACH + 1)
    for frame, change in islice(steps, MAX_FROZEN_START):
        if waiting and not change.peak and np.array_equal(frame.pixels, waiting[-1][0].pixels):
            frame = replace(frame, pixels=waiting[-1][0].pixels)  # so waiting costs no memory
        elif waiting or change.peak:
            changes.append(change)
        waiting.append((frame, change))
        if len(changes) > REACH:
            break
    return waiting, changes


def _is_pause(change: _Change, behind: Sequence[_Change], ahead: Sequence[_Change]) -> bool:
    """A short run of copies."""
    if change.peak == 0:  # among fresh exposures, even of dead cells, no two are equal
        exposures = [other for other in (*behind, *ahead) if other.peak]
        if len(exposures) >= REACH and all(other.noisy for other in exposures):
            return True
    movement = _around(behind, ahead, attrgetter("peak"))
    if movement < max(MIN_MOVEMENT_LEVELS, PAUSE_RATIO * change.peak):
        return False
    if movement >= LONE_PAUSE_RATIO * change.peak:
        return True
    # One swimmer may all but stop between two strokes. A crowd does not.
    moved_blocks = _around(behind, ahead, attrgetter("moved_blocks"))
    return moved_blocks >= LIVELY_BLOCKS + LONE_PAUSE_RATIO * change.moved_blocks


def _around(
    behind: Sequence[_Change], ahead: Sequence[_Change], value: Callable[[_Change], int]
) -> int:
    """The most that is reached on both sides; at an end of the clip, twice on either."""
    before, after = [*map(value, behind)], [*map(value, ahead)]
    if min(len(before), len(after)) >= REACH:
        return min(max(before[:REACH]), max(after[:REACH]))
    return sorted([0, 0, *before, *after])[-2]


def _is_freeze(change: _Change, kept: Sequence[_Change]) -> bool:
    """A camera that stalls, for however long: a lively field does not die between two frames."""
    if change.noisy or change.moved_blocks or len(kept) <= REACH:
        return False
    lively = statistics.median(earlier.moved_blocks for earlier in kept) >= LIVELY_BLOCKS
    movement = statistics.median(earlier.peak for earlier in kept)
    return lively and movement >= PAUSE_RATIO * change.peak


def _steps(first: Pixels, frames: Iterable[Frame]) -> Iterator[_Step]:
    previous = halved(first, 2)
    for frame in frames:
        blocks = halved(frame.pixels, 2)
        yield frame, _compare(previous, blocks)
        previous = blocks


def _compare(earlier: Pixels, later: Pixels) -> _Change:
    peak, changed, moved = compare(earlier, later, MOVED_LEVELS)
    return _Change(peak, moved, noisy=changed >= NOISY_SHARE * earlier.size)
