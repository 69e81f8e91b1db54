"""Runs one tracker, ours or a peer's, on saved detections. `trackers.py` calls it.

    python tracker_runner.py NAME DETECTIONS.npz [TRACKS.txt]

It prints the mean time of an update in ms. Each tracker gets its input ready-made in its own
form, so only its `update` is timed. Peers need no vetcasa in their environment.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# Otherwise the script beside this one would be imported in place of Roboflow's `trackers`.
sys.path = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]

WARM_UP_FRAMES = 5
PATIENCE_S = 1.5


@dataclass
class Entrant:
    convert: Callable[[Any, Any], tuple[Any, ...]]
    """Boxes and scores to the arguments of `update`."""
    update: Callable[..., Any]
    read: Callable[[Any], Any] | None = None
    """What `update` returned, as rows of id, left, top, right, bottom."""
    write: Callable[[Path], None] | None = None


def vetcasa(name: str, fps: float, um_per_px: float) -> Entrant:
    from vetcasa.formats.mot import write_tracks
    from vetcasa.tracking import create_tracker

    tracker = create_tracker(name.removesuffix(", live"), fps=fps, um_per_px=um_per_px)
    if name.endswith(", live"):  # the ids that `update` returns, without hindsight
        return Entrant(
            lambda *both: both,
            lambda xyxy, scores: np.c_[tracker.update(xyxy, scores), xyxy],
            lambda found: found[found[:, 0] > 0],
        )
    return Entrant(
        lambda *both: both, tracker.update, write=lambda out: write_tracks(out, tracker.finish())
    )


def roboflow(name: str, fps: float, um_per_px: float) -> Entrant:
    import supervision
    import trackers

    kinds = {"sort": "SORT", "botsort": "BoTSORT", "ocsort": "OCSORT", "bytetrack": "ByteTrack"}
    options = {"enable_cmc": False} if name == "botsort" else {}
    return Entrant(
        lambda xyxy, scores: (supervision.Detections(xyxy, confidence=scores),),
        getattr(trackers, f"{kinds[name]}Tracker")(frame_rate=fps, **options).update,
        lambda found: np.c_[found.tracker_id, found.xyxy][found.tracker_id >= 0],
    )


def ultralytics(name: str, fps: float, um_per_px: float) -> Entrant:
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers import BOTSORT, BYTETracker
    from ultralytics.utils import YAML, IterableSimpleNamespace
    from ultralytics.utils.checks import check_yaml

    settings = IterableSimpleNamespace(
        **YAML.load(check_yaml(f"{name}.yaml")) | {"gmc_method": None}
    )
    return Entrant(
        lambda xyxy, scores: (Boxes(np.c_[xyxy, scores, 0 * scores], (480, 640)),),
        (BOTSORT if name == "botsort" else BYTETracker)(settings).update,
        lambda found: found.reshape(-1, 8)[:, [4, 0, 1, 2, 3]],
    )


def trackforge(name: str, fps: float, um_per_px: float) -> Entrant:
    import trackforge

    def convert(xyxy: Any, scores: Any) -> tuple[Any, ...]:
        boxes = np.c_[xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]].tolist()
        return ([(box, score, 0) for box, score in zip(boxes, scores.tolist(), strict=True)],)

    return Entrant(
        convert,
        getattr(trackforge, name.upper())().update,
        lambda found: [(track, x, y, x + w, y + h) for track, (x, y, w, h), *_ in found],
    )


def visiontrack(name: str, fps: float, um_per_px: float) -> Entrant:
    from visiontrack_cpp import ByteTracker, TrackerConfig

    return Entrant(
        lambda xyxy, scores: (xyxy.astype(float), scores.astype(float)),
        ByteTracker(TrackerConfig(use_lapjv=True, use_mahalanobis_gating=False)).update,
        lambda found: np.c_[found[0], found[1]],
    )


LIBRARIES = {
    make.__name__: make for make in (vetcasa, roboflow, ultralytics, trackforge, visiontrack)
}


def main(name: str, detections: str, out: str | None = None) -> None:
    library, kind = name.split("/")
    with np.load(detections) as saved:
        entrant = LIBRARIES[library](kind, float(saved["fps"]), float(saved["um_per_px"]))
        frames = zip(
            *(np.split(saved[key], saved["cuts"]) for key in ("xyxy", "scores")), strict=True
        )
    times_s: list[float] = []
    rows: list[tuple[float, ...]] = []
    spent_s = 0.0
    for number, (xyxy, scores) in enumerate(frames, 1):
        arguments = entrant.convert(xyxy, scores)
        start_s = time.perf_counter()
        found = entrant.update(*arguments)
        times_s.append(time.perf_counter() - start_s)
        spent_s += times_s[-1]
        if out and entrant.read:
            rows += [(number, i, x, y, r - x, b - y, 1) for i, x, y, r, b in entrant.read(found)]
        elif not out and entrant.read and spent_s > PATIENCE_S and number >= 2 * WARM_UP_FRAMES:
            break  # a peer puts no work off until later, so its first frames tell its speed
    if out and entrant.write:
        entrant.write(Path(out))
    elif out:
        np.savetxt(out, rows, "%.10g", ",")
    print(1000 * np.mean(times_s[WARM_UP_FRAMES:]))


if __name__ == "__main__":
    main(*sys.argv[1:])
