"""Results that are made away from the bench: from files, kept clips, or other results."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from vetcasa.core.errors import InputError, StateError
from vetcasa.core.limits import check_scale
from vetcasa.core.measures import MeasuredField
from vetcasa.release.drafts import MAX_FIELDS, Draft
from vetcasa.release.pools import pooled
from vetcasa.release.record import Record
from vetcasa.results.entered import Details, Entries
from vetcasa.results.fields.capture_warnings import check_clock
from vetcasa.results.sample import FieldEntry
from vetcasa.station.sample.analysing import Analysed, Analyser, FieldClip
from vetcasa.station.sample.bench import Bench
from vetcasa.station.sample.building import SampleBuilder
from vetcasa.store import Store


class FileAnalysis:
    """Each result is stored in one transaction, or not at all. The open sample is untouched."""

    def __init__(
        self, bench: Bench, store: Store, builder: SampleBuilder, analyser: Analyser
    ) -> None:
        self._bench, self._store, self._builder, self._analyser = bench, store, builder, analyser
        self._working = threading.Lock()

    def from_files(
        self,
        paths: Sequence[Path],
        details: Details,
        entries: Entries,
        *,
        um_per_px: float,
        fps: float | None,
        key: str,
        check: Callable[[], None],
    ) -> Record:
        """A sample with a field for each clip. `check` may refuse it just before it is stored."""
        if (sample := self._store.answer(key)) is not None:
            return self._store.get(sample, 1)
        if len(paths) > MAX_FIELDS:
            raise InputError(paths[0], f"is one of over {MAX_FIELDS} fields", "give fewer")
        draft = self._builder.new(details)
        own = draft.record.details.model_copy(update={"objective": details.objective})
        draft = draft.changed(details=own, entries=entries)  # the clips are not from this bench
        takes = [FieldClip.of_file(path, fps) for path in paths]
        fields = [
            FieldEntry(
                number=number,
                captured_at=draft.record.started_at,
                stage_c=details.stage_c,
                source=take.clip.path.name,
                um_per_px=um_per_px,
                fps=take.clip.fps,
            )
            for number, take in enumerate(takes, 1)
        ]

        def numbered() -> int:
            check()
            self._store.answered(key, sample := self._store.new_sample())
            return sample

        return self._analyse(draft, dict(zip(takes, fields, strict=True)), numbered)

    def reanalyse(
        self, draft: Draft, um_per_px: float | None = None, key: str | None = None
    ) -> Record:
        """`draft` is the next revision. Marks name the old tracks, so they do not carry over."""
        sample, revision = draft.record.sample, draft.record.revision
        if um_per_px is not None:
            check_scale(um_per_px)
        if not draft.record.fields:
            raise StateError(f"sample {sample}", "has no fields", "choose another")
        fields = {
            FieldClip(self._analyser.kept_clip(sample, entry)): entry.model_copy(
                update={"marks": (), "um_per_px": um_per_px or entry.um_per_px}
            )
            for entry in draft.record.fields
        }

        def still_next() -> int:
            self._check_not_open(sample)
            if self._builder.revised(sample, "check").record.revision != revision:
                raise StateError(f"sample {sample}", "was revised meanwhile", "try again")
            self._store.answered(key, revision)
            return sample

        return self._analyse(draft, fields, still_next)

    def pool(self, samples: Sequence[int], details: Details, key: str | None = None) -> Record:
        store = self._store
        with self._bench.change():
            if (sample := store.answer(key)) is not None:
                return store.get(sample, 1)
            parts = [store.get(sample) for sample in samples]
            for part in parts:
                self._check_not_open(part.sample)
                if taken := store.pool_of(part.sample):
                    raise StateError(f"sample {part.sample}", f"is in pool {taken}", "leave it out")
            if parts and not (details.protocol or details.species):
                details = details.model_copy(update={"species": parts[0].details.species})
            blank = self._builder.new(details)
            warnings = tuple(check_clock(blank.record.clock))
            record = pooled(
                parts, blank.changed(sample=store.new_sample(), warnings=warnings).record
            )
            store.add(record)
            store.answered(key, record.sample)
            return record

    def _check_not_open(self, sample: int) -> None:
        if self._bench.open and self._bench.open.record.sample == sample:
            raise StateError(f"sample {sample}", "is open", "finish or cancel it first")

    def _analyse(
        self, draft: Draft, fields: dict[FieldClip, FieldEntry], number: Callable[[], int]
    ) -> Record:
        analyser, revision = self._analyser, draft.record.revision
        spare = {draft.record.sample, *([now.record.sample] if (now := self._bench.open) else [])}
        done: dict[int, Analysed] = {}
        measured: dict[int, MeasuredField] = {}
        with self._working, ExitStack() as staged:
            for take, entry in fields.items():
                analysing = analyser.analysing(take, draft, entry, spare)
                done[entry.number] = analysed = staged.enter_context(analysing)
                entry = entry.model_copy(update={"method": analyser.method})
                draft = draft.with_field(entry, analysed.measured, measured)
                measured[entry.number] = analysed.measured
            with self._bench.change():
                sample = number()
                record = self._builder.finished(draft.changed(sample=sample)).assessed(measured)
                for field, analysed in done.items():
                    analyser.keep(analysed, sample, field, revision, is_new=revision == 1)
                self._store.add(record)
        return record
