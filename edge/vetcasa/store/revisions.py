"""Reading a stored revision. One that is damaged is named, and costs no other."""

from typing import TypeVar

from pydantic import ValidationError

from vetcasa.release.record import Record
from vetcasa.store.database import DamagedError, Database
from vetcasa.store.summary import Summary

T = TypeVar("T", Record, Summary)


def read_revision(database: Database, kind: type[T], sample: int, revision: int) -> T:
    """Return a stored revision's record or summary, without standing. Raises `DamagedError`."""
    column = "record" if kind is Record else "summary"
    query = f"SELECT CAST({column} AS BLOB) FROM revisions WHERE sample = ? AND revision = ?"
    try:
        found = kind.model_validate_json(database.value(query, sample, revision) or b"")
    except (DamagedError, ValidationError) as error:
        raise note_damaged(database, sample, revision) from error
    if (found.sample, found.revision) != (sample, revision):
        raise note_damaged(database, sample, revision)
    return found


def note_damaged(database: Database, sample: int, revision: int) -> DamagedError:
    source = f"sample {sample}, revision {revision}"
    error = DamagedError(source, "its record is damaged", database.remedy)
    database.damage[error.source] = error
    return error
