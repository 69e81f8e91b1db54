"""Looking again at the fields of the open sample, or of a finished one."""

import io
import zipfile
from collections.abc import Iterator

import cv2
import numpy as np

from vetcasa.core.errors import InputError
from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import Frame
from vetcasa.core.spans import SpanReader
from vetcasa.core.tracks import Points
from vetcasa.pipeline.regrading import regrade_field
from vetcasa.pipeline.sources import replay
from vetcasa.profiles import Species
from vetcasa.release.assessment import assess
from vetcasa.release.record import Record
from vetcasa.reporting.exporting import record_picture
from vetcasa.results.entered import Mark
from vetcasa.results.fields.marks import without_false_tracks
from vetcasa.results.sample import FieldEntry, Sample
from vetcasa.station.sample.analysing import Analyser
from vetcasa.station.sample.bench import Bench
from vetcasa.store import Store


class Review:
    """Fields for a second look. Raises `InputError` once the disk budget has taken the footage."""

    def __init__(self, bench: Bench, store: Store, analyser: Analyser) -> None:
        self.record, self._store, self._analyser = bench.record, store, analyser

    def field(self, sample: int, number: int, revision: int | None = None) -> MeasuredField:
        """Return a field with its tracks and first frame, and without the operator's marks."""
        return self._store.field(self.record(sample, revision), number)

    def clip(self, sample: int, number: int) -> Iterator[Frame]:
        return replay(self._analyser.kept_clip(sample, self.record(sample).field(number)))

    def picture(self, sample: int, revision: int | None = None) -> bytes | None:
        return record_picture(self._store, self.record(sample, revision))

    def regraded(self, sample: int, species: Species, revision: int | None = None) -> Record:
        """Return what a stored sample would come to with other cut-offs. Nothing is stored.

        It needs no footage, and the operator's corrections still apply.
        """
        record, source = self._store.get(sample, revision), f"sample {sample}"
        if record.species is None or not record.fields:
            raise InputError(source, "has no fields", "choose another")
        draft = self._store.analyses.attach(Sample(**record.facts(), species=species))
        fields = draft.measured.items()
        measured = {n: regrade_field(field, record.species, species, source) for n, field in fields}
        return assess(draft.changed(measured=measured))

    def export_labels(self, sample: int) -> bytes:
        """Return the corrected frames as a ZIP with YOLO labels, for `vetcasa train`."""
        record = self.record(sample)
        marked = [entry for entry in record.counted_fields if entry.marks]
        if not marked:
            raise InputError(f"sample {sample}", "has no corrections", "mark cells in the review")
        # A swimmer's place is known on its own frame alone, and on any other it is background.
        entries = [entry for entry in marked if len(_swimmers_frames(entry)) <= 1]
        if not entries:
            cause = "has missed swimmers marked on different frames, so no frame is fully labelled"
            raise InputError(f"sample {sample}", cause, "pause, and mark them all on one frame")
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr("classes.txt", "sperm\n")
            for entry in entries:
                for index, picture, labels in self._labelled(sample, entry):
                    # Names that differ only by the last number are kept together in training.
                    name = f"sample-{sample}-frame-{entry.number}{index:07d}"
                    archive.writestr(f"images/{name}.png", picture)
                    archive.writestr(f"labels/{name}.txt", labels)
        return content.getvalue()

    def _labelled(self, sample: int, entry: FieldEntry) -> Iterator[tuple[int, bytes, str]]:
        """The frames on which a mark was made, where no missed swimmer would go unlabelled."""
        field = self.field(sample, entry.number)
        seen = without_false_tracks(field, entry.marks).observation
        missed = [mark for mark in entry.marks if mark.kind == "missed"]
        reader, points = SpanReader(seen.tracks), field.observation.tracks.points
        wanted = _swimmers_frames(entry) or {_frame_of(mark, points) for mark in entry.marks}
        for frame in self.clip(sample, entry.number):
            if frame.index in wanted and (shown := seen.measured_as(frame.index)) is not None:
                here = [m for m in missed if m.grade == "static" or m.frame == frame.index]
                labels = _yolo(reader.read(shown, shown), here, frame)
                yield frame.index, cv2.imencode(".png", frame.pixels)[1].tobytes(), labels


def _swimmers_frames(entry: FieldEntry) -> set[int]:
    return {mark.frame for mark in entry.marks if mark.kind == "missed" and mark.grade != "static"}


def _frame_of(mark: Mark, points: Points) -> int:
    """The frame that was marked. For a false cell, the nearest one that its track is in."""
    frames = points["frame"][points["track"] == (mark.track or -1)].tolist()
    return min(frames, key=lambda frame: abs(frame - mark.frame), default=mark.frame)


def _yolo(points: Points, missed: list[Mark], frame: Frame) -> str:
    boxes = np.column_stack([points[name] for name in "xywh"])
    size_px = np.median(boxes[:, 2:], axis=0) if len(boxes) else (10, 10)
    boxes = np.vstack([boxes, *([mark.x, mark.y, *size_px] for mark in missed)])
    boxes = (boxes / np.tile(frame.pixels.shape[::-1], 2)).clip(0, 1)
    return "".join("0 {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*box) for box in boxes)
