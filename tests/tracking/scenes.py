"""Small scenes with known answers, and what a flawed detector would make of them."""

import numpy as np
from scipy.spatial import cKDTree

from vetcasa.tracking import create_tracker

MOTION_ONLY = ("casa", "sort", "botsort", "ocsort")


def boxes(centres, side=10.0):
    centres = np.reshape(centres, (-1, 2))
    return np.hstack([centres - side / 2, centres + side / 2]).astype(np.float32)


def feed(tracker, centres, score=0.9, side=10.0, **options):
    xyxy = boxes(centres, side)
    return tracker.update(xyxy, np.full(len(xyxy), score, np.float32), **options)


def follow(frames, name="casa", fps=50, um_per_px=1, **options):
    """The finished tracks of a list of each frame's centres."""
    tracker = create_tracker(name, fps=fps, um_per_px=um_per_px)
    for centres in frames:
        feed(tracker, centres, **options)
    return tracker.finish()


def lattice(count, pitch=40):
    side = int(np.ceil(count**0.5))
    return 50.0 + pitch * np.array(np.divmod(np.arange(count), side)).T


def detect(truth, rng, um_per_px, head_um):
    """Boxes and scores for one frame's true points: noisy, merged, missed and false."""
    xywh = np.column_stack([truth[name] for name in "xywh"]).astype(float)
    xywh[:, :2] += rng.normal(0, 0.3 / um_per_px, (len(xywh), 2))
    xywh[:, 2:] *= rng.normal(1, 0.1, (len(xywh), 2))
    seen = rng.random(len(xywh)) > 0.04
    for kept, hidden in cKDTree(xywh[:, :2]).query_pairs(0.5 * head_um / um_per_px):
        xywh[kept, :2] += 0.3 * (xywh[hidden, :2] - xywh[kept, :2])
        seen[hidden] = False
    false = xywh[rng.random(len(xywh)) < 0.03]
    false[:, :2] = rng.uniform(0, (640, 480), (len(false), 2))
    xywh = np.vstack([xywh[seen], false])
    scores = np.r_[rng.beta(7, 2, seen.sum()), rng.uniform(0.2, 0.6, len(false))]
    return np.hstack([xywh[:, :2] - xywh[:, 2:] / 2, xywh[:, :2] + xywh[:, 2:] / 2]), scores
