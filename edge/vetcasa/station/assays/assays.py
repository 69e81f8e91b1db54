"""Assays on colour stills of the open sample: the model proposes, and the operator confirms."""

import threading
from collections.abc import Iterator, Mapping

import numpy as np

from vetcasa.core.errors import InputError, StateError
from vetcasa.morphology.aligning import aligned_crops
from vetcasa.morphology.cells import assay_named, same_field
from vetcasa.morphology.classifier import load_classifier, validated_bundle
from vetcasa.pipeline.assaying import Assayer
from vetcasa.release.record import Record
from vetcasa.reporting.assay_picture import field_jpeg
from vetcasa.reporting.drawing import encode_jpeg
from vetcasa.results.sample import Sample
from vetcasa.station.assays.gallery import CHOICES, AssayProgress, AssayStep, Gallery, Still
from vetcasa.station.assays.still_store import StillStore, last_step
from vetcasa.station.assays.training_sets import TaughtCrop, still_crops
from vetcasa.station.conflicts import check_unchanged
from vetcasa.station.sample.bench import Bench
from vetcasa.station.setup.microscope import Microscope
from vetcasa.store import Store

MAX_STILLS, MAX_STAIN_LENGTH = 200, 80
HEAD_CROP_PX, CELL_CROP_PX = 192, 384


class Assays:
    """The assays on stills. Threads may share it, and a call returns once it is on the disk."""

    def __init__(self, bench: Bench, store: Store, microscope: Microscope) -> None:
        self._bench, self._store, self._microscope = bench, store, microscope
        self._stills = StillStore(store)
        self._lock = threading.RLock()
        self._last: tuple[Record, AssayProgress] | None = None

    def capture(
        self, sample: int, assay: str, *, stain: str = "", objective: str | None = None
    ) -> Gallery:
        """Add a still. The stain and the objective are, unless named, those of the first."""
        stain = " ".join(stain.split())
        if len(stain) > MAX_STAIN_LENGTH or not stain.isprintable():
            raise InputError("stain", "is not a short name", "call it Coomassie, for instance")
        with self._lock:
            now = self._bench.holding(sample)
            record, species = now.record, now.draft.species
            seen = self._stills.progress(record, assay_named(assay))
            if len(seen.stills) >= MAX_STILLS:
                raise StateError(seen.assay, f"has {MAX_STILLS} stills", "discard some first")
            if first := next(iter(seen.stills.values()), None):
                stain, objective = stain or first.method.stain, objective or first.objective
            objective, um_per_px = self._microscope.scale(objective or record.details.objective)
            if first and (stain.casefold(), um_per_px, species.name) != (
                first.method.stain.casefold(),
                first.method.um_per_px,
                first.method.species,
            ):
                cause = "was begun with another stain, scale or species"
                raise StateError(seen.assay, cause, "keep to those, or discard its stills")
            own = validated_bundle(self._store.folder, seen.assay, species.name, stain, um_per_px)
            model = load_classifier(own) if own else None
            assayer = Assayer(seen.assay, species, um_per_px, stain=stain, classifier=model)
            picture = self._microscope.camera.still()
            self._microscope.camera.next_field()
            cells = assayer.cells(picture)
            for still in seen.stills.values():
                if same_field(cells, still.cells, assayer.method.head_px):
                    cause = f"shows the same field as still {still.number}"
                    raise StateError("the camera", cause, "move the stage")
            number = self._stills.keep(sample, seen.assay, picture)
            still = Still(
                number=number, objective=objective, method=assayer.method, cells=(*cells,)
            )
            return self._change(seen, AssayStep(added=still), record.details.operator)

    def confirm(
        self,
        sample: int,
        assay: str,
        labels: Mapping[str, str | None],
        operator: str = "",
        before: Mapping[str, str | None] | None = None,
    ) -> Gallery:
        """Give cells the operator's labels, or with None take them back.

        `before` has the operator's labels as the client saw them, with None for a proposal.
        """
        with self._lock:
            record = self._bench.holding(sample).record
            seen = self._stills.progress(record, assay_named(assay))
            cells = {name for still in seen.stills.values() for name, _ in still.named()}
            choices = [choice.name for choice in CHOICES[seen.assay]]
            for name, label in labels.items():
                if name not in cells:
                    raise StateError(f"cell {name}", "is not in this assay", "reload the gallery")
                if label is not None and label not in choices:
                    raise InputError(label, "is not a label", f"use {', '.join(choices)}")
                if before is not None:
                    was, present = before.get(name), seen.labels.get(name)
                    check_unchanged(f"cell {name}", seen=was, present=present, wanted=label)
            change = AssayStep(labels=dict(labels))
            return self._change(seen, change, operator or record.details.operator)

    def discard(self, sample: int, assay: str, still: int) -> Gallery:
        with self._lock:
            record = self._bench.holding(sample).record
            seen = self._stills.progress(record, assay_named(assay))
            _still(seen, still)
            return self._change(seen, AssayStep(discarded=still), record.details.operator)

    def gallery(self, sample: int, assay: str) -> Gallery:
        return self._progress(sample, assay).gallery()

    def picture(self, sample: int, assay: str, still: int) -> bytes:
        """Return a JPEG of the field, with its heads outlined."""
        seen = self._progress(sample, assay)
        taken = _still(seen, still)
        confirmed = all(name in seen.labels for name, _ in taken.named())
        picture = self._stills.picture(sample, seen.assay, still)
        return field_jpeg(picture, seen.cells(taken), taken.method, confirmed=confirmed)

    def crop(self, sample: int, assay: str, cell: str, whole: bool = False) -> bytes:
        """Return a JPEG of the head, upright, or of the `whole` cell."""
        seen = self._progress(sample, assay)
        cells = {name: (still, c) for still in seen.stills.values() for name, c in still.named()}
        if cell not in cells:
            raise InputError(f"cell {cell}", "is not in this assay", "reload the gallery")
        still, head = cells[cell]
        centre, span_px = np.array([head.x, head.y]), 2 * still.method.head_px
        if whole:
            tail_px = still.method.tail_length_um / still.method.um_per_px
            centre -= 0.45 * tail_px * np.array([np.cos(head.angle_rad), np.sin(head.angle_rad)])
            span_px = 1.5 * tail_px
        picture = self._stills.picture(sample, seen.assay, still.number)
        side_px = CELL_CROP_PX if whole else HEAD_CROP_PX
        crops = aligned_crops(picture, centre, head.angle_rad, span_px, side_px, repeat_edge=False)
        return encode_jpeg(crops[0])

    def taught_crops(self) -> Iterator[TaughtCrop]:
        """Give the confirmed crops of finished samples."""

        def all_progress() -> Iterator[AssayProgress]:
            for sample in self._stills.confirmed_samples():
                try:
                    record = self._store.get(sample)
                except InputError:  # still open, or cancelled
                    continue
                yield from (self._stills.progress(record, name) for name in ("heads", "acrosome"))

        return still_crops(all_progress(), self._stills)

    def _progress(self, sample: int, assay: str) -> AssayProgress:
        """For reading only. The last one is kept, as a gallery asks once for each crop."""
        record, assay = self._bench.record(sample), assay_named(assay)
        last = self._last
        if not last or last[0] != record or last[1].assay != assay:
            last = self._last = record, self._stills.progress(record, assay)
        return last[1]

    def _change(self, seen: AssayProgress, change: AssayStep, operator: str) -> Gallery:
        """Journal the step and put its outcome in the open sample, in one transaction."""

        def changed(draft: Sample) -> Sample:
            if (
                last_step(draft, seen.assay) != seen.entry
            ):  # the sample was cancelled and reopened meanwhile
                raise StateError(seen.assay, "has changed meanwhile", "reload the gallery")
            self._stills.note(seen, change, operator)
            assays = {each.name: each for each in (*draft.assays, seen.stored())}
            return draft.changed(assays=tuple(each for each in assays.values() if each.stills))

        self._bench.edit(seen.sample, changed)
        return seen.gallery()


def _still(seen: AssayProgress, number: int) -> Still:
    if number not in seen.stills:
        raise InputError(f"still {number}", "is not in this assay", "reload the gallery")
    return seen.stills[number]
