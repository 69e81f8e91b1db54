"""HOTA, CLEAR and identity scores, from TrackEval."""

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.tracks import Points
from vetcasa.formats.mot import read_tracks
from vetcasa_export.evaluate.similarity import Scores, Similarity, overlap

MAX_TRACKS = 12_000
"""Labelled and found together: TrackEval holds three square tables of that side, 3.5 GB."""


def score_track_files(found: Path, labels: Path, similarity: Similarity = overlap) -> Scores:
    found_points, label_points = (read_tracks(path, fps=1).points for path in (found, labels))
    if not len(label_points):
        raise InputError(labels, "holds no tracks", "give the labelled tracks second")
    return score_tracks(found_points, label_points, similarity)


def score_tracks(found: Points, labels: Points, similarity: Similarity = overlap) -> Scores:
    """Both are in frame order. Frames without labels are left out."""
    metrics = _import_metrics()
    frames = np.unique(labels["frame"])
    data: dict[str, Any] = {"num_timesteps": len(frames)}
    boxes = []
    for side, points in (("gt", labels), ("tracker", found[np.isin(found["frame"], frames)])):
        names, ids = np.unique(points["track"], return_inverse=True)
        cuts = np.searchsorted(points["frame"], frames[1:])
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(names), len(points)
        data[f"{side}_ids"] = np.split(ids, cuts)
        boxes.append(np.split(np.column_stack([points[k] for k in "xywh"]).astype(float), cuts))
    if (count := data["num_gt_ids"] + data["num_tracker_ids"]) > MAX_TRACKS:
        cause = f"{count:,} tracks are over the limit of {MAX_TRACKS:,}"
        raise InputError("evaluate", cause, "score shorter clips")
    data["similarity_scores"] = _Similarities(similarity, *boxes)

    quiet = {"PRINT_CONFIG": False}
    clear = metrics.CLEAR(dict(quiet)).eval_sequence(data)
    return {
        "hota": float(metrics.HOTA().eval_sequence(data)["HOTA"].mean()),
        "mota": float(clear["MOTA"]),
        "motp": float(clear["MOTP"]) if clear["CLR_TP"] else None,
        "idf1": float(metrics.Identity(dict(quiet)).eval_sequence(data)["IDF1"]),
        "id_switches": int(clear["IDSW"]),
        "mostly_tracked": int(clear["MT"]),
        "mostly_lost": int(clear["ML"]),
        "labelled_tracks": data["num_gt_ids"],
        "found_tracks": data["num_tracker_ids"],
    }


class _Similarities:
    """Each frame's table, kept as its few non-zero entries: dense fields would fill the memory."""

    def __init__(self, similarity: Similarity, labels: list[Any], found: list[Any]) -> None:
        self._frames = []
        for table in map(similarity, labels, found):
            where = np.flatnonzero(table)
            self._frames.append((table.shape, where, table.ravel()[where]))

    def __getitem__(self, frame: int) -> NDArray[np.float64]:
        shape, where, values = self._frames[frame]
        table = np.zeros(shape)
        table.ravel()[where] = values
        return table


def _import_metrics() -> Any:
    try:
        # On import it prints which of its data sets lack their optional packages.
        with contextlib.redirect_stdout(io.StringIO()):
            from trackeval import metrics
    except ModuleNotFoundError as error:
        # The export extra cannot name it: it asks for opencv-python, whose files overwrite those
        # of the headless wheel and then fail to load on a machine with no desktop libraries.
        remedy = "run: pip install --no-deps trackeval==1.3.0"
        raise InputError("evaluate tracks", "needs TrackEval", remedy) from error
    return metrics
