"""Reading the point detector's maps.

The network spreads each head's probability over the places around its centre, and each place
votes for where that centre is. Summing the votes that agree gives a score and a position that
do not depend on where the head lies on the grid, and heads side by side stay separate.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass, Detections
from vetcasa_native.detection.peaks import boxes_at, find_peaks

STRIDE_PX = 8
SCORES, OFFSETS, SIZES, PINHEADS, CLUMPED = (
    slice(0, 4),  # logits, for the four quarters of a place, row by row
    slice(4, 12),  # x for each quarter, then y, in quarters
    slice(12, 14),  # logarithms of width and height, in strides
    slice(14, 15),  # logit
    slice(15, 16),  # logarithm of the number of clustered cells at the place
)
VOTE_FLOOR = 0.015
HEAD_RADIUS_PX = 3.5
PINHEAD_RADIUS_PX = 12
CLUMP_FLOOR = float(np.log(0.12))

Maps = NDArray[np.float32]


def find_heads(maps: Maps, threshold: float) -> NDArray[np.float32]:
    """Rows of x, y and score."""
    return find_peaks(maps[SCORES], maps[OFFSETS], STRIDE_PX, VOTE_FLOOR, HEAD_RADIUS_PX, threshold)


def decode_points(maps: Maps, thresholds: dict[str, float]) -> Detections:
    """Candidate sperm, pinheads and clusters, in the network's pixels."""
    maps = np.ascontiguousarray(maps)
    heads = find_heads(maps, thresholds["candidate"])
    pinheads = find_peaks(
        maps[PINHEADS], maps[:0], STRIDE_PX, VOTE_FLOOR, PINHEAD_RADIUS_PX, thresholds["pinhead"]
    )
    points = np.concatenate([heads, pinheads])
    classes = np.zeros(len(points), np.uint8)
    classes[len(heads) :] = CellClass.PINHEAD.value
    xywh = boxes_at(points, maps[SIZES], STRIDE_PX)
    found = Detections(xywh, points[:, 2].copy(), classes, np.ones(len(points), np.float32))
    clumped, least_cells = maps[CLUMPED][0], thresholds["cluster_cells"]
    in_clumps = clumped[clumped >= CLUMP_FLOOR]
    if not len(in_clumps) or np.exp(np.minimum(in_clumps, 4)).sum() < least_cells:
        return found
    return _with_clusters(found, clumped, least_cells)


def _with_clusters(found: Detections, clumped: Maps, least_cells: float) -> Detections:
    """Each patch that holds enough clustered cells replaces the heads found inside it."""
    mask = (clumped >= CLUMP_FLOOR).astype(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    patches = np.asarray(labels, np.intp)
    cells = np.bincount(patches.ravel(), (np.exp(clumped.clip(max=4)) * mask).ravel())
    is_cluster = cells >= least_cells
    columns, rows = (found.xywh[:, :2].T / STRIDE_PX).astype(np.intp)
    free = found[~is_cluster[patches[rows, columns]]]
    boxes = STRIDE_PX * stats[is_cluster, :4].astype(np.float32)
    boxes[:, :2] += boxes[:, 2:] / 2
    return Detections(
        np.concatenate([free.xywh, boxes]),
        np.concatenate([free.scores, np.ones(len(boxes), np.float32)]),
        np.concatenate([free.classes, np.full(len(boxes), CellClass.CLUSTER, np.uint8)]),
        np.concatenate([free.cells, cells[is_cluster].astype(np.float32)]),
    )
