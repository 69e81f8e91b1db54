"""The results and changes of standing that one channel has yet to deliver, in their order."""

import time

from vetcasa.release.record import Record
from vetcasa.store.database import DamagedError, Database
from vetcasa.store.revisions import read_revision
from vetcasa.store.standings import Change, Standings

FILES = "files"
FILES_LEAD_S = 2
"""How long a channel waits for files that are not being written."""


class Outbox:
    """One channel's undelivered results. A new channel starts with the next, not the whole past.

    A revision comes again whenever its standing changes, with a higher `standing.update`.
    """

    def __init__(self, database: Database, standings: Standings, channel: str) -> None:
        self._database, self._standings, self._channel = database, standings, channel
        self._stalled: tuple[int | None, float] = None, 0
        if self._delivered() is None:
            query = "INSERT OR IGNORE INTO outbox SELECT ?, coalesce(max(id), 0) FROM changes"
            database.rows(query, channel)

    def next(self, timeout_s: float = 0) -> Record | None:
        """Return the oldest waiting result. It is given again until `done` is told of it.

        A damaged one is passed over. The status names it, and a recovery sends it.
        """
        with self._database.changed:
            while change := self._database.changed.wait_for(self._oldest, timeout_s):
                try:
                    record = read_revision(self._database, Record, change.sample, change.revision)
                    return record.with_standing(change.standing)
                except DamagedError:
                    self._pass(change)
        return None

    def next_filed(self) -> Record | None:
        """Return the oldest waiting result once it is in a file, from which it can be recovered."""
        filed, change = self._delivered(FILES), self._oldest()
        if change and filed is not None and filed < change.cursor:
            if self._stalled[0] != filed:
                self._stalled = filed, time.monotonic()
            if time.monotonic() < self._stalled[1] + FILES_LEAD_S:
                return None
        return self.next() if change else None

    def done(self, record: Record) -> None:
        """Note a delivery. Only the oldest can be done, so no acknowledgement skips a result."""
        with self._database.transaction():
            oldest = self._oldest()
            if oldest and record.edition == (
                oldest.sample,
                oldest.revision,
                oldest.standing.update,
            ):
                self._pass(oldest)

    def waiting(self) -> int:
        query = "SELECT count(*) FROM changes WHERE id > ?"
        return int(self._database.value(query, self._delivered()))

    def _pass(self, change: Change) -> None:
        update = "UPDATE outbox SET delivered = ? WHERE channel = ?"
        self._database.rows(update, change.cursor, self._channel)

    def _delivered(self, channel: str | None = None) -> int | None:
        query = "SELECT delivered FROM outbox WHERE channel = ?"
        return self._database.value(query, channel or self._channel)

    def _oldest(self) -> Change | None:
        cursor = self._delivered()
        return None if cursor is None else next(iter(self._standings.since(cursor, 1)), None)
