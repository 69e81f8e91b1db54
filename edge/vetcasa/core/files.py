"""Writing results: whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vetcasa.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path, with the same suffix, that becomes `path` if the block ends well."""
    if path.is_dir():
        raise InputError(path, "is a folder", "name a file to write")
    if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
        yield path
        return
    target = path.resolve()
    scratch = target.with_name(f".{target.stem[:64]}.{os.getpid()}.part{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
    except OSError as error:
        cause = f"cannot be written ({error.strerror})"
        raise InputError(path, cause, "choose another place with --out") from error
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def check_not_input(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(output, "is an input and would be overwritten", "choose another --out")
