"""Deciding which tracks are sperm.

What is a cell changes slowly and is hard to tell; where it is changes fast and is easy. So the
detector looks at a few frames a second, and a small follower finds positions in all of them.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from statistics import fmean, median

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.later import Later, at_once
from vetcasa.core.records import CellClass, Census, Detections, Frame, Pixels
from vetcasa.core.registration import Poses
from vetcasa.core.spans import SpanReader
from vetcasa.core.tracks import Points, Tracks
from vetcasa.detection.boxes import calibrated
from vetcasa.detection.detector import Detector, Look
from vetcasa.detection.mirrors import MIRRORS, Mirror
from vetcasa.detection.movement import count_unexplained, find_departures
from vetcasa.detection.opinions import Candidates, Opinions, Rows
from vetcasa.detection.points import join_detections
from vetcasa.detection.schedule import LookSchedule
from vetcasa.imaging import as_places
from vetcasa_native.detection.pairing import pair_nearest


@dataclass(frozen=True)
class CensusParameters:
    lag_frames: int = 16
    """A look takes effect this much later, so the stream need not wait. The first does at once."""
    reach_heads: float = 0.5
    """How far apart the two networks may put one head."""
    step_heads: float = 0.35
    """How far a head may move between frames and keep the detector's score."""
    held_even: float = 0.3
    """The same score's even odds for the tracker. Later looks may clear what one doubted."""
    even: float = 0.42
    """The follower's score that the tracker takes as even odds. It is low, since the detector
    can reject a false track but cannot supply a missing one."""
    least_even: float = 0.2
    even_quantile: float = 0.07
    """`even` falls, down to `least_even`, until only this share of the sperm is under it."""
    follower_looks: float = 0.5
    """The follower's opinion of a whole track weighs as much as this many looks."""
    unseen_score: float = -0.7
    """For a look at which neither network finds a head on the track. Under 0, since in a crowd
    such a track is usually a second one on another's head."""
    cut_penalty: float = 0.4
    """For a head that the frame's edge cuts. Half of it, and perhaps its tail, is out of sight."""
    movement_checks: int = 4
    most_movement_checks: int = 12
    enough_spots: int = 60
    """Until so many swimming spots have been seen, the checks go on."""
    swimmers_quantile: float = 0.1
    swimmers_margin: float = 0.5
    least_examples: int = 8
    least_threshold: float = 0.25
    """Where the detector doubts even plain swimmers, the threshold falls towards this."""


PARAMETERS = CensusParameters()


@dataclass(frozen=True, slots=True)
class _Tally:
    """What is kept of a look."""

    heads: Rows
    """With each one's score."""
    pinheads: int
    clustered_cells: float
    covered_share: float
    expected_errors: float


@dataclass(frozen=True, slots=True)
class _Asked:
    """A look that has been started."""

    index: int
    rank: int
    """Its frame's place among those admitted."""
    places: Rows
    candidates: Candidates
    look: Callable[[], Look]


class CensusTaker:
    """Takes the census of one field: `admit` each frame, track what it returns, then `verdict`.

    Tell `schedule` of each frame's tracks. Without a follower, the frames' candidates are the
    detector's, and their scores decide.
    """

    def __init__(self, detector: Detector, *, has_follower: bool, later: Later = at_once) -> None:
        self._detector, self._has_follower, self._later = detector, has_follower, later
        # A dead cell is the same picture in every frame, but another in each mirror.
        self._mirrors = cycle(MIRRORS)
        self.schedule, self._frames = LookSchedule(), 0
        self._asked = deque[_Asked]()
        self._look: Look | None = None
        self._has_moved = False
        self._even = PARAMETERS.even
        self._tallies: dict[int, _Tally] = {}
        self._departures: dict[int, Rows] = {}
        step_px = PARAMETERS.step_heads * detector.head_length_px
        self._opinions = Opinions(step_px)

    def admit(self, frame: Frame, found: Detections, pose: Poses | None = None) -> Detections:
        """Return the frame's objects for the tracker, and start a look at it if one is due.

        `found` is what the follower found there, and `pose` how far the picture has moved.
        """
        self._frames += 1
        if pose and abs(pose.shifts_px[0]) > PARAMETERS.step_heads * self._detector.head_length_px:
            self._has_moved = True
        heads = found.classes == CellClass.SPERM.value
        candidates = self._opinions.follow(_steadied(found, pose)[heads], found.scores[heads])
        if self.schedule.take_turn(frame.time_s):
            look = self._later(partial(self._see, frame.pixels, found, next(self._mirrors)))
            self._asked.append(
                _Asked(frame.index, self._frames, found.xywh[heads], candidates, look)
            )
        is_due = self._asked and self._frames >= self._asked[0].rank + PARAMETERS.lag_frames
        if self._look is None or is_due:
            self._take_in()
        assert self._look
        if not self._has_follower:
            return self._look.outside_closed(found)
        found = self._look.outside_closed(self._rescored(found, heads))
        return join_detections(found, self._clusters) if len(self._clusters) else found

    def _see(self, pixels: Pixels, found: Detections, mirror: Mirror) -> Look:
        if self._detector.manifest.decoder == "points":
            return self._detector.look(pixels, [mirror])
        return Look(found, *self._detector.prepare(pixels))

    def _take_in(self) -> None:
        """Wait for the oldest look that was started, and act on it from now on."""
        asked, detector = self._asked.popleft(), self._detector
        look = asked.look()
        width, height = look.image.shape[::-1] / look.factors
        self._size_px = float(width), float(height)
        checks, swimmers = len(self._departures), sum(map(len, self._departures.values()))
        is_sparse = checks < PARAMETERS.most_movement_checks and swimmers < PARAMETERS.enough_spots
        if self._look and (checks < PARAMETERS.movement_checks or is_sparse):
            head_px = detector.head_length_px * detector.factor
            spots = find_departures(self._look.image, look.image, head_px)
            spots[:, :2] /= look.factors
            self._departures[max(self._tallies)] = spots
        kinds, heads = look.found.classes, look.found.sperm
        self._look, self._clusters = look, look.found[kinds == CellClass.CLUSTER]
        self._tallies[asked.index] = _Tally(
            np.c_[heads.xywh[:, :2], heads.scores],
            int(np.count_nonzero(kinds == CellClass.PINHEAD)),
            float(self._clusters.cells.sum()),
            look.covered_share,
            look.expected_errors,
        )
        cells = int(np.count_nonzero(heads.scores >= detector.threshold))
        self.schedule.note_look(look.expected_errors, cells)
        reach_px = PARAMETERS.reach_heads * detector.head_length_px
        said = np.append(heads.scores, np.float32(0))[
            pair_nearest(asked.places, heads.xywh, reach_px)
        ]
        self._opinions.hear(asked.candidates, calibrated(said, PARAMETERS.held_even))
        # How the follower scores, on this bench, what the detector takes for sperm.
        scores = np.sort(asked.candidates.scores[said >= detector.threshold])
        if len(scores) >= PARAMETERS.least_examples:
            faint = float(scores[int(PARAMETERS.even_quantile * len(scores))])
            self._even = min(max(faint, PARAMETERS.least_even), PARAMETERS.even)

    def _rescored(self, found: Detections, heads: NDArray[np.bool_]) -> Detections:
        """Return the likely objects, with scores that make the tracker keep what may be sperm."""
        scores = found.scores.copy()
        scores[heads] = calibrated(np.maximum(scores[heads], self._opinions.held), self._even)
        likely = scores >= self._detector.manifest.thresholds["candidate"]
        return Detections(found.xywh, scores, found.classes, found.cells)[likely]

    def verdict(self, tracks: Tracks) -> tuple[Tracks, Census]:
        """Return the tracks that are sperm, and what else the field held.

        The threshold is the same whether or not a track swims.
        """
        while self._asked:
            self._take_in()
        scores, points = self._weigh(tracks)
        is_sperm, sperm = scores >= self._threshold(), Tracks()
        for chunk in tracks.chunks():
            sperm.append(chunk[is_sperm[chunk["track"]]])
        reader, tallies = SpanReader(sperm), self._tallies.values()
        tracked = [_places(reader.read(index, index)) for index in self._departures]
        explained, unexplained = count_unexplained(
            [*self._departures.values()], tracked, self._detector.head_length_px
        )
        errors = fmean(tally.expected_errors for tally in tallies)
        return sperm, Census(
            pinheads=fmean(tally.pinheads for tally in tallies),
            debris=float(points[~is_sperm].sum()) / self._frames,
            # Clusters last. What is one in a single mirror is a flake.
            clustered_cells=median(tally.clustered_cells for tally in tallies),
            covered_share=fmean(tally.covered_share for tally in tallies),
            expected_errors=errors,
            clutter=1e5 * errors / (math.prod(self._size_px) * self._detector.factor**2),
            tracked_swimmers=explained,
            untracked_swimmers=unexplained,
        )

    def _threshold(self) -> float:
        """Return the field's threshold: the model's, or less if that would lose its swimmers.

        What swims is certainly sperm, so it shows how a head scores on this bench.
        """
        scores = []
        for index, spots in self._departures.items():
            heads = self._tallies[index].heads
            rows = pair_nearest(spots, heads, self._detector.head_length_px)
            scores += heads[rows[rows >= 0], 2].tolist()
        if len(scores) < PARAMETERS.least_examples:
            return self._detector.threshold
        faint = sorted(scores)[int(PARAMETERS.swimmers_quantile * len(scores))]
        return min(
            max(PARAMETERS.swimmers_margin * faint, PARAMETERS.least_threshold),
            self._detector.threshold,
        )

    def _weigh(self, tracks: Tracks) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return each track's score and its number of points, by track number."""
        count = 1 + max((int(chunk["track"].max()) for chunk in tracks.chunks()), default=0)
        sums, (width, height) = np.zeros((4, count)), self._size_px
        for chunk in tracks.chunks():
            x, y, w, h = (chunk[name] for name in "xywh")
            is_cut = (np.minimum(x, width - x) < w / 2) | (np.minimum(y, height - y) < h / 2)
            if self._has_moved:
                is_cut &= chunk["measured"]
            columns = None, is_cut, chunk["measured"], chunk["score"]
            sums += [np.bincount(chunk["track"], column, count) for column in columns]
        points, scores = sums[0], sums[3] / np.maximum(sums[2], 1)
        penalties = PARAMETERS.cut_penalty * sums[1] / np.maximum(points, 1)
        if not self._has_follower:
            return scores - penalties, points
        looks = np.full(count, PARAMETERS.follower_looks)
        votes = looks * calibrated(scores, 1 - self._even)
        reader, reach_px = (
            SpanReader(tracks),
            PARAMETERS.reach_heads * self._detector.head_length_px,
        )
        for index, tally in self._tallies.items():
            seen = reader.read(index, index)
            if self._has_moved:  # a gap at the edge is then a cell that was carried out of view
                margins = np.minimum(_places(seen), self._size_px - _places(seen)).min(axis=1)
                seen = seen[seen["measured"] | (margins > 2 * reach_px)]
            rows = pair_nearest(_places(seen), tally.heads, reach_px)
            unpaired = np.where(seen["measured"], 0, PARAMETERS.unseen_score)
            paired = np.append(tally.heads[:, 2], 0)[rows]
            votes[seen["track"]] += np.where(rows >= 0, paired, unpaired)
            looks[seen["track"]] += 1
        return votes / looks - penalties, points


def _places(points: Points) -> Rows:
    return np.column_stack([points["x"], points["y"]])


def _steadied(found: Detections, pose: Poses | None) -> Rows:
    places = found.xywh[:, :2]
    if pose is None:
        return places
    offsets = pose.offsets_px(0, as_places(places))
    return places - np.column_stack([offsets.real, offsets.imag]).astype(np.float32)
