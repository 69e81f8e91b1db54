"""A kept file: the records of `core`, exactly, as a NumPy archive with a header in JSON.

Any record's attributes are kept, so one that is added later needs only a default.
"""

import json
import zipfile
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from vetcasa.core import measures, notices, records, registration, results
from vetcasa.core.errors import InputError
from vetcasa.core.tracks import POINT, FrameTable, Tracks

KEPT_VERSION = 1
_HEADER = "header.json"
_KINDS: dict[str, Any] = {
    name: kind
    for module in (measures, notices, records, registration, results)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, Enum))
}


def write_kept(path: Path, content: Any) -> None:
    """Write records, arrays and plain values. The same content gives the same bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        header = {"kept_version": KEPT_VERSION, "content": _packed(content, "", archive)}
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))


def read_kept(path: Path) -> Any:
    """Return what `write_kept` was given. Raises `InputError`."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["kept_version"] <= KEPT_VERSION:
                return _unpacked(header["content"], archive)
    except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        remedy = "copy it again, or analyse the recordings again"
        raise InputError(path, "is damaged, or is no kept field", remedy) from error
    raise InputError(path, "was written by a later version", "update vetcasa")


def _packed(value: Any, name: str, archive: zipfile.ZipFile) -> Any:
    """A plain value as it is, and anything else as [kind, content]."""

    def each(items: Any) -> dict[Any, Any]:
        return {key: _packed(item, f"{name}.{key}".lstrip("."), archive) for key, item in items}

    if isinstance(value, np.ndarray):
        with archive.open(f"{name}.npy", "w") as file:
            np.save(file, value, allow_pickle=False)
        return ["array", name]
    if isinstance(value, FrameTable):
        chunks = each(enumerate(value.chunks())) or each([(0, np.empty(0, value.dtype))])
        return ["table", [*chunks.values()]]
    if isinstance(value, Enum):
        return [type(value).__name__, value.value]
    if is_dataclass(value):
        return [type(value).__name__, each((f.name, getattr(value, f.name)) for f in fields(value))]
    if isinstance(value, dict):
        return ["dict", each(value.items())]
    if isinstance(value, tuple):
        return ["tuple", [*each(enumerate(value)).values()]]
    if isinstance(value, list):
        raise TypeError(f"{name} is a list, and a record holds tuples")
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(packed: Any, archive: zipfile.ZipFile) -> Any:
    if not isinstance(packed, list):
        return packed
    kind, content = packed
    if kind == "array":
        with archive.open(f"{content}.npy") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    if kind == "table":
        table = None
        for chunk in (_unpacked(part, archive) for part in content):
            if table is None:
                table = Tracks() if chunk.dtype == POINT else FrameTable(chunk.dtype)
            table.append(chunk)
        return table
    if kind == "tuple":
        return tuple(_unpacked(item, archive) for item in content)
    if not isinstance(content, dict):
        return _KINDS[kind](content)
    values = {key: _unpacked(item, archive) for key, item in content.items()}
    return values if kind == "dict" else _KINDS[kind](**values)
