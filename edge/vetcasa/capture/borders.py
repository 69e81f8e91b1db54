"""The part of a frame that shows the sample. Black bars hold no cells, so they are not area."""

from dataclasses import dataclass

import numpy as np

from vetcasa.core.limits import MIN_FRAME_SIDE_PX
from vetcasa.core.records import Pixels

BLACK = 20  # video black is 16 where nothing has stretched it
MIN_EDGE_STEP = 8
_RINGING_PX = 3
_LIT_RUN_PX = 24


@dataclass(frozen=True, slots=True)
class Window:
    left: int
    top: int
    width: int
    height: int

    def crop(self, pixels: Pixels) -> Pixels:
        inside = pixels[self.top : self.top + self.height, self.left : self.left + self.width]
        return np.ascontiguousarray(inside)


def find_window(pixels: Pixels) -> Window:
    """The frame without its bars. A dark field has no straight bright edge, and stays whole."""
    height, width = pixels.shape
    top, bottom = _bar_px(pixels), _bar_px(pixels[::-1])
    columns = pixels[top : height - bottom].T
    left, right = _bar_px(columns), _bar_px(columns[::-1])
    window = Window(left, top, width - left - right, height - top - bottom)
    if min(window.width, window.height) < MIN_FRAME_SIDE_PX:
        return Window(0, 0, width, height)
    return window


def _bar_px(lines: Pixels) -> int:
    """How many lines at the start are a black bar. A caption written in the bar is part of it."""
    if not lines.size or _levels(lines[:1])[0] > BLACK:
        return 0
    levels = _levels(lines)
    black = levels[0]
    # The picture begins where the lines rise above black and stay there.
    runs = np.lib.stride_tricks.sliding_window_view(levels, min(len(levels), _LIT_RUN_PX))
    lit = np.flatnonzero(runs.min(axis=1) >= black + MIN_EDGE_STEP)
    if not len(lit) or np.median(levels[: lit[0]]) > black + 1:
        return 0
    run = runs[lit[0]]
    edge = int(lit[0] + np.argmax(run >= (black + np.median(run)) / 2))
    gradual = levels[max(0, edge - _RINGING_PX)] > black + (np.median(run) - black) / 4
    return 0 if gradual else edge


def _levels(lines: Pixels) -> Pixels:
    """Each line's upper quartile: bars along the other sides may take most of its length."""
    return np.sort(lines, axis=1, kind="stable")[:, lines.shape[1] * 3 // 4].astype(np.int32)
