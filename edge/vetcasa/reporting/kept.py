"""What a folder of results keeps of its sample: enough to assess it again with no video."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vetcasa.core.errors import InputError
from vetcasa.core.measures import MeasuredField
from vetcasa.core.results import Method, SampleResult
from vetcasa.formats.kept import read_kept
from vetcasa.profiles import Species
from vetcasa.reporting.folder import RESULT, kept_path
from vetcasa.results.sample import Sample

_SETTINGS = {"details", "protocol", "species", "chamber", "is_state_known"}


@dataclass(frozen=True)
class KeptField:
    field: MeasuredField
    """With its tracks, registration and first frame."""
    sample: Sample
    """The settings, with no fields."""
    method: Method


def kept_contents(sample: Sample, method: Method, result: SampleResult) -> list[dict[str, Any]]:
    """Return the content of each field's kept file."""
    shared = {
        "settings": sample.model_dump_json(include=_SETTINGS),
        "method": method,
        "fields": len(sample.fields),
        "result": _digest(result.to_json()),
    }
    return [shared | {"number": n, "field": field} for n, field in sample.measured.items()]


def read_kept_field(path: Path) -> KeptField:
    """Read one field's kept file. Raises `InputError`."""
    return _as_field(read_kept(path))


def read_kept_fields(folder: Path) -> list[KeptField]:
    """Read every field of a result, those that were left out too. Raises `InputError`."""
    if not (folder / RESULT).is_file():
        cause = f"holds no {RESULT}" if folder.exists() else "does not exist"
        raise InputError(folder, cause, "name the folder that an analysis wrote")
    if not any(folder.glob("field-*.kept.npz")):
        cause = "has no field-N.kept.npz, which version 0.1.0 did not write"
        raise InputError(folder, cause, "analyse the recordings again")
    try:
        digest = _digest((folder / RESULT).read_bytes())
    except ValueError as error:
        raise InputError(folder / RESULT, "is damaged", "copy it again") from error
    contents: list[dict[str, Any]] = []
    while not contents or len(contents) < contents[0]["fields"]:
        path = kept_path(folder, len(contents) + 1)
        if not path.is_file():
            raise InputError(path, "is missing", "copy the whole folder of the result")
        contents.append(read_kept(path))
        if (contents[-1]["result"], contents[-1]["number"]) != (digest, len(contents)):
            cause = f"does not belong to the {RESULT} beside it"
            raise InputError(path, cause, "copy the whole folder again, unedited")
    return [*map(_as_field, contents)]


def read_counted_fields(folder: Path) -> tuple[Species, dict[int, MeasuredField]]:
    """Return a result's species, and the fields that count by their numbers."""
    kept = read_kept_fields(folder)
    numbers = [each["field"] for each in json.loads((folder / RESULT).read_bytes())["fields"]]
    return kept[0].sample.species, {number: kept[number - 1].field for number in numbers}


def _as_field(content: dict[str, Any]) -> KeptField:
    sample = Sample.model_validate_json(content["settings"])
    return KeptField(content["field"], sample, content["method"])


def _digest(result: str | bytes) -> str:
    return hashlib.sha256(json.dumps(json.loads(result), sort_keys=True).encode()).hexdigest()
