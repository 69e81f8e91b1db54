"""Which cells in a running picture are progressive and have a normal head."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import MIN_KINEMATIC_S
from vetcasa.core.records import Frame, Observation
from vetcasa.core.tracks import POINT, Points, Tracks
from vetcasa.morphology.live import HeadVoter
from vetcasa.motility import measure_motility
from vetcasa.pipeline.observing import Observer
from vetcasa.profiles import Species

HISTORY_S = 1.0
GRADE_INTERVAL_S = 0.25


def good_cells(
    observer: Observer, frames: Iterable[Frame], species: Species, *, um_per_px: float, fps: float
) -> Iterator[tuple[Frame, NDArray[np.float32]]]:
    """Yield each frame with the centres of those cells, each graded by its last second."""
    voter = HeadVoter(species, um_per_px)
    recent: deque[tuple[int, float, Points]] = deque()
    chosen, due_s = list[int](), -np.inf
    for frame, heads, ids in observer.follow(frames, fps=fps):
        voter.observe(frame, heads.xywh[:, :2], ids)
        points = np.zeros(len(ids), POINT)
        points[["time_s", "frame", "measured"]] = frame.time_s, frame.index, True
        points["track"], points["score"] = ids + 1, heads.scores
        points["x"], points["y"], points["w"], points["h"] = heads.xywh.T
        recent.append((frame.index, frame.time_s, points[ids >= 0]))
        while recent[0][1] <= frame.time_s - HISTORY_S:
            recent.popleft()
        if frame.time_s >= due_s and frame.time_s - recent[0][1] >= MIN_KINEMATIC_S:
            indices, times_s, parts = zip(*recent, strict=True)
            tracks, count = Tracks(np.concatenate(parts)), indices[-1] - indices[0] + 1
            seen = Observation(
                "camera",
                tracks,
                np.array(indices, np.int32),
                np.array(times_s),
                count,
                fps,
                um_per_px,
            )
            windows = measure_motility(seen, species).windows
            progressive = windows["track"][windows["progressive"]] - 1
            chosen = list(filter(voter.is_flawless, progressive.tolist()))
            due_s = frame.time_s + GRADE_INTERVAL_S
        yield frame, heads.xywh[np.isin(ids, chosen), :2]
