"""Whether a store is whole, and whether it knows all that was given out in its name."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.release.record import Record
from vetcasa.store.analyses import measures_damaged
from vetcasa.store.database import DamagedError, how_to_recover
from vetcasa.store.revisions import note_damaged, read_revision
from vetcasa.store.safekeeping.delivered import RESULTS, list_delivered
from vetcasa.store.store import BACKUPS, Store
from vetcasa.store.summary import Summary

RECENT_DAYS = 30
_ZIP_END = "x'504b0506'"


def find_damage(store: Store, *, thorough: bool = False) -> Iterator[InputError]:
    """Give an error for each damaged part of the database, records first.

    SQLite does the work, so other threads run on. `thorough` also opens every record, every
    field's measures and all footage.
    """
    for check in (_check_records, _check_measures, _check_structure):
        try:
            yield from check(store, thorough)
        except DamagedError as error:
            yield error
    if thorough:
        yield from store.footage.damage()


def check_whole(store: Store) -> None:
    """Raise the first damage in the database."""
    for error in find_damage(store):
        raise error


def check_not_behind(store: Store, folders: Sequence[Path] = (), name: str | None = None) -> None:
    """Refuse a database that is older than the footage and results around it.

    It would give their numbers again. `folders` hold results, and `name` is the analyzer's.
    """
    if evidence := next(_evidence(store, folders, name), None):
        options: list[str | Path] = []
        for each in folders:
            if each.parent != store.folder and each.is_dir():
                options += ["--results", each]
        remedy = how_to_recover(store.folder, *options)
        if isinstance(evidence, Path) and store.folder not in evidence.parents:
            remedy = f"if this is another analyzer, give it a name of its own; otherwise {remedy}"
        cause = f"is empty or out of date, as it does not know of {evidence}"
        raise DamagedError(store.database.path, cause, remedy)


def _evidence(store: Store, folders: Sequence[Path], name: str | None) -> Iterator[Path | str]:
    # The service may be storing, so the database is asked after each file has been seen.
    last = store.numbers.last_sample
    names = {name, *store.names()}
    own = store.folder / RESULTS
    for folder in dict.fromkeys([own, *folders]):
        for file in list_delivered(folder, newest_days=RECENT_DAYS):
            latest = max(store.revisions(file.sample), default=0)
            coming = store.numbers.unused(file.sample, latest + 1)
            if file.sample > last() or file.revision >= coming:
                record = file.read()
                if record and (record.analyzer in names or (folder == own and not last())):
                    yield file.path
    # A kill can leave the footage of the one sample that was being stored.
    yield from (f"the footage of sample {n}" for n in store.footage.samples() if n > last() + 1)
    if store.database.value("SELECT 1 FROM state") is None:
        yield from (f"the footage of sample {n}" for n in store.footage.samples())
        yield from (store.folder / BACKUPS).glob("*.zip")


def _check_records(store: Store, thorough: bool) -> Iterator[DamagedError]:
    database = store.database
    query = (
        "SELECT json_valid(record) AND json_valid(summary) FROM revisions"
        " WHERE sample = ? AND revision = ?"
    )
    for key in database.rows("SELECT sample, revision FROM revisions ORDER BY sample, revision"):
        try:
            is_whole = database.value(query, *key)
            if thorough:
                read_revision(database, Record, *key)
                read_revision(database, Summary, *key)
        except DamagedError:
            is_whole = False
        if not is_whole:
            yield note_damaged(database, *key)


def _check_measures(store: Store, thorough: bool) -> Iterator[DamagedError]:
    """Damage before a value's last page breaks its chain of pages, so its end is enough to see."""
    database = store.database
    row = "FROM analyses WHERE sample = ? AND field = ? AND revision = ?"
    is_cut = f"SELECT length(measures) AND substr(measures, -22, 4) != {_ZIP_END} {row}"
    for key in database.rows("SELECT sample, field, revision FROM analyses ORDER BY 1, 2, 3"):
        try:
            # The service may have given up a draft since it was listed, so no row is no damage.
            is_damaged = database.value(is_cut, *key)
            if thorough and database.value(f"SELECT length(measures) {row}", *key):
                store.analyses.get(*key)
        except DamagedError:
            is_damaged = True
        if is_damaged:
            yield measures_damaged(database, *key[:2])


def _check_structure(store: Store, thorough: bool) -> Iterator[DamagedError]:
    database = store.database
    verdict = database.value(f"PRAGMA {'integrity' if thorough else 'quick'}_check(1)")
    if verdict != "ok":
        yield DamagedError(
            database.path, f"is damaged ({verdict.splitlines()[-1]})", database.remedy
        )
    texts = "SELECT 'entry ' || id FROM journal WHERE NOT json_valid(content)"
    texts += " UNION SELECT 'draft' FROM state WHERE name = 'bench' AND NOT json_valid(content)"
    for (part,) in database.rows(texts):
        yield DamagedError(database.path, f"its journal's {part} is damaged", database.remedy)
