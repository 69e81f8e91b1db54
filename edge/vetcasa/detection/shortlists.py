"""Reading a follower's shortlist of votes, as `points` reads its whole maps."""

import math

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Detections
from vetcasa.detection.points import (
    HEAD_RADIUS_PX,
    PINHEAD_RADIUS_PX,
    SCORES,
    STRIDE_PX,
    VOTE_FLOOR,
    as_detections,
)
from vetcasa.inference.shortlist import LOGIT, Shortlist
from vetcasa_native.detection.peaks import find_listed_peaks

FLOOR_LOGIT = math.log(VOTE_FLOOR / (1 - VOTE_FLOOR))


def decode_shortlist(shortlist: Shortlist, thresholds: dict[str, float]) -> Detections | None:
    """Return the candidate sperm and the pinheads, or None if the list may lack a vote.

    It lacks none if the weakest of each group is too weak to count.
    """
    log_sizes, votes = shortlist
    if not (votes[LOGIT, :, -1] < FLOOR_LOGIT).all():
        return None

    def peaks(first: int, parts: int, radius_px: float, least: float) -> NDArray[np.float32]:
        shape = (parts, *log_sizes.shape[1:])
        return find_listed_peaks(votes, first, shape, STRIDE_PX, VOTE_FLOOR, radius_px, least)

    heads = peaks(0, SCORES.stop, HEAD_RADIUS_PX, thresholds["candidate"])
    pinheads = peaks(SCORES.stop, 1, PINHEAD_RADIUS_PX, thresholds["pinhead"])
    return as_detections(heads, pinheads, log_sizes)
