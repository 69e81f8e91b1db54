"""A new database from the last good backup, what can be read of the old one, and result files."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vetcasa.core.errors import InputError
from vetcasa.core.files import make_folder, sync
from vetcasa.release.record import Record, Standing
from vetcasa.store.analyses import is_whole
from vetcasa.store.database import FILE_NAME, LOG_ENDS, DamagedError, Database, copy_files
from vetcasa.store.footage import SCRATCH
from vetcasa.store.lock import holding
from vetcasa.store.numbers import FLOOR
from vetcasa.store.revisions import read_revision
from vetcasa.store.safekeeping.checking import check_whole
from vetcasa.store.safekeeping.delivered import RESULTS, list_delivered, take_in
from vetcasa.store.safekeeping.rotation import list_backups
from vetcasa.store.store import BACKUPS, DAMAGED, PLACES, Store

RECORDS_COMPARED = 3
"""More than one, since a record of the old database may be damaged and still be read."""
_REVISION = "FROM revisions WHERE sample = ? AND revision = ?"
_Key = tuple[int, int]


@dataclass(frozen=True)
class Recovered:
    backup: Path | None
    """The one that it started from."""
    results: int
    """The revisions that were added to it."""
    samples: int
    notes: list[str]
    """What could not be made whole, a line each."""
    set_aside: Path | None
    """Where the old database is now."""


def recover(
    folder: Path,
    *,
    backup: Path | None = None,
    results: Sequence[Path] = (),
    analyzer: str | None = None,
) -> Recovered:
    """Rebuild a data folder's database. Nothing is deleted, and a kill leaves the old one.

    `results` are further folders of result files, with any automatic backups in them.
    """
    for each in results:
        if not each.is_dir():
            raise InputError(each, "is not a folder", "name a folder of result files")
    if not (backup or results or folder.is_dir()):
        raise InputError(folder, "has nothing to recover from", "give the service's --data-dir")
    with holding(folder):
        shutil.rmtree(scratch := folder / SCRATCH, ignore_errors=True)
        make_folder(scratch / "old")
        try:
            with closing(_Remains(copy_files(folder / FILE_NAME, scratch / "old"))) as remains:
                used, notes, added = _rebuild(folder, remains, backup, results, analyzer)
            set_aside = _replace(folder, scratch / FILE_NAME)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        with Store(folder) as store:
            store.footage.recount()
            samples = store.database.value("SELECT count(latest) FROM samples")
    return Recovered(used, added, samples, notes, set_aside)


class _Remains:
    """What can still be read of a database. It gives nothing where that fails."""

    def __init__(self, path: Path) -> None:
        self._database: Database | None = None
        with suppress(DamagedError):
            self._database = Database(path)

    def close(self) -> None:
        if self._database:
            self._database.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        with suppress(InputError):
            return self._database.rows(query, *values) if self._database else []
        return []

    def state(self, name: str) -> str | None:
        rows = self.rows("SELECT content FROM state WHERE name = ?", name)
        return rows[0][0] if rows and "\0" not in rows[0][0] else None

    def record(self, key: _Key) -> Record | None:
        with suppress(DamagedError):
            return read_revision(self._database, Record, *key) if self._database else None
        return None

    def standings(self) -> dict[_Key, Standing]:
        """Return the last standing of each revision whose standing has changed."""
        found = {}
        query = "SELECT sample, revision, CAST(standing AS BLOB) FROM changes ORDER BY id"
        for sample, revision, text in self.rows(query):
            with suppress(ValidationError):
                if text and (standing := Standing.model_validate_json(text)).update:
                    found[sample, revision] = standing
        return found


def _rebuild(
    folder: Path,
    remains: _Remains,
    backup: Path | None,
    results: Sequence[Path],
    analyzer: str | None,
) -> tuple[Path | None, list[str], int]:
    scratch, notes = folder / SCRATCH, list[str]()
    known = json.loads(remains.state(PLACES) or "{}")
    folders = [*results, *map(Path, known.get("folders", ()))]
    name = analyzer or known.get("analyzer") or remains.state("analyzer")
    name = name or _only_analyzer(folder, folders)
    used = _unpack_last_good(
        [backup] if backup else _automatic(folder, folders, name), scratch, remains, notes
    )
    if backup and not used:
        cause = "is damaged, or is of another store"
        raise InputError(backup, cause, "name another, or leave --backup out")
    with Store(scratch) as store:
        database = store.database
        store.clock.take_over(remains.state("clock"))
        folders += map(Path, json.loads(database.state(PLACES) or "{}").get("folders", ()))
        keys = remains.rows("SELECT sample, revision FROM revisions ORDER BY sample, revision")
        lacking = [key for key in keys if key[1] not in store.revisions(key[0])]
        with database.transaction():
            measured = _salvage(store, remains, lacking)
        if name and not database.state("analyzer"):
            database.set_state("analyzer", name)
        salvaged = {key: record for key in lacking if (record := remains.record(key))}
        names = {name, *store.names(), *_analyzers([folder / RESULTS])}
        folders = [folder / RESULTS, *folders]
        last, floor = json.loads(remains.state(FLOOR) or "[0, 0]")
        given = max([last, *_samples_on_disk(folder)]), floor
        intake = take_in(
            store,
            folders,
            names,
            salvaged=salvaged,
            logged=remains.standings(),
            measured=measured,
            given=given,
        )
        if not (used or intake.results):
            remedy = "give --backup or --results, or move the folder aside to start afresh"
            raise InputError(folder, "has nothing to recover from", remedy)
        notes += intake.notes
        notes += [
            f"sample {sample}, revision {revision} is damaged, and no copy was found"
            for sample, revision in lacking
            if revision not in store.revisions(sample)
        ]
        # Or else the clip of a sample that is lost could never be dropped in again.
        database.rows(
            "DELETE FROM commands WHERE key LIKE 'inbox %'"
            " AND answer NOT IN (SELECT sample FROM revisions)"
        )
        check_whole(store)
    return used, notes, intake.results


def _only_analyzer(folder: Path, folders: Sequence[Path]) -> str | None:
    for places in ([folder, folder / RESULTS], folders):
        backups = (each for place in places for each in list_backups(place / BACKUPS))
        names = [each.mark.analyzer for each in backups] or sorted(_analyzers(places))
        if len(set(names)) > 1 and places is folders:
            cause = f"these analyzers have files there: {', '.join(sorted(set(names)))}"
            raise InputError("--results", cause, "name one with --analyzer")
        if names:
            return names[-1]
    return None


def _analyzers(folders: Sequence[Path]) -> set[str]:
    """Return their names, from one whole file for each name that result files begin with."""
    names: dict[str, str] = {}
    for file in (file for folder in folders for file in list_delivered(folder)):
        prefix = file.path.name.partition("_")[0]
        if prefix not in names and (record := file.read()):
            names[prefix] = record.analyzer
    return set(names.values())


def _automatic(folder: Path, folders: Sequence[Path], name: str | None) -> list[Path]:
    """Newest first. The floor rises with each recovery, and the counts in between."""
    found = list_backups(folder / BACKUPS)
    for place in dict.fromkeys(folders):
        found += [each for each in list_backups(place / BACKUPS) if each.mark.analyzer == name]
    found.sort(key=lambda each: (each.mark.floor, each.mark.changes, each.mark.journal))
    return [each.path for each in reversed(found)]


def _unpack_last_good(
    backups: Sequence[Path], scratch: Path, remains: _Remains, notes: list[str]
) -> Path | None:
    for path in backups:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extract(FILE_NAME, scratch)
            with Store(scratch) as store:
                check_whole(store)
                if not _is_of_another(store, remains):
                    return path
            notes.append(f"{path} is of another store, and was passed over")
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, DamagedError):
            notes.append(f"{path} is damaged, and was passed over")
        for each in scratch.glob(f"{FILE_NAME}*"):
            each.unlink()
    return None


def _is_of_another(backup: Store, remains: _Remains) -> bool:
    """Tell whether the two gave their first shared numbers to different samples."""
    keys = backup.database.rows("SELECT sample, revision FROM revisions ORDER BY id")
    shared = (key for key in keys if remains.rows(f"SELECT 1 {_REVISION}", *key))
    agreements = []
    for ours in islice(filter(None, map(remains.record, shared)), RECORDS_COMPARED):
        theirs = backup.get(ours.sample, ours.revision)
        agreements.append((ours.finished_at, ours.details) == (theirs.finished_at, theirs.details))
    return bool(agreements) and not any(agreements)


def _salvage(store: Store, remains: _Remains, lacking: Sequence[_Key]) -> set[_Key]:
    """Copy all but the results, a row at a time. Returns the revisions that have their measures."""
    database = store.database

    def add_sample(sample: int) -> None:
        database.rows("INSERT OR IGNORE INTO samples (sample) VALUES (?)", sample)

    for (last,) in remains.rows("SELECT sample FROM samples ORDER BY sample DESC LIMIT 1"):
        add_sample(last)
    fields = remains.rows("SELECT sample, field, revision FROM analyses ORDER BY 1, 2, 3")
    row = "FROM analyses WHERE sample = ? AND field = ? AND revision = ?"
    for key in fields:
        is_stored = key[2] <= max(store.revisions(key[0]), default=0)
        if not (is_stored and database.value(f"SELECT 1 {row}", *key)):
            add_sample(key[0])
            found = remains.rows(f"SELECT measures {row}", *key)
            measures = found[0][0] if found and is_whole(found[0][0]) else b""
            database.rows("INSERT OR REPLACE INTO analyses VALUES (?, ?, ?, ?)", *key, measures)
    for entry in _journal(remains):
        if (same_id := database.rows("SELECT * FROM journal WHERE id = ?", entry[0])) != [entry]:
            number = None if same_id else entry[0]
            database.rows("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)", number, *entry[1:])
    for command in remains.rows("SELECT key, answer FROM commands ORDER BY id"):
        database.rows("INSERT OR IGNORE INTO commands VALUES (NULL, ?, ?)", *command)
    for (channel,) in remains.rows("SELECT channel FROM outbox"):
        store.outbox(channel)
    for name in ("analyzer", "lab_name", PLACES):
        if content := remains.state(name):
            database.set_state(name, content)
    if remains.state("lab_name") is not None:  # then it can tell that no sample is open
        database.set_state("bench", remains.state("bench"))
    return set(lacking) if fields else set()


def _journal(remains: _Remains) -> Iterator[tuple[Any, ...]]:
    query = "SELECT * FROM journal WHERE id = ? AND json_valid(content)"
    for (last,) in remains.rows("SELECT seq FROM sqlite_sequence WHERE name = 'journal'"):
        for number in range(1, last + 1):
            yield from remains.rows(query, number)


def _samples_on_disk(folder: Path) -> Iterator[int]:
    paths = (path for kind in ("footage", "stills") for path in (folder / kind).glob("*"))
    return (int(path.name) for path in paths if path.name.isdecimal())


def _replace(folder: Path, rebuilt: Path) -> Path | None:
    old, aside = folder / FILE_NAME, None
    if any(each.stat().st_size for each in folder.glob(f"{FILE_NAME}*")):
        aside = next(path for n in count(1) if not (path := folder / DAMAGED / str(n)).exists())
        make_folder(aside)
        copy_files(old, aside)
        for path in (*aside.iterdir(), aside):
            sync(path)
    for end in LOG_ENDS:  # the old log would be played into the new file
        old.with_name(FILE_NAME + end).unlink(missing_ok=True)
    sync(folder)
    sync(rebuilt)
    rebuilt.replace(old)
    sync(folder)
    return aside
