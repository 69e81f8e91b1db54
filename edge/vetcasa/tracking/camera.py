"""Camera-motion compensation as in BoT-SORT: sparse optical flow, then a robust fit."""

import math

import cv2
import numpy as np

from vetcasa.core.records import Pixels
from vetcasa.imaging import Grey, normalise, rescale
from vetcasa.tracking.tracker import Floats
from vetcasa_native.tracking.published.overlap import OverlapTracker

SHRINK = 0.5
MAX_CORNERS = 100
MIN_AGREEING = 5
"""Fewer corners moving as one are more likely swimmers than the slide."""
MIN_AGREEING_SHARE = 0.2


class CameraMotion:
    def __init__(self, engine: OverlapTracker) -> None:
        self._engine = engine
        self._previous: Grey | None = None

    def __call__(self, pixels: Pixels, xyxy: Floats, scores: Floats) -> None:
        image = rescale(normalise(pixels), SHRINK)
        if self._previous is not None and self._previous.shape == image.shape:
            self._engine.move_camera(*estimate_motion(self._previous, image))
        self._previous = image


def estimate_motion(before: Grey, after: Grey) -> tuple[float, float, float, float]:
    """The cosine and sine of the turn, and the shift in full-size pixels."""
    at_rest = 1.0, 0.0, 0.0, 0.0
    corners = cv2.goodFeaturesToTrack(before, MAX_CORNERS, qualityLevel=0.01, minDistance=4)
    if corners is None:
        return at_rest
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(
        before, after, corners, corners.copy(), winSize=(9, 9), maxLevel=2
    )
    kept = followed.ravel() == 1
    pairs = np.stack([corners[kept], moved[kept]]).reshape(2, -1, 2) / SHRINK
    if pairs.shape[1] < MIN_AGREEING:
        return at_rest
    matrix, agree = cv2.estimateAffinePartial2D(pairs[0], pairs[1], ransacReprojThreshold=1)
    if matrix is None or agree.sum() < max(MIN_AGREEING, MIN_AGREEING_SHARE * len(agree)):
        return at_rest
    # A microscope does not zoom, so the fitted scale is noise: keep the turn, and fit the shift.
    angle = math.atan2(matrix[1, 0], matrix[0, 0])
    cos, sin = math.cos(angle), math.sin(angle)
    (x, y), (to_x, to_y) = pairs[:, agree.ravel() == 1].mean(axis=1).tolist()
    return cos, sin, to_x - (cos * x - sin * y), to_y - (sin * x + cos * y)
