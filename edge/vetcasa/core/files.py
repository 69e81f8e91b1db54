"""Writing results: whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vetcasa.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path, with the same suffix, that becomes `path` if the block ends well."""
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


def sync(path: Path) -> None:
    """Put a file's content, or a folder's list of names, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Make a folder, and any above it, so that a power cut leaves them there."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def write_durably(path: Path, content: bytes) -> None:
    """Write a file so that a power cut leaves it whole, old or new. The folder must exist.

    The scratch file's name is fixed, so writing the file again clears up after a cut.
    """
    scratch = path.with_name(f".{path.name}.part")
    try:
        scratch.write_bytes(content)
        sync(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    sync(path.parent)
