"""Reading settings that people edit, from TOML files."""

import sys
from os import PathLike
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from vetcasa.core.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 65_536

M = TypeVar("M", bound=BaseModel)


def built_in_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml"))


def read_settings(model: type[M], folder: Path, source: str | PathLike[str]) -> M:
    """The file in `folder` that `source` names, or else the file at that path."""
    kind, names = model.__name__.lower(), built_in_names(folder)
    name = source.strip().lower() if isinstance(source, str) else None
    path = folder / f"{name}.toml" if name in names else Path(source)
    remedy = f"compare it with the built-in files in {folder}"
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            source,
            f"not a built-in {kind} or a readable file ({error.strerror})",
            f"use one of {', '.join(names)}, or the path of a TOML file",
        ) from error
    if len(content) > MAX_BYTES:
        raise InputError(source, f"too large for a {kind} profile", remedy)
    try:
        return model.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise InputError(source, "not UTF-8 text", "save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(source, f"not valid TOML ({error})", remedy) from error
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc'])) or kind}: {fault['msg']}".replace(
                "Value error, ", ""
            )
            for fault in error.errors()
        ]
        raise InputError(source, ", ".join(faults[:3]), remedy) from error
