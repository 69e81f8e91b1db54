"""Finding swimmers without a network, as a check on it: what was at a place, and then was not."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.imaging import BACKGROUND, Grey, rescale
from vetcasa_native.detection.pairing import nearby_scores

HEAD_PX = 5
"""Pictures are shrunk until a head is this long. Tails and fine grains then vanish."""
SLACK = np.ones((5, 5), np.uint8)
"""What stays this near has only jiggled."""
LEAST_GREY, NOISE_MULTIPLE = 6, 6
KEPT_SHARE = 0.3
"""Of its contrast. Where more is left, the object has faded and not gone."""
REACH_HEADS = 1.5
LIKE_A_HEAD = 0.6
"""The least contrast of a missed head, as a share of that of the tracked swimmers."""

Spots = NDArray[np.float32]


def find_departures(earlier: Grey, later: Grey, head_px: float) -> Spots:
    """Return x, y and signed contrast of each head-sized spot that has left its place.

    A spot that only went with the whole picture, or with the fluid, has not left.
    """
    factor = HEAD_PX / head_px
    before, after = (_spots(rescale(image, factor)) for image in (earlier, later))
    size = before.shape[::-1]
    if min(size) < 4 * HEAD_PX:
        return np.empty((0, 3), np.float32)
    (x, y), _ = cv2.phaseCorrelate(before.copy(), after.copy())
    carried = cv2.warpAffine(after, np.array([[1, 0, -x], [0, 1, -y]]), size)
    noise = 1.5 * np.median(np.abs(before - carried)[::3, ::3])
    edge_x, edge_y = (HEAD_PX + int(min(abs(shift), 4 * HEAD_PX)) for shift in (x, y))
    found = []
    for sign in (1, -1):
        contrast = sign * before
        left = cv2.dilate(np.maximum(sign * after, sign * carried), SLACK)
        # A head's halo is a spot of the other sign, and is weaker than the head.
        is_peak = contrast >= cv2.dilate(np.abs(before), SLACK, iterations=2)
        gone = is_peak & (left < KEPT_SHARE * contrast)
        gone &= contrast > max(LEAST_GREY, NOISE_MULTIPLE * noise)
        rows, columns = np.nonzero(gone[edge_y:-edge_y, edge_x:-edge_x])
        rows, columns = rows + edge_y, columns + edge_x
        found.append(np.c_[(columns + 0.5) / factor, (rows + 0.5) / factor, before[rows, columns]])
    return np.concatenate(found, dtype=np.float32)


def _spots(image: Grey) -> NDArray[np.float32]:
    levels = image.astype(np.float32) - BACKGROUND
    return np.asarray(cv2.GaussianBlur(levels, (5, 5), 1) - cv2.blur(levels, (11, 11)))


def count_unexplained(
    departures: Sequence[Spots], tracked_px: Sequence[Spots], head_px: float
) -> tuple[float, float]:
    """Return how many of a usual frame's departures were near a tracked cell, and how many not.

    The tracked swimmers show what a head looks like on this bench. A departure that is much
    fainter, or of the other sign, is a pinhead or a midpiece, and is left out.
    """
    if not departures:
        return 0, 0
    reach_px = REACH_HEADS * head_px
    near = np.concatenate(
        [
            nearby_scores(spots, np.insert(cells, 2, 1, axis=1), reach_px) > 0
            for spots, cells in zip(departures, tracked_px, strict=True)
        ]
    )
    contrasts = np.concatenate(departures)[:, 2]
    if not len(contrasts):
        return 0, 0
    examples = contrasts[near] if near.sum() >= 3 * len(departures) else contrasts
    usual = examples[np.argsort(np.abs(examples))[len(examples) // 2]]
    plain = contrasts / usual > LIKE_A_HEAD
    # The median, since everything departs at a cut.
    frames = np.arange(len(departures)).repeat([len(spots) for spots in departures])
    counts = [np.bincount(frames, plain & kind, len(departures)) for kind in (near, ~near)]
    return float(np.median(counts[0])), float(np.median(counts[1]))
