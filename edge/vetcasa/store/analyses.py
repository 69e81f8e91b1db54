"""Each field's measures. They are small, are kept for good, and suffice to assess it again."""

import io
import zipfile
from dataclasses import fields, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from vetcasa.core.errors import InputError
from vetcasa.core.measures import MeasuredField, Motility
from vetcasa.core.notices import Notice
from vetcasa.core.records import Census, Observation
from vetcasa.core.tracks import Tracks
from vetcasa.results.sample import Sample
from vetcasa.store.database import DamagedError, Database

_HEADER = TypeAdapter(tuple[dict[str, Any], dict[str, Any], Census | None, tuple[Notice, ...]])
_ELSEWHERE = ("tracks", "first_frame", "census")


class Analyses:
    """The stored measures of fields. Their tracks and first frames are with the footage."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, sample: int, field: int, revision: int, measured: MeasuredField) -> None:
        query = "INSERT INTO analyses VALUES (?, ?, ?, ?)"
        self._database.rows(query, sample, field, revision, _pack(measured))

    def get(self, sample: int, field: int, revision: int) -> tuple[MeasuredField, int]:
        """Return the analysis that holds in a revision, and the revision that it was made for."""
        rows = self._database.rows(
            "SELECT measures, revision FROM analyses WHERE sample = ? AND field = ?"
            " AND revision <= ? ORDER BY revision DESC LIMIT 1",
            *(sample, field, revision),
        )
        if not rows:
            raise InputError(f"sample {sample}", f"has no field {field}", "check the number")
        if not rows[0][0]:
            cause = f"the measures of field {field} were not recovered"
            raise InputError(f"sample {sample}", cause, "analyse it again, if its clips are kept")
        try:
            return _unpack(rows[0][0]), rows[0][1]
        except Exception as error:  # NumPy and zipfile have many kinds for a damaged archive
            raise measures_damaged(self._database, sample, field) from error

    def note_lost(self, sample: int, field: int, revision: int) -> None:
        """Keep an earlier revision's measures from standing in for ones that are lost."""
        query = "INSERT OR IGNORE INTO analyses VALUES (?, ?, ?, x'')"
        self._database.rows(query, sample, field, revision)

    def attach(self, sample: Sample) -> Sample:
        """Return the sample with the stored measures of its fields."""
        numbers = [entry.number for entry in sample.fields]
        measured = {n: self.get(sample.sample, n, sample.revision)[0] for n in numbers}
        return sample.changed(measured=measured)

    def discard(self, sample: int, after: int) -> None:
        """Delete the analyses of a draft that was given up. `after` is the last stored revision."""
        query = "DELETE FROM analyses WHERE sample = ? AND revision > ?"
        self._database.rows(query, sample, after)


def is_whole(content: bytes) -> bool:
    """Tell whether stored measures still have their checksums."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return archive.testzip() is None
    except Exception:  # as in `Analyses.get`
        return False


def measures_damaged(database: Database, sample: int, field: int) -> DamagedError:
    source = f"sample {sample}, field {field}"
    return DamagedError(source, "its measures are damaged", database.remedy)


def _pack(measured: MeasuredField) -> bytes:
    arrays: dict[str, Any] = {}
    plain: tuple[dict[str, Any], dict[str, Any]] = ({}, {})
    parts: tuple[Observation | Motility, ...] = measured.observation, measured.motility
    for index, part in enumerate(parts):
        for name in (field.name for field in fields(part) if field.name not in _ELSEWHERE):
            value = getattr(part, name)
            if isinstance(value, np.ndarray):
                arrays[f"{index}.{name}"] = value
            else:
                plain[index][name] = value.item() if isinstance(value, np.generic) else value
    header = _HEADER.dump_json((*plain, measured.observation.census, measured.notices))
    np.savez_compressed(file := io.BytesIO(), header=np.frombuffer(header, np.uint8), **arrays)
    return file.getvalue()


def _unpack(content: bytes) -> MeasuredField:
    with np.load(io.BytesIO(content)) as file:
        arrays = dict(file)
    seen, motion, census, notices = _HEADER.validate_json(arrays.pop("header").tobytes())
    seen = {name: tuple(value) if type(value) is list else value for name, value in seen.items()}
    for key, array in arrays.items():
        index, name = key.split(".")
        (seen, motion)[int(index)][name] = array
    observation = replace(Observation(tracks=Tracks(), **seen), census=census)
    return MeasuredField(observation, Motility(**motion), notices)
