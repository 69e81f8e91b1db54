"""The sample that is open. Every change is on the disk before anyone can see it."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from vetcasa.core.errors import StateError, UnavailableError
from vetcasa.release.assessment import assess
from vetcasa.release.record import Record
from vetcasa.results.sample import Sample
from vetcasa.station.conflicts import check_unchanged, part_of
from vetcasa.store import Store

STATE = "bench"


@dataclass(frozen=True)
class OpenSample:
    draft: Sample
    record: Record
    """The draft, assessed."""


class Bench:
    """Holds the open sample. Keep `changed` from reading `open` until the change is made."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.changed = threading.Condition()
        self.version = 0
        self.open: OpenSample | None = None
        if text := store.database.state(STATE):
            draft = store.analyses.attach(_read_draft(text))
            # A draft that came from a backup may have been finished after that was made.
            draft = draft.changed(revision=store.numbers.unused(draft.sample, draft.revision))
            self.open = OpenSample(draft, assess(draft))
        with suppress(UnavailableError):  # a full disk must not keep the service from starting
            self._note_correction()
            store.standings.tell_of_upgrade()

    def holding(self, sample: int) -> OpenSample:
        """Return the open sample. Raises `StateError` if it is not that one."""
        with self.changed:
            now = self.open
        if now is None or now.record.sample != sample:
            remedy = f"sample {now.record.sample} is" if now else "start or reopen it"
            raise StateError(f"sample {sample}", "is not open", remedy)
        return now

    def check_not_open(self, sample: int) -> None:
        if self.open and self.open.record.sample == sample:
            raise StateError(f"sample {sample}", "is open", "finish or cancel it first")

    def check_free(self) -> None:
        """Raise `StateError` if a sample is open."""
        if self.open:
            source = f"sample {self.open.record.sample}"
            raise StateError(source, "is still open", "finish or cancel it first")

    @contextmanager
    def change(self) -> Iterator[None]:
        """Open the one transaction in which `put` may be called. If it fails, nothing changes."""
        with self.changed:
            before = self.open
            try:
                with self._store.database.transaction():
                    yield
            except BaseException:
                self.open = before
                raise
            self.announce()

    @contextmanager
    def unchanged(self, sample: int, seen: Mapping[str, object] | None) -> Iterator[None]:
        """Refuse the block's change if the client has not seen these parts as they now are."""
        with self.change():
            before = self.holding(sample).record
            yield
            after = self.holding(sample).record
            for path, value in (seen or {}).items():
                present, wanted = part_of(before, path), part_of(after, path)
                check_unchanged(f"sample {sample}", seen=value, present=present, wanted=wanted)

    def edit(self, sample: int, edit: Callable[[Sample], Sample], key: str | None = None) -> None:
        """Replace the open sample with `edit` of it, in one change. A `key` acts once."""
        with self.change():
            if self._store.answer(key) is None:
                self.put(edit(self.holding(sample).draft))
                self._store.answered(key, sample)

    def record(self, sample: int, revision: int | None = None) -> Record:
        """Return that revision, or else the sample as it stands if open, or else its latest."""
        with self.changed:
            if self.open and self.open.record.sample == sample and revision is None:
                return self.open.record
        return self._store.get(sample, revision)

    def put(self, draft: Sample) -> None:
        """Make the draft the open sample, assess it and store it. Call it within `change`."""
        self.open = OpenSample(draft, assess(draft))
        self._store.database.set_state(STATE, draft.model_dump_json())
        self._note_correction()

    def clear(self) -> None:
        self.open = None
        self._store.database.set_state(STATE, None)
        self._note_correction()

    def _note_correction(self) -> None:
        draft = self.open.draft if self.open else None
        self._store.standings.note_bench(*((draft.sample, draft.revision) if draft else (None, 0)))

    def announce(self) -> None:
        with self.changed:
            self.version += 1
            self.changed.notify_all()


def _read_draft(text: str) -> Sample:
    kept = json.loads(text)
    if record := kept.pop("record", None):  # as version 0.1.0 left it, beside its profiles
        kept = Record.model_validate(record).facts() | kept
    return Sample.model_validate(kept)
