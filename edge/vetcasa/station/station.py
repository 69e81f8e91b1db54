"""What a technician or a host can ask of the analyzer."""

import logging
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime

from vetcasa.capture.cameras import LiveCamera
from vetcasa.core.errors import InputError, StateError, UnavailableError
from vetcasa.pipeline.networks import Networks
from vetcasa.release.assessment import assess
from vetcasa.release.pools import pool_ejaculates
from vetcasa.release.record import Record
from vetcasa.reporting.exporting import keep_letterhead
from vetcasa.reporting.letterhead import Letterhead, read_logo
from vetcasa.results.capture_warnings import check_clock
from vetcasa.results.entered import REMARK_CHARS, Details, Entries, Mark, as_reason
from vetcasa.results.fields.marks import check_marks
from vetcasa.results.sample import Sample
from vetcasa.station.assays.assays import Assays
from vetcasa.station.assays.tails import Tails
from vetcasa.station.assays.training_sets import training_zip
from vetcasa.station.checks.daily_check import DailyCheck
from vetcasa.station.sample.analysing import Analyser
from vetcasa.station.sample.bench import Bench
from vetcasa.station.sample.building import SampleBuilder
from vetcasa.station.sample.capturing import Capturer
from vetcasa.station.sample.consequences import consequences
from vetcasa.station.sample.file_analysis import FileAnalysis
from vetcasa.station.sample.live_overlay import LiveOverlay
from vetcasa.station.sample.review import Review
from vetcasa.station.sample.worklist import Worklist
from vetcasa.station.settings import StationSettings
from vetcasa.station.setup.microscope import Microscope
from vetcasa.station.setup.setup import Setup
from vetcasa.station.status import InboxProgress, State, Status
from vetcasa.store import Store
from vetcasa.store.footage import RESERVE_BYTES

log = logging.getLogger(__name__)


class Station:
    """The analyzer's commands. Threads may share it, and a call returns once it is on the disk.

    Each names its sample, so that a client which has fallen behind cannot touch the next one.
    A call with a `key` acts once, even across a restart: a repeat gets the first answer.
    """

    def __init__(
        self, settings: StationSettings, store: Store, camera: LiveCamera, networks: Networks
    ) -> None:
        self.settings, self.store, self.camera = settings, store, camera
        self.lab_name = settings.lab_name
        self.logo = read_logo(settings.logo) if settings.logo else None
        with suppress(UnavailableError):
            keep_letterhead(store, Letterhead(self.lab_name, self.logo))
        self.setup = Setup(store.journal, settings.chamber)
        self.setup.check_field_s = camera.check_can_film
        self._builder = SampleBuilder(settings, store, self.setup)
        self.worklist = Worklist(store, check=self.setup.checked)
        self.setup.users += [self.worklist.uses, lambda: [("the configuration", settings)]]
        self._bench = bench = Bench(store)
        self.unchanged = bench.unchanged
        self._analyser = analyser = Analyser(store, networks, settings.tracker, settings.footage_gb)
        self._capturer = Capturer(bench, store, camera, analyser)
        self.file_analysis = FileAnalysis(bench, store, self._builder, analyser)
        self.review = Review(bench, store, analyser)
        microscope = Microscope(camera, settings, self.setup, store.journal)
        self.camera_info, self.scale = microscope.camera_info, microscope.scale
        self.assays = Assays(bench, store, microscope)
        self.tails = Tails(bench, store, self.review, networks.forms)
        self.daily_check = DailyCheck(store, self.setup, microscope, self.review, analyser)
        self.live_overlay = LiveOverlay(bench, self._capturer, analyser, microscope)
        self.watched: list[Callable[[], str | None]] = [
            lambda: camera.problem,
            lambda: self._capturer.problem,
            lambda: analyser.problem,
            self.daily_check.problem,
            lambda: next((notice.message for notice in check_clock(store.clock.read()[1])), None),
            lambda: "the disk is nearly full" if self._free_bytes() < RESERVE_BYTES / 2 else None,
        ]
        """Each gives a problem for the status, or None."""
        self.inbox_progress: Callable[[], InboxProgress | None] = lambda: None
        self._idle_beats = 0

    def __enter__(self) -> "Station":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_analysing()
        self.live_overlay.close()
        self._capturer.close()

    def stop_analysing(self) -> None:
        """Make the work in hand fail at its next frame and store nothing, for the shut-down."""
        self._analyser.is_stopped = True

    def start(self, details: Details, key: str | None = None, row: int | None = None) -> int:
        """Open a sample. Its worklist row fills the gaps, unless the client showed that `row`."""
        with self._bench.change():
            if (sample := self.store.answer(key)) is not None:
                return sample
            self._bench.check_free()
            details, row = self.worklist.filled(details, row)
            draft = self._builder.new(details).changed(sample=(sample := self.store.new_sample()))
            self._bench.put(draft)
            self.worklist.follow(sample, draft.details, row)
            self.store.answered(key, sample)
            self._capturer.loaded_at_s, self._capturer.problem = time.monotonic(), None
        log.info("sample %d started", sample)
        return sample

    def loaded(self, sample: int, key: str | None = None) -> None:
        """Note that the chamber has just been filled. Until then, the start stands for that."""
        with self._bench.changed:
            if self.store.answer(key) is None:
                with self._bench.change():
                    self._bench.holding(sample)
                    self.store.answered(key, sample)
                self._capturer.loaded_at_s = time.monotonic()

    def capture(
        self, sample: int, stage_c: float | None = None, key: str | None = None
    ) -> Future[int]:
        """Start filming. The future gives the field's number, once the field is stored."""
        with self._bench.changed:
            if answer := self._capturer.repeated(key):
                return answer
            draft = self._bench.holding(sample).draft
            details = draft.details
            objective, um_per_px = self.scale(details.objective)
            if details.objective is None:
                named = details.model_copy(update={"objective": objective})
                self._bench.edit(sample, lambda draft: draft.changed(details=named))
            return self._capturer.begin(draft, objective, um_per_px, stage_c, key)

    def amend(
        self,
        sample: int,
        details: Details | Callable[[Details], Details],
        key: str | None = None,
        row: int | None = None,
    ) -> None:
        """Replace the sample's details. A function gets the present ones, under the lock."""

        def amended(draft: Sample) -> Sample:
            new = details(draft.details) if callable(details) else details
            has_fields = bool(draft.fields or self._capturer.waiting)
            changed = self._builder.amended(draft, new, has_fields=has_fields)
            self.worklist.follow(sample, changed.details, row, before=draft.details)
            return changed

        self._bench.edit(sample, amended, key)

    def enter(self, sample: int, entries: Entries, key: str | None = None) -> None:
        """Change the entries that were given, and keep the others."""
        self._bench.edit(sample, lambda draft: draft.with_entries(entries), key)

    def leave_out(
        self, sample: int, field: int, reason: str | None, key: str | None = None
    ) -> None:
        """Leave a field out of the sample; `reason=None` restores it."""
        if reason is not None and not (reason := as_reason(reason)):
            raise InputError(f"field {field}", "is dropped only with a reason", "say why")
        self._bench.edit(
            sample, lambda draft: draft.with_field_changed(field, left_out=reason), key
        )

    def mark(self, sample: int, field: int, marks: Sequence[Mark]) -> None:
        """Replace the operator's corrections of a field."""

        def marked(draft: Sample) -> Sample:
            draft = draft.with_field_changed(field, marks=tuple(dict.fromkeys(marks)))
            check_marks(draft.measured[field], marks)
            return draft

        self._bench.edit(sample, marked)

    def finish(self, sample: int, key: str | None = None) -> Record:
        """Wait for the fields in analysis, and store the result for every outbox."""
        with self._bench.changed:
            self._capturer.settle()
            with self._bench.change():
                if (revision := self.store.answer(key)) is not None:
                    return self.store.get(sample, revision)
                record = assess(self._builder.finished(self._bench.holding(sample).draft))
                if not (record.fields or record.assays or record.entries != Entries()):
                    raise StateError(f"sample {sample}", "is empty", "capture a field, or cancel")
                record = self.store.add(record)
                self._bench.clear()
                self.store.answered(key, record.revision)
        log.info("sample %d, revision %d stored", sample, record.revision)
        return record

    def cancel(self, sample: int, reason: str = "", key: str | None = None) -> None:
        """Discard the open sample, or the revision in hand. A number is never used again."""
        with self._bench.changed:
            if self.store.answer(key) is not None:
                return
            self._bench.holding(sample)
            self._capturer.give_up()
            self._capturer.settle()
            with self._bench.change():
                record = self._bench.holding(sample).record
                last = max(self.store.revisions(sample), default=0)
                self.store.analyses.discard(sample, after=last)
                content = {"reason": reason[:REMARK_CHARS], "draft": record.model_dump(mode="json")}
                self.store.journal.add("cancelled", str(sample), content, record.details.operator)
                self._follow_cancelled(record)
                self._bench.clear()
                self.store.answered(key, sample)
            self._capturer.problem = None
        if not last:
            self.store.footage.remove(sample)

    def reopen(self, sample: int, reason: str, key: str | None = None) -> None:
        """Put a finished sample back on the bench. Finishing it makes its next revision."""
        with self._bench.change():
            if self.store.answer(key) is None:
                self._bench.check_free()
                draft = self._builder.revised(sample, reason)
                self._bench.put(self.store.analyses.attach(draft))
                self.store.answered(key, sample)
                self._capturer.loaded_at_s = None

    def reanalyse(
        self, sample: int, reason: str, um_per_px: float | None = None, key: str | None = None
    ) -> Record:
        """Store a new revision from the kept clips, by today's model, cut-offs and chamber."""
        if (revision := self.store.answer(key)) is not None:
            return self.store.get(sample, revision)
        draft = self._builder.revised(sample, reason)
        today = {
            "species": self.setup.latest_species(draft.species.name),
            "chamber": draft.chamber and self.setup.latest_chamber(draft.chamber.name),
        }
        is_rescaled = any(um_per_px not in (None, each.um_per_px) for each in draft.fields)
        if is_rescaled or today["chamber"] != draft.chamber:
            draft = draft.unconfirmed()
        return self.file_analysis.reanalyse(draft.changed(**today), um_per_px, key)

    def pool(self, samples: Sequence[int], details: Details, key: str | None = None) -> Record:
        """Store the pool of these ejaculates, which are for release, as a sample of its own."""
        store = self.store
        with self._bench.change():
            if (sample := store.answer(key)) is not None:
                return store.get(sample, 1)
            parts = [store.get(sample) for sample in samples]
            for part in parts:
                self._bench.check_not_open(part.sample)
            for other in store.search(batch=details.batch, limit=-1) if details.batch else ():
                if other.pooled_from and store.standings.undone(other.sample) is None:
                    cause = f"is the name of pool {other.sample}"
                    raise InputError(f"batch {details.batch}", cause, "give another")
            if parts and not (details.protocol or details.species):
                details = details.model_copy(update={"species": parts[0].details.species})
            pool = self._builder.looked_up(details).changed(sample=store.new_sample())
            labelled = [part.sample for part in parts if store.standings.labelled(part.sample)]
            record = store.add(pool_ejaculates(parts, pool, labelled))
            store.answered(key, record.sample)
            return record

    def unpool(self, pool: int, reason: str, operator: str = "", key: str | None = None) -> None:
        """Undo a pool that was not mixed after all. Its parts stand for themselves again."""
        store, source = self.store, f"sample {pool}"
        with self._bench.change():
            if store.answer(key) is not None:
                return
            if not store.get(pool).pooled_from:
                raise InputError(source, "is not a pool", "check the number")
            if store.standings.undone(pool) is not None:
                raise StateError(source, "has been undone already", "pool its parts again")
            if not (reason := as_reason(reason)):
                raise InputError(source, "a pool is undone only with a reason", "say why")
            store.standings.undo_pool(pool, reason, operator)
            store.answered(key, pool)

    def label(self, sample: int, operator: str = "") -> Record:
        """Journal that a label is printed, and return the record that it must show."""
        with self._bench.change():
            record = self.store.get(sample)
            self.store.standings.note_label(record, operator)
            return record

    def training_sets(self) -> bytes:
        """Return a zip archive of the confirmed crops of finished samples."""
        return training_zip([*self.assays.taught_crops(), *self.tails.taught_crops()])

    def set_clock(self, moment: datetime, operator: str = "", key: str | None = None) -> None:
        """Set the analyzer's clock, and journal who did."""
        clock = self.store.clock
        with self._bench.change():
            if self.store.answer(key) is None:
                before = clock.read()[0].isoformat()
                clock.set(moment)
                content = {"from": before, "to": clock.read()[0].isoformat()}
                self.store.journal.add("clock", "clock", content, operator)
                self.store.answered(key, 0)

    def draft(self) -> Record | None:
        """Return the open sample as it stands, as revision 0."""
        with self._bench.changed:
            now = self._bench.open
            return now.record.model_copy(update={"revision": 0}) if now else None

    def open_record(self, sample: int) -> Record:
        """Return that sample as it stands on the bench. Raises `StateError` if it is not open."""
        return self._bench.holding(sample).record

    def consequences(self, sample: int) -> list[str]:
        """Return, in words, which releases finishing the open sample would change."""
        return list(consequences(self.store, self.open_record(sample)))

    def status(self) -> Status:
        """Return the state of the bench, the camera, the clock and the disk."""
        with self._bench.changed:
            record, waiting = self.draft(), list(self._capturer.waiting)
            version = self._bench.version
        result, (now, clock) = record and record.result, self.store.clock.read()
        state: State = "analysing" if waiting else "open" if record else "idle"
        return Status(
            version=version,
            analyzer=self._builder.analyzer,
            state="filming" if any(recording.filming for recording in waiting) else state,
            sample=record.sample if record else None,
            fields=len(result.fields) if result else 0,
            fields_waiting=len(waiting),
            cells_graded=result.cells_graded if result else 0,
            enough_cells=record.protocol.enough_cells if record else None,
            since_loading_s=self._capturer.since_loading_s() if record else None,
            camera=self.camera.info,
            measured_fps=self.camera.measured_fps,
            dropped_frames=self.camera.dropped_frames,
            clock=clock,
            now=now,
            free_gb=round(self._free_bytes() / 1e9, 1),
            problems=tuple(problem for watch in self.watched if (problem := watch())),
            inbox=self.inbox_progress(),
        )

    def wait(self, version: int, timeout_s: float) -> Status:
        """Return the status as soon as its version changes, or at the timeout."""
        with self._bench.changed:
            self._bench.changed.wait_for(lambda: self._bench.version != version, timeout_s)
        return self.status()

    @property
    def heartbeat(self) -> int:
        """The watchdog's counter. It stops advancing when analysis hangs."""
        with self._bench.changed:
            self._idle_beats += not self._capturer.waiting
            return self._idle_beats + self._analyser.frames_done

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self.store.folder).free

    def _follow_cancelled(self, draft: Record) -> None:
        if draft.reason:  # a revision, so the stored sample stands again
            stored = self.store.get(draft.sample).details
            self.worklist.follow(draft.sample, stored, None, before=draft.details)
        else:
            self.worklist.release(draft.sample)
