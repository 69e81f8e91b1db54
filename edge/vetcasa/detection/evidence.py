"""Weighing what is known about a candidate, or about a whole track, into one probability."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.tracks import Points, Tracks

Values = NDArray[np.floating]

JUDGE_WEIGHT = 0.25
"""The judge's share of the evidence. It sees finer detail, but not the rest of the field."""
PLAIN_LOGIT = 1.4
PLAIN_HEADS = 5
SMALLNESS_LOGITS = 20
STILL_HEAD_LENGTHS = 0.25
"""A track whose points spread less than this about their mean has not swum."""


def logit(scores: Values) -> Values:
    """Bounded, since a score of 1 is a sum of votes that was cut off, not a certainty."""
    return np.log((scores + 0.02) / (1.02 - scores), dtype=np.float64)


def weigh(found: Values, judged: Values, sizes: Values, thresholds: Mapping[str, float]) -> Values:
    """The probability of sperm, from the two networks' logits and the head's size.

    The heads of one sample are alike. One much smaller than the field's plain heads is a speck
    or a pinhead, whatever the scale that the user gave.
    """
    logits = (1 - JUDGE_WEIGHT) * found + JUDGE_WEIGHT * judged
    plain = sizes[logits > PLAIN_LOGIT]
    if len(plain) >= PLAIN_HEADS:
        shortfall = thresholds.get("small_head", 0) - sizes / np.median(plain)
        logits = logits - SMALLNESS_LOGITS * shortfall.clip(min=0)
    return 1 / (1 + np.exp(-logits))


@dataclass(frozen=True)
class TrackEvidence:
    """Means over each track's measured points, by track number."""

    found: Values
    judged: Values
    size_px: Values
    spread_px: Values
    cut_share: Values
    """Of the points at which the frame's edge cuts the head."""

    @classmethod
    def gather(
        cls, tracks: Tracks, opinions: Callable[[Points], Values], shape: tuple[int, ...]
    ) -> "TrackEvidence":
        """`opinions` gives the judge's logit for each point, or NaN where it had no look."""
        count = 1 + max((int(chunk["track"].max()) for chunk in tracks.chunks()), default=0)
        sums = np.zeros((8, count))
        for chunk in tracks.chunks():
            seen = chunk[chunk["measured"]]
            x, y, w, h = (seen[name].astype(float) for name in "xywh")
            found, opinion = logit(seen["score"]), opinions(seen)
            judged = np.where(np.isnan(opinion), found, opinion)
            cut = (np.minimum(x, shape[1] - x) < w / 2) | (np.minimum(y, shape[0] - y) < h / 2)
            columns = None, found, judged, np.hypot(w, h), cut, x, y, x**2 + y**2
            sums += [np.bincount(seen["track"], column, count) for column in columns]
        found, judged, size, cut, x, y, square = sums[1:] / np.maximum(sums[0], 1)
        return cls(found, judged, size, np.sqrt((square - x**2 - y**2).clip(min=0)), cut)

    def is_sperm(self, thresholds: Mapping[str, float]) -> NDArray[np.bool_]:
        """Debris never swims, so a still track needs more evidence than a swimmer does.

        One that lies across the frame's edge needs the most, as its tail may be out of sight.
        """
        swimmer = thresholds["sperm"]
        still = np.where(
            self.cut_share > 0.5,
            thresholds.get("still_at_edge", swimmer),
            thresholds.get("still", swimmer),
        )
        bar = np.where(self.spread_px < STILL_HEAD_LENGTHS * self.size_px, still, swimmer)
        return weigh(self.found, self.judged, self.size_px, thresholds) >= bar

    def is_doubtful(self, thresholds: Mapping[str, float]) -> NDArray[np.bool_]:
        """The tracks in full view that would have counted, had they swum."""
        lenient = self.is_sperm({**thresholds, "still": thresholds["sperm"]})
        return lenient & ~self.is_sperm(thresholds)
