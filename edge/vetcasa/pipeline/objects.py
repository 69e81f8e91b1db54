"""Everything that was found in a clip, with the class that it was given in the end."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vetcasa.capture import Window
from vetcasa.core.forms import FIELD_FORMS, UNCLEAR
from vetcasa.core.records import CellClass, Detections, TrackForms, forms_of
from vetcasa.core.spans import SpanReader, join
from vetcasa.core.tracks import FrameTable, Tracks

OBJECT = np.dtype(
    [
        ("frame", np.int32),
        ("xywh", np.float32, (4,)),
        ("score", np.float32),
        ("cell_class", np.uint8),
        ("model_class", np.int32),  # -1 where the model has no classes of its own
        ("form", np.uint8),
    ]
)


class ObjectLog:
    """Filled by `Observer.clip`. It lives in temporary files, as tracks do."""

    def __init__(self) -> None:
        self._untracked, self._tracked = FrameTable(OBJECT), FrameTable(OBJECT)
        self._offset_px = np.zeros(4, np.float32)
        self._distinct = set[int]()
        self._indices = range(0)
        self._votes: defaultdict[int, Counter[int]] = defaultdict(Counter)

    def add_frame(self, index: int, found: Detections, live_ids: NDArray[np.integer]) -> None:
        """Add a frame's objects. `live_ids` has the tracker's id for each object of class sperm."""
        others = found[found.classes != CellClass.SPERM]
        rows = np.empty(len(others), OBJECT)
        rows["frame"], rows["xywh"], rows["score"] = index, others.xywh, others.scores
        rows["cell_class"] = others.classes
        rows["form"] = FIELD_FORMS.index(UNCLEAR)
        rows["model_class"] = -1 if others.model_classes is None else others.model_classes
        self._untracked.append(rows)
        if (own := found.sperm.model_classes) is not None:
            for live_id, kind in zip(live_ids.tolist(), own.tolist(), strict=True):
                if live_id >= 0:
                    self._votes[live_id][kind] += 1

    def _model_classes(self, tracks: Tracks) -> NDArray[np.int32]:
        """By track number, the class that the model gave the track most often."""
        pairs = {pair for chunk in tracks.chunks() for pair in chunk[["track", "live_id"]].tolist()}
        votes: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for track, live_id in sorted(pairs):
            votes[track].update(self._votes.get(live_id))
        classes = np.full(1 + max(votes, default=0), -1, np.int32)
        for track, tally in votes.items():
            classes[track] = max(tally, key=tally.__getitem__, default=-1)
        return classes

    def add_tracks(
        self,
        tracks: Tracks,
        sperm: Tracks,
        window: Window,
        distinct: NDArray[np.int32],
        frames_read: int,
        forms: TrackForms | None = None,
    ) -> None:
        """Take in the finished tracks, of which those in `sperm` were counted."""
        kept = list({track for chunk in sperm.chunks() for track in np.unique(chunk["track"])})
        own = self._model_classes(tracks) if self._votes else None
        for points in tracks.chunks():
            rows, is_sperm = np.empty(len(points), OBJECT), np.isin(points["track"], kept)
            rows["frame"], rows["score"] = points["frame"], points["score"]
            rows["xywh"] = np.column_stack([points[name] for name in "xywh"])
            rows["cell_class"] = np.where(is_sperm, CellClass.SPERM, CellClass.DEBRIS)
            rows["model_class"] = -1 if own is None else own[points["track"]]
            rows["form"] = forms_of(forms, points["track"])
            self._tracked.append(rows)
        self._offset_px[:2] = window.left, window.top
        self._distinct = set(distinct.tolist())
        self._indices = range(distinct[0], distinct[0] + frames_read)

    def __iter__(self) -> Iterator[tuple[int, Detections]]:
        """Each frame's index and objects. A repeated frame has those of its original."""
        readers = SpanReader(self._tracked), SpanReader(self._untracked)
        for index in self._indices:
            if index in self._distinct:
                rows = join([reader.read(index, index) for reader in readers])
                xywh, cells = rows["xywh"] + self._offset_px, np.ones(len(rows), np.float32)
                found = Detections(
                    xywh,
                    rows["score"],
                    rows["cell_class"],
                    cells,
                    rows["model_class"],
                    rows["form"],
                )
            yield index, found
