"""The result files that have been delivered, and taking in what they know and a store does not."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from vetcasa.release.record import Record, Standing
from vetcasa.store.outbox import FILES
from vetcasa.store.standings import LABEL
from vetcasa.store.store import Store
from vetcasa.store.summary import Summary

RESULTS = "results"
_NAME = re.compile(r"(?:[^_.]*_)?(\d{6,18})_r(\d{1,18})(?:[_.].*)?")
_Key = tuple[int, int]


@dataclass(frozen=True)
class Delivered:
    path: Path
    sample: int
    revision: int

    def read(self) -> Record | None:
        record = read_record(self.path)
        return record if record and record.edition[:2] == (self.sample, self.revision) else None


@dataclass
class Intake:
    """What a store took in."""

    results: int = 0
    notes: list[str] = field(default_factory=list)
    """What could not be made whole, a line each."""


def read_record(path: Path) -> Record | None:
    """Return a result file's record, or None if it is missing or damaged."""
    with suppress(FileNotFoundError, ValidationError):
        return Record.model_validate_json(path.read_bytes())
    return None


def list_delivered(folder: Path, newest_days: int | None = None) -> Iterator[Delivered]:
    """Give the result files in a folder, or those in the days' folders that changed last."""
    days = sorted(filter(Path.is_dir, folder.glob("????-??-??")), key=lambda d: -d.stat().st_mtime)
    for day in days[:newest_days]:
        for path in day.glob("*.json"):
            if (numbers := _NAME.fullmatch(path.stem)) and path.is_file():
                yield Delivered(path, int(numbers[1]), int(numbers[2]))


def take_in(
    store: Store,
    folders: Sequence[Path],
    names: Collection[str | None],
    *,
    salvaged: dict[_Key, Record] | None = None,
    logged: dict[_Key, Standing] | None = None,
    measured: Collection[_Key] = (),
    given: _Key | None = None,
) -> Intake:
    """Add the delivered results that the store lacks, and bring every standing up to theirs.

    Only the results of analyzers in `names` count. `salvaged` are further records, `logged` are
    standings that may have reached no file, and `measured` are the revisions whose measures the
    store has been given. `given` are the highest sample and revision that it is known to have
    given out, if its numbers have yet to move on.
    """
    intake, database, salvaged = Intake(), store.database, salvaged or {}
    files, past = _newest_copies(store, folders, names, intake)
    told = {key: standing for key, (_, standing) in files.items() if standing}
    for key, later in (logged or {}).items():
        if later.update > getattr(told.get(key), "update", 0):
            told[key] = later
    store.outbox(FILES)
    with database.transaction():
        cursor = database.value("SELECT coalesce(max(id), 0) FROM changes")
        for key in sorted(files.keys() | salvaged.keys()):
            if key[1] not in store.revisions(key[0]):
                record = salvaged.get(key) or files[key][0].read()
                if record and _add(store, record, intake) and key not in measured:
                    for entry in record.fields:
                        store.analyses.note_lost(record.sample, entry.number, record.revision)
        told = {key: each for key, each in told.items() if key[1] in store.revisions(key[0])}
        for key, standing in told.items():
            _note_events(store, key, standing, intake)
        _settle_draft(store, intake)
        if given or intake.results or past[1] >= store.numbers.floor()[1]:
            store.numbers.skip(*map(max, past, given or past))
        _restate(store, cursor, told)
    return intake


def _newest_copies(
    store: Store, folders: Sequence[Path], names: Collection[str | None], intake: Intake
) -> tuple[dict[_Key, tuple[Delivered, Standing | None]], tuple[int, int]]:
    """Return each result's best file, and the highest sample and revision or update in any."""
    files: dict[_Key, tuple[Delivered, Standing | None]] = {}
    past, unread = (0, 0), []
    for folder in dict.fromkeys(folders):
        for file in list_delivered(folder):
            key, record = (file.sample, file.revision), file.read()
            if record and record.analyzer not in names:
                continue
            update = record.edition[2] if record else 0
            past = max(past[0], file.sample), max(past[1], file.revision, update)
            if record is None:
                unread.append(file)
            elif key not in files or update > getattr(files[key][1], "update", 0):
                files[key] = file, record.standing
    intake.notes += [
        f"{file.path} is damaged"
        for file in unread
        if (file.sample, file.revision) not in files
        and file.revision not in store.revisions(file.sample)
    ]
    return files, past


def _add(store: Store, record: Record, intake: Intake) -> bool:
    database, sample, revision = store.database, record.sample, record.revision
    if lost := [part.sample for part in record.pooled_from if not store.revisions(part.sample)]:
        intake.notes.append(f"pool {sample} was left out, as its part {lost[0]} was not found")
        return False
    database.rows("INSERT OR IGNORE INTO samples (sample) VALUES (?)", sample)
    if revision > max(store.revisions(sample), default=0):
        store.add(record)
    else:  # the store went on from a backup that was made before this one
        record = record.with_standing(None)
        texts = Summary.of(record).model_dump_json(), record.model_dump_json()
        row = sample, revision, record.day.isoformat(), *texts
        database.rows("INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?)", *row)
        store.standings.restate(sample, revision, store.standings.derived(sample, revision), 0)
    intake.results += 1
    return True


def _note_events(store: Store, key: _Key, told: Standing, intake: Intake) -> None:
    """Journal the labels and the undone pools that a standing shows. They are in no record."""
    sample, standings = key[0], store.standings
    for revision in (each for each in told.void_labels if each not in standings.labelled(sample)):
        content = {"revision": revision, "for_release": True, "doses": None}
        store.journal.add(LABEL, str(sample), content)
    is_pool = told.state == "superseded" and told.by is None
    if is_pool and standings.undone(sample) is None and store.get(sample).pooled_from:
        standings.undo_pool(sample, told.reason.partition(": ")[2] or told.reason)
    if told.by and not store.revisions(told.by):
        intake.notes.append(f"sample {sample} was {told.state} by {told.by}, which was not found")


def _settle_draft(store: Store, intake: Intake) -> None:
    """Clear the bench of a draft that has been finished since, or has lost its measures."""
    draft = None
    with suppress(ValueError):
        kept = json.loads(store.database.state("bench") or "")
        draft = kept.get("record", kept)  # version 0.1.0 kept it within a record
    if draft:
        sample, revision = draft["sample"], draft["revision"]
        last = max(store.revisions(sample), default=0)
        try:
            if revision > last:
                store.database.rows("INSERT OR IGNORE INTO samples (sample) VALUES (?)", sample)
                for entry in draft["fields"]:
                    store.analyses.get(sample, entry["number"], revision)
                store.standings.note_bench(sample, revision)
                return
        except ValueError:
            intake.notes.append(f"the open sample {sample} was given up, as its measures are lost")
        store.analyses.discard(sample, after=last)
    store.database.set_state("bench", None)
    store.standings.note_bench(None)


def _restate(store: Store, cursor: int, told: dict[_Key, Standing]) -> None:
    """Replace the standings that were passed through on the way with the one that each has now.

    No reader must hear that semen is for release, and then that it went into a pool long ago.
    """
    database, standings = store.database, store.standings
    query = "SELECT sample, revision FROM changes WHERE id > ? GROUP BY 1, 2 ORDER BY max(id)"
    changed: Iterable[_Key] = database.rows(query, cursor)
    database.rows("DELETE FROM changes WHERE id > ?", cursor)
    behind = [key for key, each in told.items() if each.update > standings.of(*key).update]
    now = {key: standings.derived(*key) for key in [*changed, *behind]}
    for key in sorted(now, key=lambda key: now[key].state == "for_release"):
        before, standing = told.get(key), now[key]
        if before and before.model_copy(update={"update": standing.update}) == standing:
            standings.restate(*key, standing, max(before.update, standings.of(*key).update))
        else:
            standings.restate(*key, standing, store.numbers.unused(key[0], 0))
