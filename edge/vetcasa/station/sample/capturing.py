"""Fields on their way from the camera to the open sample. They are analysed in turn."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict

from vetcasa.capture.cameras import LiveCamera, Recording
from vetcasa.core.errors import InputError, StateError
from vetcasa.results.entered import STAGE_RANGE_C
from vetcasa.results.sample import MAX_FIELDS, FieldEntry, Sample
from vetcasa.station.sample.analysing import Analyser
from vetcasa.station.sample.bench import Bench
from vetcasa.store import Store

log = logging.getLogger(__name__)


class Capturer:
    """Films fields for the open sample, and queues their analysis. `Bench.changed` guards it."""

    def __init__(self, bench: Bench, store: Store, camera: LiveCamera, analyser: Analyser) -> None:
        self._bench, self._store, self._camera, self._analyser = bench, store, camera, analyser
        self._worker = ThreadPoolExecutor(1, "analysis")
        self.waiting: dict[Recording, tuple[str | None, Future[int]]] = {}
        self.loaded_at_s: float | None = None
        self.problem: str | None = None

    def close(self) -> None:
        """Stop, giving up the fields that are not stored yet: nobody has been told of them."""
        with self._bench.changed:
            self.give_up()
        self._worker.shutdown()

    def give_up(self) -> None:
        for recording in self.waiting:
            recording.release()

    def settle(self) -> None:
        self._bench.changed.wait_for(lambda: not self.waiting)

    def since_loading_s(self) -> float | None:
        """Return the seconds since the chamber was loaded, or None after a restart."""
        return None if self.loaded_at_s is None else round(time.monotonic() - self.loaded_at_s, 1)

    def repeated(self, key: str | None) -> Future[int] | None:
        """Return the answer, present or to come, of the capture that had this key."""
        if (number := self._store.answer(key)) is not None:
            (done := Future[int]()).set_result(number)
            return done
        return next((answer for k, answer in self.waiting.values() if key and k == key), None)

    def begin(
        self,
        draft: Sample,
        objective: str,
        um_per_px: float,
        stage_c: float | None,
        key: str | None,
    ) -> Future[int]:
        """Start filming and analysing a field. The future gives the field's number."""
        if len(draft.fields) + len(self.waiting) >= MAX_FIELDS:
            raise StateError(f"sample {draft.sample}", f"has {MAX_FIELDS} fields", "finish it")
        if stage_c is not None and not STAGE_RANGE_C[0] <= stage_c <= STAGE_RANGE_C[1]:
            raise InputError("stage_c", f"{stage_c:g} is no stage's temperature", "give it in °C")
        recording = self._camera.record(draft.protocol.field_s)
        self._camera.next_field()
        entry = FieldEntry(
            captured_at=self._store.clock.read()[0],
            since_loading_s=self.since_loading_s(),
            stage_c=draft.details.stage_c if stage_c is None else stage_c,
            camera=asdict(recording.info) | {"objective": objective},
            um_per_px=um_per_px,
            fps=recording.info.fps,
            method=self._analyser.method,
        )
        self.waiting[recording] = key, (answer := Future[int]())
        answer.set_running_or_notify_cancel()  # a client that leaves does not cancel the field
        self.problem = None
        self._worker.submit(self._work, recording, draft, entry)
        self._bench.announce()
        return answer

    def _work(self, recording: Recording, draft: Sample, entry: FieldEntry) -> None:
        key, answer = self.waiting[recording]
        number, failure = 0, None
        try:
            number = self._analyse(recording, draft, entry, key)
        except Exception as error:
            failure = error
            log.warning("a capture failed: %s", error, exc_info=not isinstance(error, InputError))
        recording.release()
        with self._bench.changed:
            del self.waiting[recording]
            if failure:
                self.problem = f"a capture failed: {failure}"
            self._bench.announce()
        answer.set_exception(failure) if failure else answer.set_result(number)

    def _analyse(
        self, recording: Recording, draft: Sample, entry: FieldEntry, key: str | None
    ) -> int:
        sample, revision = draft.sample, draft.revision
        analyser = self._analyser
        with analyser.filming(recording, draft, entry) as analysed, self._bench.change():
            entry = entry.model_copy(update={"dropped_frames": recording.dropped_frames})
            draft = self._bench.holding(sample).draft.with_field(entry, analysed.measured)
            analyser.keep(analysed, sample, number := len(draft.fields), revision, is_new=True)
            self._bench.put(draft)
            self._store.answered(key, number)
        log.info("sample %d: field %d stored", sample, number)
        return number
