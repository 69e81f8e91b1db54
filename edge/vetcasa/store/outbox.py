"""The results that one channel has yet to deliver, in the order in which they were stored."""

from vetcasa.release.record import Record
from vetcasa.store.database import Database

_WAITING = "FROM revisions WHERE id > (SELECT delivered FROM outbox WHERE channel = ?)"


class Outbox:
    """One channel's undelivered results. A new channel starts with the next, not the whole past."""

    def __init__(self, database: Database, channel: str) -> None:
        self._database, self._channel = database, channel
        if database.value("SELECT 1 FROM outbox WHERE channel = ?", channel) is None:
            query = "INSERT OR IGNORE INTO outbox SELECT ?, coalesce(max(id), 0) FROM revisions"
            database.rows(query, channel)

    def next(self, timeout_s: float = 0) -> Record | None:
        """Return the oldest waiting result. It is given again until `done` is told of it."""
        query = f"SELECT record {_WAITING} ORDER BY id LIMIT 1"
        with self._database.changed:
            text = self._database.changed.wait_for(
                lambda: self._database.value(query, self._channel), timeout_s
            )
        return Record.model_validate_json(text) if text else None

    def done(self, record: Record) -> None:
        """Note a delivery. Only the oldest can be done, so no acknowledgement skips a result."""
        query = f"SELECT id, sample, revision {_WAITING} ORDER BY id LIMIT 1"
        with self._database.transaction():
            for number, *oldest in self._database.rows(query, self._channel):
                if oldest == [record.sample, record.revision]:
                    update = "UPDATE outbox SET delivered = ? WHERE channel = ?"
                    self._database.rows(update, number, self._channel)

    def waiting(self) -> int:
        return int(self._database.value(f"SELECT count(*) {_WAITING}", self._channel))
