"""Which frames are fit to measure: those about as sharp and as bright as the best of the clip.

Whether the best is good enough is for `quality` to say.
"""

import math
import statistics
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from vetcasa.core.records import LeftOut, Pixels
from vetcasa.imaging import halved
from vetcasa_native.registration.patches import tile_detail

Item = TypeVar("Item")

TILES = 8
BOLDEST_TILES = 16
NOISE_PEAKS = 4.5
"""In pure noise, the boldest tiles' peaks over a tile's mean."""
MIN_DETAIL_SHARE = 0.55
"""Of the best frames' detail. Blurring by a tenth of a head costs about that much."""
MIN_LIGHT_SHARE = 0.4
"""Down to which a dimmer picture is excused its fainter detail."""
MIN_EVENNESS_SHARE = 0.6
SETTLED_SHARE = 0.8
BLACK_LEVELS = 10
"""Added to a level, so that a dark field's does not swing with every cell."""


class Look(NamedTuple):
    """A frame's mean level, how bold its fine detail is, and how even its light."""

    level: float
    detail: float
    evenness: float
    """The level of its dim parts over that of its bright ones."""

    @classmethod
    def of(cls, picture: Pixels) -> "Look":
        peaks, means, levels = np.sort(tile_detail(halved(picture), TILES))
        # A geometric mean over tiles, so that neither one bubble nor the number of cells decides.
        boldest = math.exp(np.log1p(peaks[-BOLDEST_TILES:]).sum() / BOLDEST_TILES)
        # A camera's noise is as sharp as ever when the focus is lost.
        noise = NOISE_PEAKS * float(means[len(means) // 4])
        detail = math.sqrt(max(boldest**2 - noise**2, noise**2 / 4))
        levels = [level + BLACK_LEVELS for level in levels.tolist()]
        return cls(sum(levels) / len(levels), detail, levels[TILES] / levels[-TILES])

    def fault_beside(self, good: "Look") -> LeftOut | None:
        if self.evenness < MIN_EVENNESS_SHARE * good.evenness:
            return LeftOut.BADLY_EXPOSED
        light = self.level / good.level
        if self.detail >= MIN_DETAIL_SHARE * good.detail * min(max(light, MIN_LIGHT_SHARE), 1):
            return None
        return LeftOut.BLURRED if _is_settled(self, good) else LeftOut.BADLY_EXPOSED


def sort_by_fitness(
    looks: Iterable[tuple[Item, Look]], reach: int
) -> Iterator[tuple[Item, LeftOut | None, LeftOut | None]]:
    """Yield each item with its fault, and with the fault of all before it if it begins a better
    stretch.

    A stretch must last for most of `reach` frames, so one odd frame never outdoes the rest.
    """
    looks, ahead = iter(looks), deque[tuple[Item, Look]]()
    usual, used = Look(BLACK_LEVELS, 0, 0), 0
    while current := ahead.popleft() if ahead else next(looks, None):
        item, look = current
        earlier = fault = None
        if not used or usual.fault_beside(look):
            ahead.extend(islice(looks, reach - len(ahead)))
            coming = [look, *(later for _, later in ahead)]
            best = Look(
                statistics.median(each.level for each in coming[len(coming) // 2 :]),
                statistics.median(each.detail for each in coming),
                statistics.median(each.evenness for each in coming),
            )
            if used and len(ahead) == reach and (earlier := usual.fault_beside(best)):
                used = 0
            if not used:
                usual, fault = best, None if _is_settled(look, best) else LeftOut.BADLY_EXPOSED
        if not (fault := fault or look.fault_beside(usual)):
            used += 1
            usual = Look(*(old + (new - old) / used for old, new in zip(usual, look, strict=True)))
        yield item, fault, earlier


def _is_settled(look: Look, good: Look) -> bool:
    return SETTLED_SHARE <= look.level / good.level <= 1 / SETTLED_SHARE
