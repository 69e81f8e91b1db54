"""Morphology while tracking: each track's head, by a vote over its sharpest frames.

A head that rolls, or swims out of focus, shows its outline only now and then. So a cheap measure
picks a few frames of each track, and only those reach the network.
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import HEAD, Frame, Heads, HeadVerdict, Pixels
from vetcasa.core.tracks import Tracks
from vetcasa.morphology.classifier import CropClassifier, load_classifier
from vetcasa.morphology.looks import PATCH_HEADS, aligned_look, patch_at, sharpness
from vetcasa.profiles import Species

LEAST_WIDTH_PX = 12
"""Across a narrower head, a pixel is as large as the difference between normal and abnormal."""
GLANCES, LOOKS = 14, 5
"""The frames of a track that are measured for sharpness, and the best of them that vote."""
GLANCE_INTERVAL_S = 0.028
GONE_S = 0.5
LEAST_VOTES = 2
MAJORITY = 0.7

Odds = NDArray[np.float32]
"""For each look: that it is legible, and if so that it is abnormal and that it has a vacuole."""


def resolves_heads(species: Species, um_per_px: float) -> bool:
    return species.head_width_um / um_per_px >= LEAST_WIDTH_PX


def vote(odds: Odds) -> tuple[HeadVerdict, bool, int]:
    """Return the verdict, the vacuole flag, and the looks that they rest on."""
    legible = odds[odds[:, 0] > 0.5]
    if len(legible) < LEAST_VOTES:
        return HeadVerdict.UNCLASSIFIABLE, False, len(legible)
    abnormal, vacuole = np.average(legible[:, 1:], axis=0, weights=legible[:, 0])
    if 1 - MAJORITY < abnormal < MAJORITY:
        return HeadVerdict.UNCLASSIFIABLE, False, len(legible)
    verdict = HeadVerdict.ABNORMAL if abnormal > 0.5 else HeadVerdict.NORMAL
    return verdict, bool(vacuole > 0.5), len(legible)


@dataclass(slots=True)
class _Watch:
    seen_s: float
    glances: int = 0
    sharpest: list[tuple[float, int, Pixels]] = field(default_factory=list)
    """A heap of sharpness, frame index and patch."""


class HeadVoter:
    """Votes on the heads of one field, at a scale that `resolves_heads`."""

    def __init__(
        self, species: Species, um_per_px: float, classifier: CropClassifier | None = None
    ) -> None:
        self.classifier, self._species = classifier or load_classifier("live"), species
        self._head_px = species.head_length_um / um_per_px
        self._watched: dict[int, _Watch] = {}
        self._looks: dict[int, tuple[list[int], Odds]] = {}
        self._next_s = -np.inf

    def observe(
        self, frame: Frame, centres_px: NDArray[np.float32], ids: NDArray[np.int32]
    ) -> None:
        """Take in a frame's heads, and the tracker's id for each."""
        if frame.time_s < self._next_s:
            return
        self._next_s, (rows, columns) = frame.time_s + GLANCE_INTERVAL_S, frame.pixels.shape
        side_px = PATCH_HEADS * self._head_px
        reach = side_px / 2 + 1
        due = {
            live_id: (x, y)
            for live_id, (x, y) in zip(ids.tolist(), centres_px.tolist(), strict=True)
            if live_id >= 0 and live_id not in self._looks
            if reach < x < columns - reach and reach < y < rows - reach
        }
        scores = sharpness(frame.pixels, [*due.values()], self._head_px).tolist()
        for (live_id, (x, y)), score in zip(due.items(), scores, strict=True):
            watch = self._watched.setdefault(live_id, _Watch(frame.time_s))
            watch.seen_s, watch.glances = frame.time_s, watch.glances + 1
            if len(watch.sharpest) < LOOKS or score > watch.sharpest[0][0]:
                keep = heapq.heappush if len(watch.sharpest) < LOOKS else heapq.heapreplace
                patch = patch_at(frame.pixels, x, y, side_px).copy()
                keep(watch.sharpest, (score, frame.index, patch))
        for live_id, watch in list(self._watched.items()):
            if watch.glances >= GLANCES or frame.time_s > watch.seen_s + GONE_S:
                self._classify(live_id)

    def _classify(self, live_id: int) -> None:
        _, indices, patches = zip(*self._watched.pop(live_id).sharpest, strict=True)
        if len(patches) < LEAST_VOTES:
            return
        crops = np.stack([aligned_look(patch, self._head_px) for patch in patches])
        given = self.classifier.probabilities(crops, self._species)
        of = dict(zip(self.classifier.classes, given.T, strict=True))
        legible = np.maximum(1 - of["unclassifiable"], 1e-6)
        abnormal = of["abnormal"] + of["abnormal_vacuole"]
        vacuole = of["normal_vacuole"] + of["abnormal_vacuole"]
        odds = np.column_stack([legible, abnormal / legible, vacuole / legible])
        self._looks[live_id] = list(indices), odds

    def is_flawless(self, live_id: int) -> bool:
        """Tell whether the looks so far make it normal, with no vacuole."""
        _, odds = self._looks.get(live_id, (None, None))
        return odds is not None and vote(odds)[:2] == (HeadVerdict.NORMAL, False)

    def verdicts(self, tracks: Tracks) -> Heads:
        """Return a row for each finished track. In hindsight, a look may be another track's."""
        for live_id in list(self._watched):
            self._classify(live_id)
        looks = {
            index << 32 | live_id: row
            for live_id, (indices, odds) in self._looks.items()
            for index, row in zip(indices, odds, strict=True)
        }
        wanted, ballots, numbers = np.array([*looks], np.int64), defaultdict(list), set()
        for points in tracks.chunks():
            keys = points["frame"].astype(np.int64) << 32 | points["live_id"]
            found = np.isin(keys, wanted)
            for track, key in zip(
                points["track"][found].tolist(), keys[found].tolist(), strict=True
            ):
                ballots[track].append(looks[key])
            numbers.update(np.unique(points["track"]).tolist())
        rows = [(track, *vote(np.reshape(ballots[track], (-1, 3)))) for track in sorted(numbers)]
        return np.array(rows, HEAD)
