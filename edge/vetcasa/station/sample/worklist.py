"""The samples that are still to be run. The list lives in the journal, and so survives a restart.

A row is struck off only by a sample that has its values, or that was shown them.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from vetcasa.core.errors import InputError
from vetcasa.core.settings import refusing
from vetcasa.formats.worklist import MAX_ROWS, SOURCE, read_worklist
from vetcasa.results.entered import Details
from vetcasa.store import Store, folded

KIND = "worklist"


@dataclass(frozen=True)
class Imported:
    """What became of a file's rows."""

    added: int
    changed: int
    """Rows that were waiting with other values."""
    already_run: int


@dataclass
class _Rows:
    by_id: dict[int, Details]
    taken: dict[int, tuple[int | None, str]]
    """The sample that struck off each row, and on which day."""

    def waiting(self) -> dict[int, Details]:
        return {number: row for number, row in self.by_id.items() if number not in self.taken}

    def taken_by(self, sample: int) -> dict[int, Details]:
        return {n: self.by_id[n] for n, (by, _) in self.taken.items() if by == sample}


class Worklist:
    """Call `filled`, `follow` and `release` in the transaction that changes the sample."""

    def __init__(self, store: Store, check: Callable[[Details], Details]) -> None:
        """`check` raises InputError for details that could not be started."""
        self._store, self._check = store, check

    def load(self, content: bytes) -> Imported:
        """Add the rows of a CSV or Excel file, as `add` does."""
        return self.add({f"{SOURCE}, line {n}": row for n, row in read_worklist(content).items()})

    def add(self, by_source: Mapping[str, Details | dict[str, Any]]) -> Imported:
        """Add rows to the list, or with one bad row refuse them all, naming its key.

        A row with the names of one that waits replaces it. One that was run today stays off.
        """
        if len(by_source) > MAX_ROWS:
            raise InputError(SOURCE, f"has over {MAX_ROWS:,} rows", "send one day's samples")
        given = [self._checked(source, row) for source, row in by_source.items()]
        added = changed = already_run = 0
        with self._store.database.transaction():
            rows, today = self._read(), self._today()
            next_id = max(rows.by_id, default=-1) + 1
            for number in [number for number, (_, day) in rows.taken.items() if day != today]:
                del rows.by_id[number], rows.taken[number]
            namesakes: dict[object, list[int]] = {}
            for number, row in rows.by_id.items():
                namesakes.setdefault(_names(row), []).append(number)
            for row in given:
                if not (known := namesakes.get(_names(row))):
                    rows.by_id[next_id + added] = row
                    added += 1
                elif (number := known.pop(0)) in rows.taken:
                    already_run += 1
                else:
                    changed += rows.by_id[number] != row
                    rows.by_id[number] = row
            self._write(rows)
        return Imported(added, changed, already_run)

    def clear(self) -> None:
        """Remove the rows that wait."""
        with self._store.database.transaction():
            rows = self._read()
            self._write(_Rows({number: rows.by_id[number] for number in rows.taken}, rows.taken))

    def waiting(self) -> dict[int, Details]:
        """Return the rows that are still to be run, by their ids."""
        return self._read().waiting()

    def uses(self) -> Iterator[tuple[str, Details]]:
        return ((f"{row.animal} on the worklist", row) for row in self.waiting().values())

    def filled(self, details: Details, shown: int | None) -> tuple[Details, int | None]:
        """Find a new sample's row, and give the sample the row's values wherever it has none.

        `shown` is the row that the client has put before the operator, whose word then stands.
        """
        rows = _named(self.waiting(), details)
        if shown in rows or not rows:
            return details, shown if rows else None
        number, row = next(iter(rows.items()))
        given = details.model_dump(exclude_unset=True, exclude_none=True)
        brought = row.model_dump(
            exclude_unset=True, exclude={"species"} if details.protocol else None
        )
        return Details(**brought | given), number

    def follow(
        self, sample: int, details: Details, shown: int | None, before: Details | None = None
    ) -> None:
        """Strike off the row of a sample that is started, or whose names were other `before`."""
        if before and _names(before) == _names(details):
            return
        rows = self._read()
        held = rows.taken_by(sample)
        mine = _named(held | rows.waiting(), details)
        fitting = (
            n for n, row in mine.items() if n in held or _shared(row, details) == _given(row)
        )
        number = shown if shown in mine else next(fitting, None)
        if [*held] != ([] if number is None else [number]):
            taken = {n: by for n, by in rows.taken.items() if n not in held}
            self._write_taken(
                taken if number is None else taken | {number: (sample, self._today())}
            )

    def left_over(self, sample: int, renamed: Details) -> set[str]:
        """Name the values that a renamed sample still has from a row that is no longer its own."""
        rows = self._read()
        held = rows.taken_by(sample)
        if not held or _named(held, renamed):
            return set()
        (old,) = held.values()
        new = next(iter(_named(rows.waiting(), renamed).values()), None)
        kept = _shared(old, renamed) - {"animal", "ejaculate"}
        return kept - _shared(new, renamed) if new else kept

    def release(self, sample: int) -> None:
        """Put back the row that a cancelled sample struck off."""
        taken = self._read().taken
        if (others := {n: by for n, by in taken.items() if by[0] != sample}) != taken:
            self._write_taken(others)

    def _checked(self, source: str, row: Details | dict[str, Any]) -> Details:
        with refusing(source, "correct that row"):
            details = Details.model_validate(row)
        try:
            return self._check(details)
        except InputError as error:
            raise InputError(source, f"{error.source}: {error.cause}", error.remedy) from error

    def _today(self) -> str:
        return self._store.clock.read()[0].date().isoformat()

    def _read(self) -> _Rows:
        kept = self._store.journal.latest(KIND)
        if (listed := kept.get("rows")) is None:
            return _Rows({}, {})
        rows = [Details(**row) for row in listed.content["rows"]]
        by_id = dict(zip(listed.content.get("ids", range(len(rows))), rows, strict=True))
        if (started := kept.get("started")) is None or started.id < listed.id:
            return _Rows(by_id, {})
        # Version 0.1.0 noted neither the samples nor their days.
        unknown = [(None, started.at.date().isoformat())] * len(started.content["rows"])
        takers = [(sample, day) for sample, day in started.content.get("by", unknown)]
        return _Rows(by_id, dict(zip(started.content["rows"], takers, strict=True)))

    def _write(self, rows: _Rows) -> None:
        listed = [row.model_dump(mode="json", exclude_unset=True) for row in rows.by_id.values()]
        self._store.journal.add(KIND, "rows", {"rows": listed, "ids": [*rows.by_id]})
        self._write_taken(rows.taken)

    def _write_taken(self, taken: dict[int, tuple[int | None, str]]) -> None:
        self._store.journal.add(KIND, "started", {"rows": [*taken], "by": [*taken.values()]})


def _names(row: Details) -> tuple[str, str, int | None]:
    return folded(row.animal), folded(row.ejaculate), row.retest_of


def _named(rows: dict[int, Details], details: Details) -> dict[int, Details]:
    """The rows that these details may mean: those with their ejaculate, then those with none.

    Among each, a retest's row comes last unless the details say that they are of that retest.
    """
    ordered = sorted(rows.items(), key=lambda item: item[1].retest_of != details.retest_of)
    return {
        number: row
        for ejaculate in (folded(details.ejaculate), "")
        for number, row in ordered
        if _names(row)[:2] == (folded(details.animal), ejaculate)
        and details.retest_of in (None, row.retest_of)
    }


def _given(row: Details) -> set[str]:
    """Name what a row says of the semen."""
    return row.model_fields_set - {"operator", "note"}


def _shared(row: Details, details: Details) -> set[str]:
    """Name the row's values that the details have too."""
    return {
        name
        for name in _given(row)
        if folded(str(getattr(row, name))) == folded(str(getattr(details, name)))
    }
