"""Dropping the copies that a recorder or a converter inserts to keep up a frame rate.

Lossy coding makes a copy differ from its original by as much as one frame of dead cells differs
from the next. So no threshold tells them apart: a copy is a pause in a picture that is moving
both before and after it.
"""

import statistics
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import cv2
import numpy as np

from vetcasa.capture.clip import Frames
from vetcasa.core.records import Frame, Pixels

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


@dataclass(frozen=True, slots=True)
class _Change:
    """How a frame differs from the one before, in blocks of 4 x 4 pixels."""

    peak: int
    moved_blocks: int
    noisy: bool
    """Changed all over, as a fresh exposure does."""


def drop_repeats(frames: Iterable[Frame]) -> Frames:
    """The distinct frames, with their own indices and times."""
    behind: deque[_Change] = deque(maxlen=REACH)
    kept: deque[_Change] = deque(maxlen=REACH + 1)
    for frame, change, ahead in _looking_ahead(frames):
        if change is None:
            yield frame
            continue
        if not (_is_pause(change, behind, ahead) or _is_freeze(change, kept)):
            kept.append(change)
            yield frame
        behind.append(change)


def _is_pause(change: _Change, behind: Sequence[_Change], ahead: Sequence[_Change]) -> bool:
    """A short run of copies."""
    if change.peak == 0 and _around(behind, ahead, attrgetter("noisy")):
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
    if len(before) == len(after) == REACH:
        return min(max(before), max(after))
    return sorted([0, 0, *before, *after])[-2]


def _is_freeze(change: _Change, kept: Sequence[_Change]) -> bool:
    """A camera that stalls, for however long: a lively field does not die between two frames."""
    if change.noisy or change.moved_blocks or len(kept) <= REACH:
        return False
    lively = statistics.median(earlier.moved_blocks for earlier in kept) >= LIVELY_BLOCKS
    movement = statistics.median(earlier.peak for earlier in kept)
    return lively and movement >= PAUSE_RATIO * change.peak


def _looking_ahead(
    frames: Iterable[Frame],
) -> Iterator[tuple[Frame, _Change | None, list[_Change]]]:
    """Each frame, its change (None for the first), and the changes of the next few."""
    waiting: deque[Frame] = deque()
    changes: deque[_Change] = deque()
    previous = None
    for frame in frames:
        blocks = _block_means(frame.pixels)
        if previous is None:
            yield frame, None, []
        else:
            waiting.append(frame)
            changes.append(_compare(previous, blocks))
        previous = blocks
        if len(waiting) > REACH:
            yield waiting.popleft(), changes.popleft(), list(changes)
    while waiting:
        yield waiting.popleft(), changes.popleft(), list(changes)


def _block_means(pixels: Pixels) -> Pixels:
    for _ in range(2):  # OpenCV halves twice in an eighth of the time that it takes to quarter
        rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
        even = pixels[: 2 * rows, : 2 * columns]
        pixels = cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA)
    return pixels


def _compare(earlier: Pixels, later: Pixels) -> _Change:
    difference = cv2.absdiff(earlier, later)
    return _Change(
        peak=int(difference.max()),
        moved_blocks=int(np.count_nonzero(difference >= MOVED_LEVELS)),
        noisy=bool(np.count_nonzero(difference) >= NOISY_SHARE * difference.size),
    )
