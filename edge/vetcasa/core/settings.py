"""Reading settings that people edit, from TOML files."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from vetcasa.core.errors import InputError
from vetcasa.core.text import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 65_536
_FAULTS_TOLD = 3

M = TypeVar("M", bound=BaseModel)


class Checked(BaseModel):
    """A frozen model that refuses unknown keys, so that a misspelt one is never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Stored(Checked):
    """A model that is kept in the store, or sent as JSON."""


def built_in_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml"))


def read_settings(model: type[M], folder: Path, source: str | PathLike[str]) -> M:
    """Read the file in `folder` that `source` names, or else the file at that path."""
    names = built_in_names(folder)
    name = source.strip().lower() if isinstance(source, str) else None
    path = folder / f"{name}.toml" if name in names else Path(source)
    if not path.exists():
        raise InputError(
            source,
            f"is neither a built-in {model.__name__.lower()} nor a file",
            f"use one of {', '.join(names)}, or the path of a TOML file",
        )
    return read_toml(model, path, f"compare it with the built-in files in {folder}")


def read_toml(model: type[M], path: Path, remedy: str) -> M:
    """Read a TOML file into a model, with keys and choices in any case. Faults name their line."""
    text = read_text(path, MAX_BYTES)
    try:
        content = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(path, f"not valid TOML ({error})", remedy) from error
    while True:
        try:
            return model.model_validate(content)
        except ValidationError as error:
            # The model says which words are its own, so the user's names keep their case.
            if not sum(_lower(content, fault) for fault in error.errors()):
                faults = sorted(error.errors(), key=lambda fault: fault["type"] == "missing")
                told = (describe_fault(fault, text.split("\n")) for fault in faults[:_FAULTS_TOLD])
                raise InputError(path, "; ".join(told), remedy) from error


def _lower(content: Any, fault: Mapping[str, Any]) -> bool:
    """Put the unknown key or choice into lower case. False if that changes nothing."""
    if fault["type"] not in ("extra_forbidden", "literal_error", "enum"):
        return False
    *tables, key = fault["loc"]
    try:
        for name in tables:
            content = content[name]
        value = content[key]
    except (LookupError, TypeError):  # the place names a member of a union
        return False
    if fault["type"] == "extra_forbidden":
        if key.lower() in content:
            return False
        content[key.lower()] = content.pop(key)
        return True
    if not isinstance(value, str) or value == value.lower():
        return False
    content[key] = value.lower()
    return True


@contextmanager
def refusing(source: str, remedy: str) -> Iterator[None]:
    """Turn a model's refusal within the block into an `InputError`."""
    try:
        yield
    except ValidationError as error:
        raise InputError(source, describe_fault(error.errors()[0]), remedy) from error


def describe_fault(fault: Mapping[str, Any], lines: Sequence[str] = ()) -> str:
    """Word one of pydantic's errors plainly, with its place among a TOML file's `lines`."""
    message = {"extra_forbidden": "not a known key", "missing": "missing"}.get(
        fault["type"], fault["msg"].removeprefix("Value error, ")
    )
    if not fault["loc"]:
        return message
    line = _line_of(fault["loc"][: -1 if fault["type"] == "missing" else None], lines)
    return f"{f'line {line}, ' if line else ''}{'.'.join(map(str, fault['loc']))}: {message}"


def _line_of(place: Sequence[str | int], lines: Sequence[str]) -> int | None:
    """Where a key is written, from 1: tomllib keeps no positions."""
    found: list[int] = []
    for part in place:
        if isinstance(part, int):  # one of an array of tables
            found = found[part:] if found and "[[" in lines[found[0]] else found
            continue
        key = re.compile(rf"""[^#]*?(?<![\w-]){re.escape(part)}["']?\s*[=.\]]""", re.I)
        start = found[0] if found else 0
        found = [at for at in range(start, len(lines)) if key.match(lines[at])] or found
    return found[0] + 1 if found else None
