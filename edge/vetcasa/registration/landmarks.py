"""Landmarks: patches of the picture that keep their look, followed from frame to frame.

Debris, scratches, texture and dead cells keep theirs. A swimmer rolls and beats, so its patch is
soon lost. Places are x + iy in the frame's pixels.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels
from vetcasa.core.registration import Places
from vetcasa.registration.steps import MIN_LANDMARKS, Steps, median_step
from vetcasa_native.registration.patches import PATCH_PX, find_patches
from vetcasa_native.registration.points import commonest_step

MAX_HEAD_PX = 14
"""Frames are halved until a head is no longer, so that a patch holds about one."""
MIN_CORRELATION = 0.8
MAX_CORNERS = 600
TRIAL_FRAMES = 3
MAX_MISSES = 8
"""Frames in a row, for a landmark that has passed its trial. Swimmers cross it meanwhile."""
MAX_KNOCK_PX = 48
MIN_CORNER_SHARE = 0.003
"""Of the boldest corner's strength. Fainter ones are noise, or blocks that a codec has frozen."""


def halvings_for(head_px: float) -> int:
    return max(int(np.ceil(np.log2(head_px / MAX_HEAD_PX))), 0)


class Landmarks:
    """Follows the landmarks of one field. Pictures are uint8, halved `halvings` times."""

    def __init__(self, halvings: int = 0) -> None:
        self._scale = 2**halvings
        self._next_id = 0
        self._ids = np.empty(0, np.intp)
        self._corners = np.empty(0, np.complex128)
        self._filters = np.empty((0, 3, PATCH_PX, PATCH_PX), np.float32)
        self._contrasts = np.empty(0, np.float32)
        self._hits, self._misses = np.empty(0, np.intp), np.empty(0, np.intp)

    def follow(self, picture: Pixels) -> Steps | None:
        """Find them in the next picture. None means that it shows another place: all are gone."""
        corners, correlations = find_patches(picture, self._filters, self._contrasts, self._corners)
        found = correlations >= MIN_CORRELATION
        trusted = (self._misses == 0) & (self._hits >= min(self._hits.max(initial=0), TRIAL_FRAMES))
        expected, kept = np.count_nonzero(trusted), np.count_nonzero(found & trusted)
        if expected >= MIN_LANDMARKS and 2 * kept < expected:
            knock, _ = commonest_step(self._corners[trusted], _corners(picture), MAX_KNOCK_PX)
            retried = find_patches(picture, self._filters, self._contrasts, self._corners + knock)
            if retried[1].clip(MIN_CORRELATION).sum() > correlations.clip(MIN_CORRELATION).sum():
                corners, correlations = retried
                found = correlations >= MIN_CORRELATION
                kept = np.count_nonzero(found & trusted)
            if self._hits.max() >= TRIAL_FRAMES and 5 * kept < expected - MIN_LANDMARKS:
                self._keep(np.zeros(len(found), bool))
                return None

        steps, both = corners - self._corners, found & (self._misses == 0)
        centres = (corners[both] + PATCH_PX * (0.5 + 0.5j)) * self._scale
        result = Steps(self._ids[both], centres, steps[both] * self._scale, correlations[both])
        if not found.all():  # a hidden landmark is expected to go with the others
            corners[~found] = self._corners[~found] + median_step(steps[found & trusted])
        self._corners = corners
        self._hits += found
        self._misses = (self._misses + 1) * ~found
        if (gone := self._misses > np.minimum(self._hits + 1, MAX_MISSES)).any():
            self._keep(~gone)
        return result

    def add(self, picture: Pixels, count: int = MAX_CORNERS) -> None:
        """Put up to `count` of the picture's other corners on trial as landmarks."""
        corners = _corners(picture, count, self._corners)
        ids = self._next_id + np.arange(len(corners))
        self._next_id += len(corners)
        self._ids, self._corners = np.append(self._ids, ids), np.append(self._corners, corners)
        filters, contrasts = _filters(picture, corners)
        self._filters = np.concatenate([self._filters, filters])
        self._contrasts = np.append(self._contrasts, contrasts)
        self._hits, self._misses = (np.append(old, 0 * ids) for old in (self._hits, self._misses))

    def keep_only(self, ids: NDArray[np.intp]) -> None:
        self._keep(np.isin(self._ids, ids))

    def _keep(self, rows: NDArray[np.bool_]) -> None:
        self._ids, self._corners = self._ids[rows], self._corners[rows]
        self._filters, self._contrasts = self._filters[rows], self._contrasts[rows]
        self._hits, self._misses = self._hits[rows], self._misses[rows]


def _corners(picture: Pixels, count: int = MAX_CORNERS, taken: Places | None = None) -> Places:
    """The top-left corners of the patches whose place is best defined, boldest first."""
    free, edge = np.zeros(picture.shape, np.uint8), PATCH_PX // 2 + 2
    free[edge:-edge, edge:-edge] = 1
    for corner in [] if taken is None else taken.tolist():
        left, top = max(round(corner.real), 0), max(round(corner.imag), 0)
        free[top : top + PATCH_PX, left : left + PATCH_PX] = 0
    smooth = cv2.GaussianBlur(picture, (3, 3), 0)
    found = cv2.goodFeaturesToTrack(
        smooth, count, MIN_CORNER_SHARE, 0.75 * PATCH_PX, mask=free, blockSize=3
    )
    if found is None:
        return np.empty(0, np.complex128)
    x, y = found.reshape(-1, 2).T.astype(np.float64) - PATCH_PX // 2
    return x + 1j * y


def _filters(picture: Pixels, corners: Places) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For `find_patches`: each patch, and the least-squares filters for its shift in x and y."""
    if not len(corners):
        return np.empty((0, 3, PATCH_PX, PATCH_PX), np.float32), np.empty(0, np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(picture, (PATCH_PX + 2, PATCH_PX + 2))
    wide = windows[corners.imag.astype(np.intp) - 1, corners.real.astype(np.intp) - 1]
    wide = wide.astype(np.float32)
    slope_x, slope_y = (
        wide[:, 1:-1, 2:] - wide[:, 1:-1, :-2],
        wide[:, 2:, 1:-1] - wide[:, :-2, 1:-1],
    )
    parts = np.stack([wide[:, 1:-1, 1:-1], slope_x / 2, slope_y / 2], axis=1)
    parts = parts.reshape(len(corners), 3, -1)
    parts -= parts.mean(axis=2, keepdims=True)
    contrasts = np.linalg.norm(parts[:, 0], axis=1)
    parts /= contrasts[:, None, None] + 1e-6
    gram = parts @ parts.swapaxes(1, 2) + np.float32(1e-4) * np.eye(3, dtype=np.float32)
    parts[:, 1:] = (np.linalg.inv(gram) @ parts)[:, 1:]
    return parts.reshape(-1, 3, PATCH_PX, PATCH_PX), contrasts
