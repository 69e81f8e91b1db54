"""Reading the point detector's maps.

The network spreads each head's probability over the places around its centre, and each place
votes for where that centre is. Summing the votes that agree gives a score and a position that
do not depend on where the head lies on the grid, and heads side by side stay separate.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass, Detections
from vetcasa.inference.shortlist import STRIDE_PX as STRIDE_PX
from vetcasa_native.detection.peaks import boxes_at, find_peaks

SCORES, OFFSETS, SIZES, PINHEADS, CLUMPED, COVERED = (
    slice(0, 4),  # logits, for the four quarters of a place, row by row
    slice(4, 12),  # x for each quarter, then y, in quarters
    slice(12, 14),  # logarithms of width and height, in strides
    slice(14, 15),  # logit
    slice(15, 16),  # logarithm of the number of clustered cells at the place
    slice(16, 17),  # logit that something hides the place; not every network has this map
)
VOTE_FLOOR = 0.015
HEAD_RADIUS_PX = 3.5
PINHEAD_RADIUS_PX = 12
CLUMP_FLOOR = float(np.log(0.12))

Maps = NDArray[np.float32]
Mask = NDArray[np.bool_]


def find_heads(maps: Maps, threshold: float) -> NDArray[np.float32]:
    """Return rows of x, y and score."""
    return find_peaks(maps[SCORES], maps[OFFSETS], STRIDE_PX, VOTE_FLOOR, HEAD_RADIUS_PX, threshold)


def decode_points(maps: Maps, thresholds: dict[str, float]) -> Detections:
    """Return the candidate sperm, the pinheads and any clusters, in the network's pixels.

    A cluster replaces the heads inside it. Without `cluster_cells` none is looked for.
    """
    maps = np.ascontiguousarray(maps)
    heads = find_heads(maps, thresholds["candidate"])
    pinheads = find_peaks(
        maps[PINHEADS], maps[:0], STRIDE_PX, VOTE_FLOOR, PINHEAD_RADIUS_PX, thresholds["pinhead"]
    )
    found = as_detections(heads, pinheads, maps[SIZES])
    if "cluster_cells" not in thresholds:
        return found
    clusters, clumped = find_clusters(maps, thresholds["cluster_cells"])
    if not len(clusters):
        return found
    columns, rows = (found.xywh[:, :2].T / STRIDE_PX).astype(np.intp)
    return join_detections(found[~clumped[rows, columns]], clusters)


def as_detections(
    heads: NDArray[np.float32], pinheads: NDArray[np.float32], log_sizes: Maps
) -> Detections:
    """Return rows of x, y and score as detections, each with the size at its place."""
    points = np.concatenate([heads, pinheads])
    classes = np.zeros(len(points), np.uint8)
    classes[len(heads) :] = CellClass.PINHEAD.value
    xywh = boxes_at(points, log_sizes, STRIDE_PX)
    return Detections(xywh, points[:, 2].copy(), classes, np.ones(len(points), np.float32))


def find_clusters(maps: Maps, least_cells: float) -> tuple[Detections, Mask]:
    """Return the patches that hold that many clustered cells, and the places that they fill."""
    density = maps[CLUMPED][0]
    mask = density >= CLUMP_FLOOR
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    patches = np.asarray(labels, np.intp)
    cells = np.bincount(patches[mask], np.exp(density[mask].clip(max=4)), len(stats))
    is_cluster = cells >= least_cells
    boxes = STRIDE_PX * stats[is_cluster, :4].astype(np.float32)
    boxes[:, :2] += boxes[:, 2:] / 2
    kinds = np.full(len(boxes), CellClass.CLUSTER, np.uint8)
    scores = np.ones(len(boxes), np.float32)
    return Detections(boxes, scores, kinds, cells[is_cluster].astype(np.float32)), is_cluster[
        patches
    ]


def join_detections(first: Detections, second: Detections) -> Detections:
    """Return the rows of both. They must be a point detector's, which has no classes of its own."""
    columns = ("xywh", "scores", "classes", "cells")
    return Detections(*(np.concatenate([getattr(first, c), getattr(second, c)]) for c in columns))
