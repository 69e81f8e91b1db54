"""The pose of each of a field's pictures: its landmarks, followed and fitted block by block."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels
from vetcasa.core.registration import Poses
from vetcasa.core.tracks import POINT, Tracks
from vetcasa.imaging import halved
from vetcasa.registration.landmarks import MAX_CORNERS, Landmarks, halvings_for
from vetcasa.registration.poses import fit_movement
from vetcasa.registration.steps import MIN_LANDMARKS, NO_STEPS, Steps

ENOUGH_FIXED = 24
MAX_FIXED = 48
BLOCKS_BETWEEN_SEARCHES = 12
"""Where enough is fixed, new landmarks only serve to show a flow that has begun since."""


class PictureMotion:
    """A block that is shorter than `span_frames` is fitted together with the frames before it."""

    def __init__(self, head_px: float, span_frames: int) -> None:
        self._halvings = halvings_for(head_px)
        self._landmarks = Landmarks(self._halvings)
        self._recent = deque[Steps](maxlen=span_frames)
        self._last: Poses | None = None
        self._search: tuple[Pixels, int] | None = None
        self._blocks = 0
        self.passive = 0
        """How many landmarks were passive in the last block."""
        self.floating = Tracks()
        """The paths of passive landmarks that did not move with the picture."""

    def shrink(self, pixels: Pixels) -> Pixels:
        """Return a frame as `follow` takes it."""
        return halved(pixels, self._halvings)

    def follow(
        self, pictures: Sequence[Pixels], indices: Sequence[int]
    ) -> tuple[Poses, NDArray[np.bool_]]:
        """Return each picture's pose against the very first, and whether it shows a new place."""
        if self._search:
            self._landmarks.add(*self._search)
        new_place = np.zeros(len(pictures), bool)
        for rank, picture in enumerate(pictures):
            is_first = self._last is None and not rank
            steps = None if is_first else self._landmarks.follow(picture)
            if steps is None:
                self._landmarks.add(picture)
                new_place[rank] = not is_first
            self._recent.append(steps or NO_STEPS)

        scale, (rows, columns) = 2**self._halvings, pictures[0].shape
        movement = fit_movement(self._recent, (scale * columns, scale * rows), scale)
        poses = movement.steps[-len(pictures) :]
        poses = (Poses.join([self._last, poses]) if self._last else poses).summed()
        poses, self._last = poses[-len(pictures) :], poses[-1:]
        if len(movement.floating) >= MIN_LANDMARKS:
            self._keep_floating(list(self._recent)[-len(pictures) :], indices, movement.floating)

        self._blocks, self.passive = self._blocks + 1, len(movement.fixed) + len(movement.floating)
        kept = [movement.fixed[:MAX_FIXED], movement.floating]
        if len(movement.fixed) < ENOUGH_FIXED:
            kept.append(movement.swimming)
            self._search = pictures[-1], MAX_CORNERS // 2
        else:
            is_due = self._blocks % BLOCKS_BETWEEN_SEARCHES == 0
            self._search = (pictures[-1], MAX_CORNERS // 4) if is_due else None
        self._landmarks.keep_only(np.concatenate(kept))
        return poses, new_place

    def _keep_floating(
        self, block: Sequence[Steps], indices: Sequence[int], floating: NDArray[np.intp]
    ) -> None:
        ids = np.concatenate([steps.ids for steps in block])
        chosen = np.isin(ids, floating)
        places = np.concatenate([steps.places for steps in block])[chosen]
        points = np.zeros(len(places), POINT)
        points["frame"] = np.repeat(indices, [len(steps.ids) for steps in block])[chosen]
        points["track"], points["measured"] = ids[chosen] + 1, True
        points["x"], points["y"] = places.real, places.imag
        self.floating.append(points)
