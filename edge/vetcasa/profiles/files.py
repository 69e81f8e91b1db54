"""Reading a built-in profile by name, or a laboratory's own from a TOML file."""

import sys
from os import PathLike
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from vetcasa.core.errors import InputError
from vetcasa.profiles.models import Chamber, Profile, Species

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SPECIES_FOLDER = Path(__file__).parent / "species"
CHAMBER_FOLDER = Path(__file__).parent / "chambers"
MAX_PROFILE_BYTES = 65_536

P = TypeVar("P", bound=Profile)


def species_names() -> list[str]:
    return _names(SPECIES_FOLDER)


def chamber_names() -> list[str]:
    return _names(CHAMBER_FOLDER)


def load_species(name_or_path: str | PathLike[str]) -> Species:
    return _load(Species, SPECIES_FOLDER, name_or_path)


def load_chamber(name_or_path: str | PathLike[str]) -> Chamber:
    return _load(Chamber, CHAMBER_FOLDER, name_or_path)


def _names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml"))


def _load(model: type[P], folder: Path, source: str | PathLike[str]) -> P:
    kind, names = model.__name__.lower(), _names(folder)
    name = source.strip().lower() if isinstance(source, str) else None
    path = folder / f"{name}.toml" if name in names else Path(source)
    remedy = f"compare it with the built-in files in {folder}"
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PROFILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            source,
            f"not a built-in {kind} or a readable file ({error.strerror})",
            f"use one of {', '.join(names)}, or the path of a TOML file",
        ) from error
    if len(content) > MAX_PROFILE_BYTES:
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
