"""Frames woven from two moments, split back into those moments.

The pictures decide, not the file's flag: analogue grabbers weave without saying so, and
camcorders flag progressive footage as interlaced.
"""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import islice, pairwise, takewhile

import cv2
import numpy as np

from vetcasa.capture.clip import Clip, Frames
from vetcasa.core.records import Frame, Pixels
from vetcasa.registration.repeats import drop_repeats

MIN_COMB = 0.9  # sharp progressive footage gives about 0.4
MIN_AGREEMENT = 0.4
MIN_CHANGE = 5.0
MIN_BLOCKS = 12
_PROBED_FRAMES = 5
_SKIPPED_FRAMES = 10
_MAX_WOVEN_FPS = 31
_BLOCK_PX = 8
_BUSIEST_BLOCKS = 32
_MAX_ROWS = 1152  # no interlaced standard is taller
# A cubic through the two rows above and the two below.
_BETWEEN_ROWS = np.array([[-1], [9], [9], [-1]], np.float32) / 16


def deinterlaced(clip: Clip) -> Clip:
    """Return a woven clip at twice the rate, with a frame for each moment; any other as it is."""
    with closing(clip.frames()) as frames:
        pictures = (frame.pixels for frame in frames)
        parity = _first_parity(islice(pictures, _PROBED_FRAMES))
        if parity is None and clip.fps <= _MAX_WOVEN_FPS:  # the first may be stale or blurred
            parity = _first_parity(
                islice(pictures, _SKIPPED_FRAMES, _SKIPPED_FRAMES + _PROBED_FRAMES)
            )
    if parity is None:
        return clip
    return replace(
        clip,
        fps=2 * clip.fps,
        frame_count=clip.frame_count and 2 * clip.frame_count,
        # A repeated woven frame would split into a step back in time, so those go first.
        frames=lambda: _split(drop_repeats(clip.frames()), parity, clip.fps),
    )


def _first_parity(pictures: Iterable[Pixels]) -> int | None:
    """The parity of the rows that were exposed first, or None if all were exposed together."""
    adjacent = alternate = top_first = either_first = 0.0
    blocks = 0
    for pair in pairwise(takewhile(lambda picture: len(picture) <= _MAX_ROWS, pictures)):
        earlier, later, change = _busiest_blocks(*pair)
        blocks += change.shape[1]
        # Where something moved, a woven row is more like the next row but one than the next.
        adjacent += np.sum((change[1:-1] - change[:-2]) ** 2)
        alternate += np.sum((change[2:] - change[:-2]) ** 2)
        # The second field of one frame is closest in time to the first field of the next.
        mismatch = (earlier[1:-1] - (later[:-2] + later[2:]) / 2) ** 2
        mismatch -= (later[1:-1] - (earlier[:-2] + earlier[2:]) / 2) ** 2
        mismatch[0::2] *= -1
        order = mismatch.sum(axis=(0, 2))
        top_first += order.sum()
        either_first += np.abs(order).sum()
    if blocks < MIN_BLOCKS or adjacent <= MIN_COMB * alternate:
        return None
    # Once woven footage has been resized, the order flips down the picture and cannot be undone.
    if abs(top_first) < MIN_AGREEMENT * either_first:
        return None
    return 0 if top_first >= 0 else 1


def _busiest_blocks(earlier: Pixels, later: Pixels) -> list[Pixels]:
    """Return both pictures and their difference where most moved, as [rows, blocks, columns].

    Each block has a row more above and below.
    """
    change = cv2.subtract(later, earlier, dtype=cv2.CV_32F)
    change -= change.mean(axis=1, keepdims=True)  # flicker is not motion
    smoothed = cv2.blur(change, (4, 4))  # nor is the grain of noise and coding
    moving = np.flatnonzero(_block_means(np.square(smoothed, out=smoothed)[1:-1]) > MIN_CHANGE**2)
    busiest = moving[np.argsort(_block_means(change[1:-1] ** 2)[moving])[-_BUSIEST_BLOCKS:]]
    down, across = np.divmod(busiest[:, None], change.shape[1] // _BLOCK_PX)
    rows = _BLOCK_PX * down + np.arange(_BLOCK_PX + 2)[:, None, None]
    columns = _BLOCK_PX * across + np.arange(_BLOCK_PX)
    return [each[rows, columns].astype(np.float32) for each in (earlier, later, change)]


def _split(frames: Iterable[Frame], first_parity: int, fps: float) -> Frames:
    """Two full-height frames from each woven one. `fps` counts woven frames."""
    last_s = -np.inf
    for frame in frames:
        for order in (0, 1):
            time_s = max(frame.time_s + order / (2 * fps), last_s + 1 / (8 * fps))
            yield Frame(2 * frame.index + order, time_s, _field(frame.pixels, first_parity ^ order))
            last_s = time_s


def _field(woven: Pixels, parity: int) -> Pixels:
    padded = cv2.copyMakeBorder(woven[parity::2], 1, 1, 0, 0, cv2.BORDER_REPLICATE)
    below = cv2.filter2D(padded, -1, _BETWEEN_ROWS, anchor=(0, 1), borderType=cv2.BORDER_REPLICATE)
    picture = woven.copy()
    missing = picture[1 - parity :: 2]
    missing[:] = below[1 - parity :][: len(missing)]
    return picture


def _block_means(values: Pixels) -> Pixels:
    rows, columns = (size // _BLOCK_PX for size in values.shape)
    whole = values[: rows * _BLOCK_PX, : columns * _BLOCK_PX]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA).ravel()
