"""The part of a frame that shows the sample. What lies outside must not count as area."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import cv2
import numpy as np

from vetcasa.core.limits import MIN_FRAME_SIDE_PX
from vetcasa.core.records import Frame, Pixels

BLACK = 20  # video black is 16 where nothing has stretched it
MIN_EDGE_STEP = 8
MAX_BLACK_START = 16
_RINGING_PX = 3
_LIT_RUN_PX = 24
_TILES = 160
_CORNERS = ([0, 0, -1, -1], [0, -1, 0, -1])


@dataclass(frozen=True, slots=True)
class Window:
    left: int
    top: int
    width: int
    height: int

    def crop(self, pixels: Pixels) -> Pixels:
        inside = pixels[self.top : self.top + self.height, self.left : self.left + self.width]
        return np.ascontiguousarray(inside)

    def paste(self, inside: Pixels, around: Pixels) -> Pixels:
        """Return a whole frame again, with what lies outside the window taken from `around`."""
        whole = around.copy()
        whole[self.top : self.top + self.height, self.left : self.left + self.width] = inside
        return whole


def find_window(pixels: Pixels) -> Window:
    """Return the frame without its bars, or a rectangle within a round field of view.

    A dark field has no bright part with a straight or round edge, and stays whole.
    """
    height, width = pixels.shape
    window = _within_field_stop(pixels) or _within_bars(pixels)
    if min(window.width, window.height) < MIN_FRAME_SIDE_PX:
        return Window(0, 0, width, height)
    return window


def skip_black_start(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Skip the black frames that a camera may give as it starts, if a picture follows soon."""
    frames, black = iter(frames), list[Frame]()
    for frame in islice(frames, MAX_BLACK_START):
        if frame.pixels.max() > BLACK:
            return chain([frame], frames)
        black.append(frame)
    return chain(black, frames)


def _within_bars(pixels: Pixels) -> Window:
    height, width = pixels.shape
    top, bottom = _bar_px(pixels), _bar_px(pixels[::-1])
    columns = pixels[top : height - bottom].T
    left, right = _bar_px(columns), _bar_px(columns[::-1])
    return Window(left, top, width - left - right, height - top - bottom)


def _within_field_stop(pixels: Pixels) -> Window | None:
    if np.count_nonzero(pixels[_CORNERS] <= BLACK) < 3:
        return None
    step = max(pixels.shape) // _TILES + 1
    tiles = cv2.medianBlur(np.ascontiguousarray(pixels[step // 2 :: step, step // 2 :: step]), 5)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((tiles > BLACK).astype(np.uint8))
    if len(stats) < 2:
        return None
    field = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
    left, top, width, height, area = stats[field].tolist()
    solid = area > max(0.7 * width * height, 0.2 * tiles.size) and min(width, height) > 8
    if not solid or np.median(tiles[labels == field]) < 2 * BLACK:
        return None
    outline = cv2.convexHull(np.argwhere(field == labels.T).astype(np.int32))
    inside = cv2.fillConvexPoly(np.zeros_like(tiles), outline, (1,))  # dark cells make holes
    right, bottom = left + width, top + height
    if inside[top + 3 : bottom - 3, left + 3 : right - 3][_CORNERS].sum() > 1:  # a rectangle
        return None
    dark = cv2.erode(inside, np.ones((5, 5), np.uint8)) == 0
    while (part := dark[top:bottom, left:right]).any():
        side = np.argmax([part[:, 0].mean(), part[0].mean(), part[:, -1].mean(), part[-1].mean()])
        left, top = left + int(side == 0), top + int(side == 1)
        right, bottom = right - int(side == 2), bottom - int(side == 3)
    right, bottom = min(right * step, pixels.shape[1]), min(bottom * step, pixels.shape[0])
    return Window(left * step, top * step, right - left * step, bottom - top * step)


def _bar_px(lines: Pixels) -> int:
    """How many lines at the start are a black or white bar, with any caption written in it."""
    if lines.size and _levels(255 - lines[:1])[0] <= BLACK:
        lines = 255 - lines
    if not lines.size:
        return 0
    start = _levels(lines[: _RINGING_PX + 1])
    if start[0] > max(BLACK, start[-1] / 4):  # a thin bar is blurred, and not quite black
        return 0
    levels = _levels(lines)
    black = levels[0]
    # The picture begins where the lines rise above black and stay there.
    runs = np.lib.stride_tricks.sliding_window_view(levels, min(len(levels), _LIT_RUN_PX))
    lit = np.flatnonzero(runs.min(axis=1) >= black + MIN_EDGE_STEP)
    if not len(lit) or np.median(levels[: lit[0]]) > black + 1:
        return 0
    run = runs[lit[0]]
    level = np.median(run)
    dim = black + (level - black) / 4
    edge = int(lit[0] + np.argmax(run >= max(level / 2, dim + 2)))
    gradual = levels[max(0, edge - _RINGING_PX)] > dim
    return 0 if gradual else edge


def _levels(lines: Pixels) -> Pixels:
    """Each line's upper quartile: bars along the other sides may take most of its length."""
    return np.sort(lines, axis=1, kind="stable")[:, lines.shape[1] * 3 // 4].astype(np.int32)
