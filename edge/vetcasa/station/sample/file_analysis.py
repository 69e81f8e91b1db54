"""Results that are made from files, away from the bench: from new clips, or from kept ones."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from vetcasa.capture.scales import choose_scales
from vetcasa.core.errors import InputError, StateError
from vetcasa.core.limits import check_scale
from vetcasa.pipeline.sources import Progress
from vetcasa.release.assessment import assess
from vetcasa.release.record import Record
from vetcasa.results.entered import Details, Entries
from vetcasa.results.fields.marks import carry_answers, carry_marks
from vetcasa.results.sample import MAX_FIELDS, FieldEntry, Sample
from vetcasa.station.sample.analysing import Analyser, FieldClip, StagedField
from vetcasa.station.sample.bench import Bench
from vetcasa.station.sample.building import SampleBuilder
from vetcasa.store import Store
from vetcasa.store.footage import damaged


class FileAnalysis:
    """Stores results from files, each in one transaction. The open sample is untouched."""

    def __init__(
        self, bench: Bench, store: Store, builder: SampleBuilder, analyser: Analyser
    ) -> None:
        self._bench, self._store, self._builder, self._analyser = bench, store, builder, analyser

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
        progress: Progress,
    ) -> Record:
        """Store a sample with a field for each clip. It pauses while the bench has work.

        `check` may refuse it once the clips have been read, before anything is stored.
        """
        if (sample := self._store.answer(key)) is not None:
            return self._store.get(sample)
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

        analyser, giving_way = self._analyser, self._analyser.giving_way(progress)

        def numbered() -> int:
            if self._store.answer(key) is not None:
                raise StateError(paths[0].name, "was stored meanwhile", "nothing more is needed")
            self._store.answered(key, sample := self._store.new_sample())
            return sample

        with ExitStack() as stack:
            entered = dict(zip(field_clips, fields, strict=True))
            draft, done = self._analyse(draft, entered, stack, giving_way)
            check()
            staged = {clip: each.staged for clip, each in zip(field_clips, done, strict=True)}
            analyser.save_clips(staged, self.open_sample())
            check()
            return self._add(draft, done, numbered, is_new=True)

    def reanalyse(
        self, draft: Sample, um_per_px: float | None = None, key: str | None = None
    ) -> Record:
        """Store `draft` from its kept clips. The operator's corrections are carried over."""
        sample, revision = draft.sample, draft.revision
        if um_per_px is not None:
            check_scale(um_per_px)
        if not draft.fields:
            raise StateError(f"sample {sample}", "has no fields", "choose another")

        def claim_revision() -> int:
            self._bench.check_not_open(sample)
            if self._builder.revised(sample, "check").revision != revision:
                raise StateError(f"sample {sample}", "was revised meanwhile", "try again")
            self._store.answered(key, revision)
            return sample

        with self._analyser.going_first(), self._store.footage.using(sample), ExitStack() as stack:
            fields = {
                FieldClip(self._analyser.kept_clip(sample, entry)): entry.model_copy(
                    update={"um_per_px": um_per_px or entry.um_per_px}
                )
                for entry in draft.fields
            }
            draft, done = self._analyse(draft, fields, stack)
            for field, analysed in enumerate(done, 1):
                seen = analysed.measured.observation
                if seen.in_input_frames(seen.frames_read) < self._frames_before(draft, field):
                    raise damaged(sample, field, "clip")
                if (entry := draft.field(field)).marks or entry.form_answers:
                    before = self._store.field(self._store.get(sample), field)
                    marks = carry_marks(entry.marks, before, analysed.measured)
                    answers = carry_answers(entry.form_answers, before, analysed.measured)
                    draft = draft.with_field_changed(field, marks=marks, form_answers=answers)
            return self._add(draft, done, claim_revision, is_new=False)

    def _analyse(
        self,
        draft: Sample,
        fields: dict[FieldClip, FieldEntry],
        stack: ExitStack,
        progress: Progress | None = None,
    ) -> tuple[Sample, list[StagedField]]:
        analyser = self._analyser
        done: list[StagedField] = []
        draft = draft.changed(fields=(), measured={})
        for field_clip, entry in fields.items():
            staged = stack.enter_context(self._store.footage.staging())
            done.append(analyser.analyse(field_clip, staged, draft, entry, progress))
            entry = entry.model_copy(update={"method": analyser.method})
            draft = draft.with_field(entry, done[-1].measured)
        return draft, done

    def _add(
        self, draft: Sample, done: list[StagedField], number: Callable[[], int], *, is_new: bool
    ) -> Record:
        with self._bench.change():
            sample = number()
            record = assess(self._builder.finished(draft.changed(sample=sample)))
            for field, analysed in enumerate(done, 1):
                self._analyser.keep(analysed, sample, field, draft.revision, is_new=is_new)
            record = self._store.add(record)
        self._analyser.trim({sample, *self.open_sample()})
        return record

    def _frames_before(self, draft: Sample, field: int) -> int:
        """Footage from version 0.1.0 has no checksum, so only its length can show a cut."""
        with suppress(InputError):  # a recovery may have found the clip and not its measures
            seen = self._store.analyses.get(draft.sample, field, draft.revision)[0].observation
            return seen.in_input_frames(seen.frames_read)
        return 0

    def open_sample(self) -> set[int]:
        return {now.record.sample} if (now := self._bench.open) else set()
