"""The data folder: samples and their revisions, and the commands that made them."""

import json
import secrets
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from vetcasa.core.errors import InputError
from vetcasa.core.files import make_folder
from vetcasa.core.measures import MeasuredField
from vetcasa.release.record import Record
from vetcasa.store.analyses import Analyses
from vetcasa.store.clock import LabClock
from vetcasa.store.database import FILE_NAME, DamagedError, Database, how_to_recover
from vetcasa.store.footage import Footage
from vetcasa.store.journal import Journal
from vetcasa.store.numbers import Numbers
from vetcasa.store.outbox import Outbox
from vetcasa.store.revisions import read_revision
from vetcasa.store.standings import Standings
from vetcasa.store.summary import Summary, folded

COMMANDS_KEPT = 10_000
INBOX, BACKUPS, DAMAGED = "inbox", "backups", "damaged"
PLACES = "places"
"""The state that holds the analyzer's name and where it delivers, for a recovery."""
_RETESTS = (
    "sample IN (WITH RECURSIVE under(n) AS (SELECT sample FROM samples WHERE retest_of = ?"
    " UNION SELECT sample FROM samples JOIN under ON retest_of = n) SELECT n FROM under)"
)


def is_data_folder(folder: Path) -> bool:
    """Tell whether a store is or was there."""
    return (folder / FILE_NAME).is_file() or any(
        any(folder.glob(pattern))
        for pattern in (f"{BACKUPS}/*.zip", "footage/*/field-*", "results/????-??-??/*.json")
    )


class Store:
    """The data folder. Threads may share it, and other processes may read it meanwhile."""

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        if not create and not (folder / FILE_NAME).is_file():
            if is_data_folder(folder):
                raise InputError(folder, f"has lost its {FILE_NAME}", how_to_recover(folder))
            raise InputError(folder, "holds no samples", "give the service's --data-dir")
        make_folder(folder)
        self.folder = folder
        self.database = Database(folder / FILE_NAME, is_for_reading=not create)
        self.numbers = Numbers(self.database)
        self.clock = LabClock(self.database)
        self.journal = Journal(self.database, self.clock)
        self.standings = Standings(self.database, self.journal)
        self.analyses = Analyses(self.database)
        self.footage = Footage(self.database)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def own_name(self) -> str:
        """Return a lasting, random name for an analyzer that was given none."""
        if (name := self.database.state("analyzer")) is None:
            self.database.set_state("analyzer", name := f"VC-{secrets.token_hex(3).upper()}")
        return name

    def names(self) -> set[str]:
        """Return the names that the analyzer is known to have had."""
        names = [self.database.state("analyzer")]
        names.append(json.loads(self.database.state(PLACES) or "{}").get("analyzer"))
        for sample in self.matching(limit=1):
            with suppress(DamagedError):
                names.append(self.get(sample).analyzer)
        return set(filter(None, names))

    def outbox(self, channel: str) -> Outbox:
        return Outbox(self.database, self.standings, channel)

    def new_sample(self) -> int:
        """Return a sample number that was never given before."""
        with self.database.transaction():
            self.database.rows("INSERT INTO samples DEFAULT VALUES")
            return int(self.database.value("SELECT last_insert_rowid()"))

    def add(self, record: Record) -> Record:
        """Store a finished revision, and return it with its standing.

        That puts it in every outbox, with each other sample whose standing it changes.
        """
        record = record.with_standing(None)
        details, exam = record.details, record.entries.exam
        names = [details.animal, details.ejaculate, details.batch, details.operator]
        names += [str(record.sample), exam.owner if exam else ""]
        with self.database.transaction():
            related = self.standings.related(record)
            self.database.rows(
                "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?)",
                *(record.sample, record.revision, record.day.isoformat()),
                *(Summary.of(record).model_dump_json(), record.model_dump_json()),
            )
            self.database.rows(
                "UPDATE samples SET latest = last_insert_rowid(), day = ?, animal = ?, batch = ?,"
                " retest_of = ?, words = ? WHERE sample = ?",
                *(record.day.isoformat(), folded(details.animal)),
                *(folded(details.batch), details.retest_of, "\n".join(map(folded, names))),
                record.sample,
            )
            for part in record.pooled_from:
                self.database.rows("INSERT INTO parts VALUES (?, ?)", part.sample, record.sample)
            self.standings.stored(record, related)
            self.clock.remember()
            return self._with_standing(record)

    def pool_of(self, sample: int) -> int | None:
        """Return the pool that has this sample as a part, unless it was undone."""
        rows = self.database.rows("SELECT pool FROM parts WHERE sample = ?", sample)
        return next((pool for (pool,) in rows if self.standings.undone(pool) is None), None)

    def get(self, sample: int, revision: int | None = None) -> Record:
        """Return a sample's latest revision, unless another is named, with its standing now."""
        query = "SELECT max(revision) FROM revisions WHERE sample = ?"
        found = self.database.value(
            f"{query} AND revision = coalesce(?, revision)", sample, revision
        )
        if found is None:
            name = f"sample {sample}" + f", revision {revision}" * (revision is not None)
            raise InputError(name, "has no stored result", "check the number")
        return self._with_standing(read_revision(self.database, Record, sample, found))

    def revisions(self, sample: int) -> list[int]:
        query = "SELECT revision FROM revisions WHERE sample = ? ORDER BY revision"
        return [revision for (revision,) in self.database.rows(query, sample)]

    def _with_standing(self, record: Record) -> Record:
        return record.with_standing(self.standings.of(record.sample, record.revision))

    def field(self, record: Record, number: int) -> MeasuredField:
        """Return a field with its tracks and first frame, and without the operator's marks."""
        field, made_for = self.analyses.get(record.sample, number, record.revision)
        seen = self.footage.with_tracks(field.observation, record.sample, number, made_for)
        return replace(field, observation=seen)

    def search(self, text: str = "", **filters: Any) -> list[Summary]:
        """List the samples that `matching` finds, less any that is damaged."""
        found = []
        with self.database.changed:
            for sample in self.matching(text, **filters):
                with suppress(DamagedError):
                    revision = self.revisions(sample)[-1]
                    summary = read_revision(self.database, Summary, sample, revision)
                    standing = self.standings.of(sample, revision)
                    found.append(summary.model_copy(update={"standing": standing}))
        return found

    def matching(
        self,
        text: str = "",
        *,
        animal: str | None = None,
        day: date | None = None,
        first_day: date | None = None,
        last_day: date | None = None,
        retest_of: int | None = None,
        batch: str | None = None,
        before: int | None = None,
        limit: int = 50,
    ) -> list[int]:
        """List the numbers of finished samples, newest first.

        `text` is part of a name or number, in any case. Days are those of collection. `retest_of`
        finds retests of retests too, and `before` is a sample's number, for paging.
        """
        pairs = {
            "instr(words, ?)": folded(text) or None,
            "animal = ?": animal and folded(animal),
            "day = ?": day and day.isoformat(),
            "day >= ?": first_day and first_day.isoformat(),
            "day <= ?": last_day and last_day.isoformat(),
            _RETESTS: retest_of,
            "batch = ?": batch and folded(batch),
            "sample < ?": before,
        }
        tests = {test: value for test, value in pairs.items() if value is not None}
        where = " AND ".join(["latest", *tests])
        query = f"SELECT sample FROM samples WHERE {where} ORDER BY sample DESC LIMIT ?"
        return [sample for (sample,) in self.database.rows(query, *tests.values(), limit)]

    def day(self, day: date) -> list[Record]:
        """Return the latest revision of each sample collected on that day, less any damaged."""
        records = []
        with self.database.changed:  # one moment's standings, so that the doses add up
            for sample in reversed(self.matching(day=day, limit=-1)):
                with suppress(DamagedError):
                    records.append(self.get(sample))
        return records

    def answer(self, key: str | None) -> int | None:
        """Return what the command with this key answered, if it has been carried out."""
        return self.database.value("SELECT answer FROM commands WHERE key = ?", key)

    def answered(self, key: str | None, answer: int) -> None:
        """Record a command's answer. Call it in that transaction, so that no kill parts them."""
        if key is not None:
            self.database.rows("INSERT INTO commands VALUES (NULL, ?, ?)", key, answer)
            query = "DELETE FROM commands WHERE id <= last_insert_rowid() - ?"
            self.database.rows(query, COMMANDS_KEPT)
