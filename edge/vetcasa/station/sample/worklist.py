"""The samples that are still to be run today. The list survives a restart."""

import threading
from collections.abc import Callable

from vetcasa.core.errors import InputError
from vetcasa.core.settings import refusing
from vetcasa.formats.worklist import SOURCE, read_worklist
from vetcasa.results.entered import Details
from vetcasa.store import Journal

KIND = "worklist"


class Worklist:
    def __init__(self, journal: Journal, check: Callable[[Details], object] | None = None) -> None:
        """`check` raises InputError for details that could not be started."""
        self._journal, self._check = journal, check
        self._lock = threading.Lock()
        kept = journal.latest(KIND)
        rows, started = kept.get("rows"), kept.get("started")
        self._rows = [Details(**row) for row in rows.content["rows"]] if rows else []
        is_current = rows and started and started.id > rows.id
        progress = started.content if started and is_current else {"rows": [], "last": None}
        self._started: list[int] = progress["rows"]
        self._last: int | None = progress["last"]
        """The row of the latest sample, if it had one."""

    def load(self, content: bytes) -> list[Details]:
        """Replace the list with a CSV file's, or with one bad row refuse it whole."""
        rows = []
        for line, row in read_worklist(content).items():
            source = f"{SOURCE}, line {line}"
            with refusing(source, "correct that row"):
                rows.append(Details.model_validate(row))
            try:
                if self._check:
                    self._check(rows[-1])
            except InputError as error:
                raise InputError(source, f"{error.source}: {error.cause}", error.remedy) from error
        self._replace(rows)
        return rows

    def clear(self) -> None:
        self._replace([])

    def waiting(self) -> list[Details]:
        with self._lock:
            started = set(self._started)
            return [row for at, row in enumerate(self._rows) if at not in started]

    def started(self, details: Details) -> None:
        """Strike off its row, if it has one."""
        with self._lock:
            waiting = sorted(set(range(len(self._rows))) - set(self._started))
            if (at := self._row_of(details, waiting)) is not None:
                self._keep([*self._started, at], at)
            elif self._last is not None:
                self._keep(self._started, None)

    def cancelled(self, details: Details) -> None:
        """Put back the row that this sample, the latest, struck off."""
        with self._lock:
            if self._last is not None and self._row_of(details, [self._last]) is not None:
                self._keep([row for row in self._started if row != self._last], None)

    def _row_of(self, details: Details, among: list[int]) -> int | None:
        for ejaculate in (details.ejaculate, ""):
            for at in among:
                row = self._rows[at]
                wanted = details.animal.casefold(), ejaculate.casefold()
                if (row.animal.casefold(), row.ejaculate.casefold()) == wanted:
                    return at
        return None

    def _keep(self, started: list[int], last: int | None) -> None:
        self._journal.add(KIND, "started", {"rows": started, "last": last})
        self._started, self._last = started, last

    def _replace(self, rows: list[Details]) -> None:
        content = {"rows": [row.model_dump(mode="json", exclude_unset=True) for row in rows]}
        with self._lock:
            self._journal.add(KIND, "rows", content)
            self._rows, self._started, self._last = rows, [], None
