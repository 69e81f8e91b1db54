"""Deciding which candidates are sperm.

The detector must be cheap, since it sees every pixel. The judge is a larger network that sees a
few crops: one for a candidate on a still, a handful for a whole track.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass, Census, Detections, Frame, Pixels
from vetcasa.core.tracks import Tracks
from vetcasa.detection.detector import Detector
from vetcasa.imaging import crops
from vetcasa.inference import Backend

CROP_PX = 48
CROPS_PER_CALL = 32
JUDGE_WEIGHT = 0.35
"""The judge's share in the verdict. The detector has the rest."""
CERTAIN_LOGIT = 4.0
LOOK_INTERVAL_S = 0.1


def _logit(scores: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.log((scores + 0.02) / (1.02 - scores), dtype=np.float64)


@dataclass(slots=True)
class _Looks:
    count: int = 0
    total: float = 0.0
    due_s: float = -np.inf


class Judge:
    """For one field. Without a back end, the detector's scores decide alone."""

    def __init__(self, detector: Detector, backend: Backend | None) -> None:
        self._detector, self._backend = detector, backend
        self._threshold = detector.manifest.thresholds["sperm"]
        self._looks: dict[int, _Looks] = {}
        self._next_look_s = -np.inf
        self._frames = 0
        self._objects = np.zeros(len(CellClass))
        self._clustered_cells = 0.0

    def _look(self, pixels: Pixels, candidates: Detections) -> NDArray[np.float64]:
        if self._backend is None or not len(candidates):
            return _logit(candidates.scores)
        image, factors = self._detector.prepare(pixels)
        centres = candidates.xywh[:, :2] * factors
        parts = np.split(centres, range(CROPS_PER_CALL, len(centres), CROPS_PER_CALL))
        logits = [self._backend.run(crops(image, part, CROP_PX))[:, 0] for part in parts]
        return np.concatenate(logits, dtype=np.float64).clip(-6, 6)

    @staticmethod
    def _weigh(found: NDArray[np.float64], judged: NDArray[np.float64]) -> NDArray[np.float64]:
        return 1 / (1 + np.exp(-(1 - JUDGE_WEIGHT) * found - JUDGE_WEIGHT * judged))

    def still(self, pixels: Pixels, candidates: Detections) -> Detections:
        """The same objects, rescored. Those that fail become debris."""
        heads = candidates.classes == CellClass.SPERM
        scores, classes = candidates.scores.copy(), candidates.classes.copy()
        scores[heads] = self._weigh(_logit(scores[heads]), self._look(pixels, candidates[heads]))
        classes[heads & (scores < self._threshold)] = CellClass.DEBRIS
        return replace(candidates, scores=scores, classes=classes)

    def observe(self, frame: Frame, candidates: Detections, live_ids: NDArray[np.integer]) -> None:
        """Take in a frame's candidates, and the tracker's id for each one of class sperm."""
        self._frames += 1
        self._objects += np.bincount(candidates.classes, minlength=len(CellClass))
        self._clustered_cells += candidates.cells[candidates.classes == CellClass.CLUSTER].sum()
        if frame.time_s < self._next_look_s:
            return
        self._next_look_s = frame.time_s + LOOK_INTERVAL_S
        due = {
            row: looks
            for row, live_id in enumerate(live_ids.tolist())
            if live_id >= 0
            and (looks := self._looks.setdefault(live_id, _Looks())).due_s <= frame.time_s
        }
        heads = candidates[candidates.classes == CellClass.SPERM][np.array([*due], np.intp)]
        for looks, logit in zip(due.values(), self._look(frame.pixels, heads), strict=True):
            looks.count += 1
            looks.total += logit
            # Ever longer waits, so that a long track costs few crops and a plain case fewer.
            patience = 10 if abs(looks.total) > CERTAIN_LOGIT * np.sqrt(looks.count) else 1
            looks.due_s = frame.time_s + patience * LOOK_INTERVAL_S * 2 ** (looks.count - 1)

    def verdict(self, tracks: Tracks) -> tuple[Tracks, Census]:
        """The tracks that are sperm, and what else the field held."""
        count = 1 + max((int(chunk["track"].max()) for chunk in tracks.chunks()), default=0)
        opinions = np.full(2 + max(self._looks, default=0), np.nan)
        for live_id, looks in self._looks.items():
            opinions[live_id] = looks.total / looks.count
        points, found, judged = np.zeros((3, count))
        for chunk in tracks.chunks():
            seen = chunk[chunk["measured"]]
            logits = _logit(seen["score"])
            opinion = opinions[np.minimum(seen["live_id"], len(opinions) - 1)]
            points += np.bincount(seen["track"], minlength=count)
            found += np.bincount(seen["track"], logits, count)
            judged += np.bincount(
                seen["track"], np.where(np.isnan(opinion), logits, opinion), count
            )
        points = np.maximum(points, 1)
        is_sperm = self._weigh(found / points, judged / points) >= self._threshold

        sperm, debris_points = Tracks(), 0
        for chunk in tracks.chunks():
            sperm.append(chunk[is_sperm[chunk["track"]]])
            debris_points += int((~is_sperm[chunk["track"]]).sum())
        frames = max(self._frames, 1)
        return sperm, Census(
            pinheads=float(self._objects[CellClass.PINHEAD]) / frames,
            debris=debris_points / frames,
            clusters=float(self._objects[CellClass.CLUSTER]) / frames,
            clustered_cells=float(self._clustered_cells) / frames,
        )
