"""Settings, checks and whatever else must leave a trace. Entries are added and never changed."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from vetcasa.store.clock import LabClock
from vetcasa.store.database import Database

_COLUMNS = "id, at, kind, name, operator, content"


@dataclass(frozen=True)
class JournalEntry:
    id: int
    at: datetime
    kind: str
    name: str
    operator: str
    content: dict[str, Any]


class Journal:
    def __init__(self, database: Database, clock: LabClock) -> None:
        self._database, self._clock = database, clock

    def add(
        self, kind: str, name: str, content: dict[str, Any], operator: str = ""
    ) -> JournalEntry:
        at, text = self._clock.read()[0].isoformat(), json.dumps(content, allow_nan=False)
        with self._database.transaction():
            query = "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?)"
            self._database.rows(query, at, kind, name, operator, text)
            return self._select("id = last_insert_rowid()")[0]

    def latest(self, kind: str) -> dict[str, JournalEntry]:
        """Return the last entry under each name, oldest first."""
        last = "id IN (SELECT max(id) FROM journal WHERE kind = ? GROUP BY name) ORDER BY id"
        return {entry.name: entry for entry in self._select(last, kind)}

    def history(
        self, kind: str | None = None, name: str | None = None, limit: int = 1000
    ) -> list[JournalEntry]:
        """Return the entries of that kind and name, newest first."""
        pairs = {"kind = ?": kind, "name = ?": name}
        tests = {test: value for test, value in pairs.items() if value is not None}
        where = " AND ".join(tests) or "TRUE"
        return self._select(f"{where} ORDER BY id DESC LIMIT ?", *tests.values(), limit)

    def _select(self, where: str, *values: object) -> list[JournalEntry]:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM journal WHERE {where}", *values)
        return [
            JournalEntry(
                number, datetime.fromisoformat(at), kind, name, operator, json.loads(content)
            )
            for number, at, kind, name, operator, content in rows
        ]
