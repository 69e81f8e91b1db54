"""One field as the page's player reads it: packed arrays, from the start of the field."""

import base64
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import Observation
from vetcasa.core.sights import Sights
from vetcasa.core.spans import join
from vetcasa.core.tracks import POINT, Points
from vetcasa.reporting.kinds import point_kinds

MAX_FRAMES = 3000
STEPS = 65_535
"""Positions are whole steps across the view."""
MARKS = 600
"""The bar under the player has this many places for a frame that was left out."""


def playback(
    field: MeasuredField, sights: Sights, max_points: int, max_tracks: int, max_bytes: int
) -> dict[str, Any]:
    """Return as many frames of the field as the limits allow, and always the first."""
    seen = field.observation
    unfit = np.empty(0, np.int32) if seen.left_out_indices is None else seen.left_out_indices
    points, last = _opening(seen, sights, max_points, max_tracks)
    rejected = sights.rejected[sights.rejected["frame"] <= last][:max_points]
    used = seen.frame_indices[seen.frame_indices <= last]
    is_whole = len(used) == len(seen.frame_indices)
    frames = np.sort(np.r_[used, (unfit if is_whole else unfit[unfit <= last])[:MAX_FRAMES]])
    first, end = seen.frame_indices[[0, -1]]
    times_s = np.interp(frames, seen.frame_indices, seen.times_s)
    times_s += (frames - frames.clip(first, end)) / seen.fps
    corner, size = _view(seen, points)
    tracks, ranks = np.unique(points["track"], return_inverse=True)
    span = max(int(unfit.max(initial=end)) + 1, seen.frames_read)
    return {
        "size": size,
        "umPerPx": seen.um_per_px,
        "moments": seen.moments_per_frame,
        "frames": frames.tolist(),
        "times": (times_s - times_s[0]).round(4).tolist(),
        "unfit": frames[~np.isin(frames, used)].tolist(),
        "used": [len(used), len(seen.frame_indices)],
        "span": span,
        "marks": sorted(set((unfit.astype(np.int64) * MARKS // span / MARKS).round(4).tolist())),
        "reasons": {why: seen.in_input_frames(count) for why, count in seen.left_out.items()},
        "tracks": tracks.tolist(),
        "cells": _layer(points, frames, corner, size)
        | {
            "track": _packed(ranks, "<u2"),
            "kind": _packed(point_kinds(field)(points), "u1"),
        },
        "rejected": _layer(rejected, frames, (0, 0), size)
        | {"kind": _packed(rejected["kind"], "u1")},
        "pictures": _within(sights.pictures, max_bytes * 2 // 3),
        "leftOut": _within(sights.left_out, max_bytes // 3),
    }


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _opening(
    seen: Observation, sights: Sights, max_points: int, max_tracks: int
) -> tuple[Points, int]:
    """The first frames' points, and the last of those frames."""
    parts, count = [np.empty(0, POINT)], 0
    for chunk in seen.tracks.chunks():
        parts.append(chunk)
        if (count := count + len(chunk)) > max_points:
            break
    points, rejected = join(parts), sights.rejected["frame"]
    births = np.sort(points["frame"][np.unique(points["track"], return_index=True)[1]])
    ends = [*seen.frame_indices[:MAX_FRAMES][-1:], sights.last_frame]
    for frames, most in (points["frame"], max_points), (births, max_tracks), (rejected, max_points):
        ends += [*(frames[most : most + 1] - 1)]
    last = max(min(int(end) for end in ends if end is not None), int(seen.frame_indices[0]))
    return points[points["frame"] <= last][: STEPS if last == seen.frame_indices[0] else None], last


def _view(seen: Observation, points: Points) -> tuple[tuple[float, float], tuple[float, float]]:
    """The corner and the size of what is shown: the counted area, or else all of the tracks."""
    if seen.size_px or not len(points):
        return seen.origin_px, seen.size_px or (640, 480)
    margin_px = 20 / seen.um_per_px
    left, top = (float(points[axis].min()) - margin_px for axis in "xy")
    right, bottom = (float(points[axis].max()) + margin_px for axis in "xy")
    return (left, top), (right - left, bottom - top)


def _layer(
    points: NDArray[Any], frames: NDArray[Any], corner: tuple[float, ...], size: tuple[float, ...]
) -> dict[str, str]:
    """Each point's place, and where each frame's points start."""
    starts = np.r_[np.searchsorted(points["frame"], frames), len(points)]
    return {"starts": _packed(starts, "<u4")} | {
        axis: _packed((STEPS * (points[axis] - low) / side).round().clip(0, STEPS), "<u2")
        for axis, low, side in zip("xy", corner, size, strict=True)
    }


def _packed(values: ArrayLike, dtype: str) -> str:
    return encoded(np.asarray(values).astype(dtype).tobytes())


def _within(pictures: dict[int, bytes], max_bytes: int) -> dict[int, str]:
    """The first pictures, as many as fit."""
    totals = accumulate(map(len, pictures.values()))
    return {
        index: encoded(jpeg)
        for (index, jpeg), total in zip(pictures.items(), totals, strict=True)
        if total <= max_bytes
    }
