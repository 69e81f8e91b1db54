"""Cutting each head out of a picture, upright and at one size."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Picture = NDArray[np.uint8]
"""Rows, columns, and blue, green and red."""


def aligned_crops(
    picture: Picture,
    centres_px: ArrayLike,
    angles_rad: ArrayLike,
    span_px: float,
    side_px: int,
    *,
    repeat_edge: bool = True,
) -> Picture:
    """Cut squares `span_px` wide about the centres, as [N, side, side, ...], tips up.

    An angle points from the neck to the tip, and turns from +x towards +y. The first pixel's
    centre is at (0.5, 0.5). Past the border, the edge repeats or it is black.
    """
    centres = np.asarray(centres_px, float).reshape(-1, 2)
    crops = np.empty((len(centres), side_px, side_px, *picture.shape[2:]), picture.dtype)
    # Sampled finely and then averaged, since a warp alone would skip pixels.
    fine_px = side_px * max(1, round(span_px / side_px))
    step, middle = span_px / fine_px, (fine_px - 1) / 2
    for crop, centre, angle in zip(crops, centres, np.ravel(angles_rad), strict=True):
        cos, sin = np.cos(angle), np.sin(angle)
        turn = step * np.array([[-sin, -cos], [cos, -sin]])
        fine = cv2.warpAffine(
            picture,
            np.column_stack([turn, centre - 0.5 - middle * turn.sum(axis=1)]),
            (fine_px, fine_px),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE if repeat_edge else cv2.BORDER_CONSTANT,
        )
        crop[:] = cv2.resize(fine, (side_px, side_px), interpolation=cv2.INTER_AREA)
    return crops
