"""Registration for those who cannot wait for a whole field: the drift meter, and a tracker that is
fed frame by frame."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Frame, Pixels
from vetcasa.core.registration import Places, Registration
from vetcasa.core.tracks import POINT, Tracks
from vetcasa.imaging import normalise
from vetcasa.registration.drift import BLOCK_S, measure_drift
from vetcasa.registration.flow import find_flow
from vetcasa.registration.landmarks import MAX_CORNERS, Landmarks
from vetcasa.registration.movement import find_movement
from vetcasa.registration.paths import sort_into_paths
from vetcasa.registration.picture_motion import PictureMotion
from vetcasa.registration.steps import MIN_LANDMARKS, median_step
from vetcasa_native.registration.points import Knocks

Boxes = NDArray[np.float32]

REST_UM = 1.5
MAX_KNOCK_UM = 40
MAX_RECENT_FRAMES = 500
FRAMES_BETWEEN_SEARCHES = 30
AGREEMENT_PX = 1


def drift_um_s(frames: Sequence[Frame], *, head_px: float, um_per_px: float) -> float | None:
    """Return the drift in these frames as an analysis would, or None if nothing passive tells."""
    motion, ranks = PictureMotion(head_px, len(frames)), np.arange(len(frames))
    poses, new_place = motion.follow([motion.shrink(f.pixels) for f in frames], ranks.tolist())
    if new_place.any() or motion.passive < MIN_LANDMARKS:
        return None
    registration = _plain(np.array([frame.time_s for frame in frames]))
    registration = replace(registration, poses=poses, floating=motion.floating)
    return measure_drift(Tracks(), registration, um_per_px, in_video=True).speed_um_s


def _plain(times_s: NDArray[np.float64]) -> Registration:
    """Of frames that are numbered from 0, and taken as they come."""
    ranks, frame_s = np.arange(len(times_s)), float(np.ptp(times_s)) / max(len(times_s) - 1, 1)
    return Registration(ranks.astype(np.int32), times_s, frame_s, ranks >= 0, 0 * ranks)


class Steadier(Protocol):
    def __call__(self, xyxy: Boxes, pixels: Pixels | None) -> Places | None:
        """How far the picture has moved at each of a frame's boxes; None if it has not."""


class ByBoxes:
    """Follows knocks on the stage, in which the boxes that were at rest all jump together."""

    def __init__(self, um_per_px: float) -> None:
        self._knocks = Knocks(REST_UM / um_per_px, MAX_KNOCK_UM / um_per_px)

    def __call__(self, xyxy: Boxes, pixels: Pixels | None) -> Places | None:
        return np.full(len(xyxy), shift) if (shift := self._knocks.update(xyxy)) else None


class ByLandmarks:
    """Follows the turn and the shift on which most landmarks agree, where there is a picture."""

    def __init__(self) -> None:
        self._landmarks, self._frames = Landmarks(), 0
        self._turn, self._shift = 1 + 0j, 0j

    def __call__(self, xyxy: Boxes, pixels: Pixels | None) -> Places | None:
        if pixels is not None:
            picture = np.ascontiguousarray(normalise(pixels))
            found = self._landmarks.follow(picture)
            if found and len(found.ids) >= MIN_LANDMARKS:
                self._move(found.places, found.steps)
            if found is None or self._frames % FRAMES_BETWEEN_SEARCHES == 0:
                self._landmarks = Landmarks()
                self._landmarks.add(picture, MAX_CORNERS // 4)
            self._frames += 1
        centres = (xyxy[:, 0] + xyxy[:, 2]) / 2 + 0.5j * (xyxy[:, 1] + xyxy[:, 3]).astype(float)
        return centres - (self._turn * centres + self._shift)

    def _move(self, places: Places, steps: Places) -> None:
        middle_px, step, spin = places.mean(), median_step(steps), 0j
        for reach in AGREEMENT_PX * np.array([4, 2, 1]):
            agree = np.abs(steps - step - spin * (places - middle_px)) < reach
            if agree.sum() < max(MIN_LANDMARKS, len(steps) / 5):
                return
            middle_px, step = places[agree].mean(), steps[agree].mean()
            arms = places[agree] - middle_px
            spin = 1j * (np.vdot(arms, steps[agree]) / (np.vdot(arms, arms) + 1)).imag
        self._shift += self._turn * (spin * middle_px - step)
        self._turn *= 1 - spin


class RecentFlow:
    """Keeps a tracker's last second of boxes, and finds the flow in them when it is asked."""

    def __init__(self, fps: float, um_per_px: float) -> None:
        self._um_per_px = um_per_px
        frames = min(round(BLOCK_S * fps) + 1, MAX_RECENT_FRAMES)
        self._recent = deque[tuple[float, Boxes, NDArray[np.int32]]](maxlen=frames)

    def add(self, time_s: float, xyxy: Boxes, ids: NDArray[np.int32]) -> None:
        self._recent.append((time_s, xyxy.copy(), ids.copy()))  # the caller may reuse its arrays

    def velocity_um_s(self) -> complex | None:
        """Return the velocity of the flow, or None if no group of passive objects shows it."""
        if not any((ids >= 0).any() for *_, ids in self._recent):
            return None
        times, boxes, ids = zip(*self._recent, strict=True)
        ranks, xyxy, times_s = np.arange(len(times)), np.concatenate(boxes), np.array(times)
        points = np.zeros(len(xyxy), POINT)
        points["frame"], points["track"] = np.repeat(ranks, [*map(len, ids)]), np.concatenate(ids)
        points["x"], points["y"] = ((xyxy[:, :2] + xyxy[:, 2:]) / 2).T
        points["measured"] = True
        paths = sort_into_paths(points[points["track"] >= 0], _plain(times_s), self._um_per_px)
        movement = find_movement(paths.times_s, paths.positions_um, paths.first, paths.last)
        flow = find_flow(paths, movement, times_s, 0, in_video=False)
        return flow.velocity_um_s if flow else None
