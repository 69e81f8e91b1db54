"""Confirming the droplets and tail defects that were proposed from a sample's fields."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from vetcasa.core.errors import InputError, StateError
from vetcasa.core.forms import FIELD_FORMS, UNCLEAR
from vetcasa.core.records import Pixels
from vetcasa.core.tracks import Points
from vetcasa.imaging import BACKGROUND, Grey, normalise
from vetcasa.morphology.classifier import TrainingSet
from vetcasa.morphology.forms.model import UNSTAINED, FormModels
from vetcasa.release.record import Record
from vetcasa.results.forms.confirming import Question, next_questions
from vetcasa.results.forms.finding import judged_fields
from vetcasa.results.sample import Sample
from vetcasa.station.assays.training_sets import SAMPLES_PER_SET, TaughtCrop
from vetcasa.station.sample.bench import Bench
from vetcasa.station.sample.review import Review
from vetcasa.store import Store

LOOP_FRAMES, LOOP_PX, LOOP_UM = 16, 160, 56
LOOP_S = 0.5
JOURNAL = "tails"

Cell = tuple[int, int]
"""A field's number, and a track's."""


class Tails:
    """Asks about a random few of the open sample's cells, and keeps the answers with it."""

    def __init__(self, bench: Bench, store: Store, review: Review, models: FormModels) -> None:
        self._bench, self._store, self._review, self._models = bench, store, review, models

    def questions(self, sample: int) -> list[Question]:
        """Return the next page of cells to look at; none while the shares are withheld."""
        now = self._bench.holding(sample)
        result = now.record.result
        if not (result and result.forms) or result.forms.reason:
            return []
        fields = judged_fields(now.draft, [field.field for field in result.fields])
        return next_questions(fields, seed=sample)

    def answer(self, sample: int, answers: Sequence[tuple[int, int, str]]) -> None:
        """Take the form that was seen in each field's track. An earlier answer may be changed.

        Only cells that were asked about are taken, since chosen ones would not be a random sample.
        """

        def answered(draft: Sample) -> Sample:
            asked = {(question.field, question.track) for question in self.questions(sample)}
            for field, track, form in answers:
                if form not in FIELD_FORMS:
                    raise InputError(form, "is not a form", f"use {', '.join(FIELD_FORMS)}")
                before = draft.field(field).form_answers
                if (field, track) not in asked and track not in before:
                    cause = "is not among the cells that are asked about now"
                    raise StateError(f"track {track} of field {field}", cause, "look again")
                draft = draft.with_field_changed(field, form_answers=before | {track: form})
            content = {"answers": list(answers)}
            self._store.journal.add(JOURNAL, str(sample), content, draft.details.operator)
            return draft

        self._bench.edit(sample, answered)

    def loops(self, sample: int, cells: Sequence[Cell]) -> Grey:
        """Return a sheet with a row of `LOOP_FRAMES` squares for each cell, centred on its head."""
        record = self._bench.record(sample)
        sheet = np.empty((len(cells), LOOP_PX, LOOP_FRAMES, LOOP_PX), np.uint8)
        for cell, place, pixels, points, row in self._glimpses(record, cells, LOOP_FRAMES):
            step = LOOP_UM / LOOP_PX / record.field(cells[cell][0]).um_per_px
            corner = np.array(points[row][["x", "y"]].item()) - 0.5 - step * (LOOP_PX - 1) / 2
            sheet[cell, :, place] = cv2.warpAffine(
                pixels,
                np.column_stack([step * np.eye(2), corner]),
                (LOOP_PX, LOOP_PX),
                flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
                borderValue=(BACKGROUND,),
            )
        return sheet.reshape(len(cells) * LOOP_PX, -1)

    def taught_crops(self) -> Iterator[TaughtCrop]:
        """Give a view of each confirmed cell whose footage is kept, from the newest samples."""
        query = "SELECT DISTINCT CAST(name AS INTEGER) AS sample FROM journal WHERE kind = ?"
        query += " ORDER BY sample DESC LIMIT ?"
        for (sample,) in self._store.database.rows(query, JOURNAL, SAMPLES_PER_SET):
            try:
                yield from self._views(self._store.get(sample))
            except InputError:  # still open, cancelled, or its footage has given way
                continue

    def _views(self, record: Record) -> Iterator[TaughtCrop]:
        assert record.species is not None
        answers = {
            (entry.number, track): form
            for entry in record.counted_fields
            for track, form in entry.form_answers.items()
            if form != UNCLEAR
        }
        cells, model, seen = list(answers), self._models.get(), defaultdict(list)
        for cell, _, pixels, points, row in self._glimpses(record, cells, 4):
            centres_px = np.column_stack([points["x"], points["y"]])
            um_per_px = record.field(cells[cell][0]).um_per_px
            odds, views = model.look(pixels, centres_px, record.species, um_per_px, np.array([row]))
            seen[cells[cell]].append((float(odds[0, -1]), views[0]))
        for (field, track), looks in seen.items():
            # The most legible, whatever form it suggests: the answer must not choose the view.
            view = min(looks, key=lambda each: each[0])[1]
            scale = float(f"{record.field(field).um_per_px:.2g}")
            kind = TrainingSet(
                assay="forms", species=record.species.name, stain=UNSTAINED, um_per_px=scale
            )
            yield TaughtCrop(kind, answers[field, track], record.sample, f"{field}-{track}", view)

    def _glimpses(
        self, record: Record, cells: Sequence[Cell], count: int
    ) -> Iterator[tuple[int, int, Pixels, Points, int]]:
        """Show each cell in `count` frames from the middle of its track, reading each clip once.

        Gives the cell's place in `cells`, the frame's among the `count`, the frame, all the heads
        in it, and which of those is the cell's.
        """
        for number in sorted({field for field, _ in cells}):
            points = self._store.field(record, number).observation.tracks.points
            wanted = defaultdict(list)
            for cell, track in ((at, t) for at, (field, t) in enumerate(cells) if field == number):
                own = points[points["track"] == track]
                if not len(own):
                    raise InputError(f"track {track}", f"is not in field {number}", "look again")
                own = own[np.abs(own["time_s"] - own["time_s"][len(own) // 2]) <= LOOP_S / 2]
                for place in range(count):
                    wanted[int(own["frame"][place * len(own) // count])].append(
                        (cell, place, track)
                    )
            for frame in self._review.clip(record.sample, number):
                if frame.index in wanted:
                    pixels, here = normalise(frame.pixels), points[points["frame"] == frame.index]
                    for cell, place, track in wanted.pop(frame.index):
                        yield cell, place, pixels, here, int((here["track"] == track).argmax())
                if not wanted:
                    break
