"""The sample that is open. Every change is on the disk before anyone can see it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from vetcasa.core.errors import StateError
from vetcasa.release.drafts import Draft, Measured
from vetcasa.release.record import Record
from vetcasa.store import Store

STATE = "bench"


@dataclass(frozen=True)
class Open:
    draft: Draft
    measured: Measured
    record: Record
    """The draft, assessed."""


class Bench:
    """Hold `changed` from looking at `open` until the change that rests on it is made."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.changed = threading.Condition()
        self.version = 0
        self.open: Open | None = None
        if text := store.database.state(STATE):
            draft = Draft.model_validate_json(text)
            measured = stored_fields(store, draft.record)
            self.open = Open(draft, measured, draft.assessed(measured))

    def holding(self, sample: int) -> Open:
        """Return the open sample. Raises `StateError` if it is not that one."""
        with self.changed:
            now = self.open
        if now is None or now.record.sample != sample:
            remedy = f"sample {now.record.sample} is" if now else "start or reopen it"
            raise StateError(f"sample {sample}", "is not open", remedy)
        return now

    def check_free(self) -> None:
        if self.open:
            source = f"sample {self.open.record.sample}"
            raise StateError(source, "is still open", "finish or cancel it first")

    @contextmanager
    def change(self) -> Iterator[None]:
        """One transaction, in which `put` may be called. If it fails, nothing has changed."""
        with self.changed:
            before = self.open
            try:
                with self._store.database.transaction():
                    yield
            except BaseException:
                self.open = before
                raise
            self.announce()

    def edit(self, sample: int, edit: Callable[[Draft], Draft], key: str | None = None) -> None:
        """Replace the open sample with `edit` of it, in one change. A `key` acts once."""
        with self.change():
            if self._store.answer(key) is None:
                now = self.holding(sample)
                self.put(edit(now.draft), now.measured)
                self._store.answered(key, sample)

    def record(self, sample: int, revision: int | None = None) -> Record:
        """Return that revision, or else the sample as it stands if open, or else its latest."""
        with self.changed:
            if self.open and self.open.record.sample == sample and revision is None:
                return self.open.record
        return self._store.get(sample, revision)

    def put(self, draft: Draft, measured: Measured) -> None:
        self.open = Open(draft, measured, draft.assessed(measured))
        self._store.database.set_state(STATE, draft.model_dump_json())

    def clear(self) -> None:
        self.open = None
        self._store.database.set_state(STATE, None)

    def announce(self) -> None:
        with self.changed:
            self.version += 1
            self.changed.notify_all()


def stored_fields(store: Store, record: Record) -> Measured:
    return {
        entry.number: store.analyses.get(record.sample, entry.number, record.revision)[0]
        for entry in record.fields
    }
