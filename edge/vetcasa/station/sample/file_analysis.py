"""Results that are made from files, away from the bench: from new clips, or from kept ones."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from vetcasa.capture.scales import choose_scales
from vetcasa.core.errors import InputError, StateError
from vetcasa.core.limits import check_scale
from vetcasa.release.assessment import assess
from vetcasa.release.record import Record
from vetcasa.results.entered import Details, Entries
from vetcasa.results.sample import MAX_FIELDS, FieldEntry, Sample
from vetcasa.station.sample.analysing import Analysed, Analyser, FieldClip
from vetcasa.station.sample.bench import Bench
from vetcasa.station.sample.building import SampleBuilder
from vetcasa.store import Store


class FileAnalysis:
    """Stores results from files, each in one transaction. The open sample is untouched."""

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
        um_per_px: float | None,
        force_scale: bool = False,
        fps: float | None,
        key: str,
        check: Callable[[], None],
    ) -> Record:
        """Store a sample with a field for each clip. `check` may refuse it at the last moment."""
        if (sample := self._store.answer(key)) is not None:
            return self._store.get(sample, 1)
        if len(paths) > MAX_FIELDS:
            raise InputError(paths[0], f"is one of over {MAX_FIELDS} fields", "give fewer")
        draft = self._builder.new(details)
        own = draft.details.model_copy(update={"objective": details.objective})
        draft = draft.changed(details=own, entries=entries)  # the clips are not from this bench
        field_clips = [FieldClip.of_file(path, fps) for path in paths]
        scales = choose_scales(paths, um_per_px, force=force_scale, in_file=True)
        fields = [
            FieldEntry(
                captured_at=draft.started_at,
                stage_c=details.stage_c,
                source=field_clip.clip.path.name,
                um_per_px=scale,
                fps=field_clip.clip.fps,
            )
            for field_clip, scale in zip(field_clips, scales, strict=True)
        ]

        def numbered() -> int:
            check()
            self._store.answered(key, sample := self._store.new_sample())
            return sample

        return self._analyse(draft, dict(zip(field_clips, fields, strict=True)), numbered)

    def reanalyse(
        self, draft: Sample, um_per_px: float | None = None, key: str | None = None
    ) -> Record:
        """Store `draft` from its kept clips. Marks name the old tracks, so they are dropped."""
        sample, revision = draft.sample, draft.revision
        if um_per_px is not None:
            check_scale(um_per_px)
        if not draft.fields:
            raise StateError(f"sample {sample}", "has no fields", "choose another")
        fields = {
            FieldClip(self._analyser.kept_clip(sample, entry)): entry.model_copy(
                update={"marks": (), "um_per_px": um_per_px or entry.um_per_px}
            )
            for entry in draft.fields
        }

        def still_next() -> int:
            self._bench.check_not_open(sample)
            if self._builder.revised(sample, "check").revision != revision:
                raise StateError(f"sample {sample}", "was revised meanwhile", "try again")
            self._store.answered(key, revision)
            return sample

        return self._analyse(draft, fields, still_next)

    def _analyse(
        self, draft: Sample, fields: dict[FieldClip, FieldEntry], number: Callable[[], int]
    ) -> Record:
        analyser, revision = self._analyser, draft.revision
        spare = {draft.sample, *([now.record.sample] if (now := self._bench.open) else [])}
        done: list[Analysed] = []
        draft = draft.changed(fields=(), measured={})
        with self._working, ExitStack() as staged:
            for field_clip, entry in fields.items():
                analysing = analyser.analysing(field_clip, draft, entry, spare)
                done.append(staged.enter_context(analysing))
                entry = entry.model_copy(update={"method": analyser.method})
                draft = draft.with_field(entry, done[-1].measured)
            with self._bench.change():
                sample = number()
                record = assess(self._builder.finished(draft.changed(sample=sample)))
                for field, analysed in enumerate(done, 1):
                    analyser.keep(analysed, sample, field, revision, is_new=revision == 1)
                self._store.add(record)
        return record
