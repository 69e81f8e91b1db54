"""The part of a picture in which no cell could be seen."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.detection.points import COVERED, STRIDE_PX, Maps, Mask

FAINT_LOGIT = -2.7
"""A patch goes on through places this faint, as a thin rim is along much of its length."""
LEAST_PLACES = 4
"""A patch that covers fewer, by the sum of its chances, is a speck, and cells show around it."""
ENOUGH_HEADS = 10


def find_covered(maps: Maps, shape: tuple[int, ...], heads_px: NDArray[np.float32]) -> Mask:
    """Return the places under a caption, a lump or a bubble, in a picture of `shape`.

    The network sees only a bubble's rim. Its inside is a part that the rim, with the picture's
    edge, walls off from the rest, and that holds none of the sure heads at `heads_px`.
    """
    rows, columns = (-(-side // STRIDE_PX) for side in shape)
    logits = maps[COVERED, :rows, :columns].max(axis=0, initial=-20)
    if not (likely := logits > 0).any():
        return likely
    count, patches = _label(logits > FAINT_LOGIT, connectivity=8)
    is_kept = np.bincount(patches.ravel(), 1 / (1 + np.exp(-logits.ravel()))) >= LEAST_PLACES
    is_kept &= np.bincount(patches[likely], minlength=count) > 0
    covered = is_kept[patches] & likely
    # The network is least sure where a rim meets the edge, so a small gap does not open a wall.
    walls = cv2.dilate(is_kept[patches].astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    count, parts = _label(~walls, connectivity=4)
    sizes = np.bincount(parts[~walls], minlength=count)
    x, y = (heads_px.T // STRIDE_PX).astype(np.intp)
    is_empty = np.bincount(parts[y.clip(max=rows - 1), x.clip(max=columns - 1)], None, count) == 0
    is_empty[0] = False
    # The largest part is the chamber, unless the cells plainly lie elsewhere.
    is_empty[sizes.argmax()] &= len(heads_px) >= ENOUGH_HEADS
    inside = cv2.dilate(is_empty[parts].astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    return covered | inside


def _label(mask: Mask, connectivity: int) -> tuple[int, NDArray[np.intp]]:
    count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=connectivity)
    return count, np.asarray(labels, np.intp)
