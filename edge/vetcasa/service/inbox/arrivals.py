"""What lies in the inbox, grouped into samples, and whether it is still being written."""

import errno
import fcntl
import hashlib
import os
import signal
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path

from vetcasa.capture.folders import TIFF_SUFFIXES
from vetcasa.capture.inputs import list_parts
from vetcasa.core.errors import InputError

DONE = "done"
ASIDE_SUFFIX = ".held"
HELD_SUFFIX = f"{ASIDE_SUFFIX}.txt"
_BLOCK_BYTES = 2**20
_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")
_LITTER = ("thumbs.db", "desktop.ini")

Signature = tuple[tuple[str, int, int], ...]
"""Each file's name, size and date. Moving the files leaves it as it is."""
Contents = tuple[tuple[str, int, str], ...]
"""Each file's name, size and digest."""


@dataclass(frozen=True)
class Arrival:
    """The files and folders of one name: `a.toml` with `a.avi`, or with the folder `a`.

    The parts of a stack go by the name of the first.
    """

    name: str
    sheets: tuple[Path, ...]
    footage: tuple[Path, ...]

    def only_clip(self) -> Path:
        """Return the footage, with one file standing for all the parts of a stack."""
        if not self.footage:
            remedy = "the next clip of its name will get these details, so remove it if none is due"
            raise InputError(self.sheets[0].name, "has no clip beside it", remedy)
        firsts = _first_parts(self.footage)
        if len(clips := [path for path in self.footage if firsts.get(path, path) == path]) != 1:
            cause = f"has {len(clips)} clips of its name"
            remedy = "give it one clip, or a folder with a clip for each field"
            raise InputError(self.sheets[0].name, cause, remedy)
        return clips[0]

    def check_movable(self) -> None:
        for path in (*self.sheets, *self.footage):
            is_relative_link = path.is_symlink() and not path.readlink().is_absolute()
            if is_relative_link or not (path.is_file() or path.is_dir()):
                raise InputError(path.name, "is not an ordinary file", "copy the file itself in")
            if path.is_dir() and not os.access(path, os.W_OK):
                cause = "is a folder that may not be moved by the analyzer's user"
                raise InputError(path.name, cause, "let that user write to it")

    def files(self) -> dict[str, Path]:
        """Return every file by its path within the inbox."""
        return {
            str(file.relative_to(path.parent)): file
            for path in (*self.sheets, *self.footage)
            for file in (path, *sorted(path.rglob("*")))
            if file.is_file()
        }

    def signature(self) -> Signature:
        stats = ((name, file.stat()) for name, file in self.files().items())
        return tuple((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)

    def inodes(self) -> list[tuple[int, int]]:
        """Return what shows a change even where a copy keeps the name, size and date."""
        return [(stat.st_ino, stat.st_ctime_ns) for stat in map(Path.stat, self.files().values())]

    def contents(self, progress: Callable[[], None]) -> Contents:
        sized = ((name, file, file.stat().st_size) for name, file in self.files().items())
        return tuple((name, size, digest(file, size, progress)) for name, file, size in sized)

    def is_being_written(self) -> bool:
        """Tell whether a writer has it open. Another user's stalled copy does not show."""
        return any(f.suffix.lower() in _UNFINISHED or _has_writer(f) for f in self.files().values())


def list_arrivals(folder: Path) -> list[Arrival]:
    skipped = (HELD_SUFFIX, ASIDE_SUFFIX, *_UNFINISHED)
    paths = [
        path
        for path in sorted(folder.iterdir())
        if not (is_litter(path) or path.name == DONE or path.name.lower().endswith(skipped))
    ]
    stems = {p.name.casefold(): p.name if p.is_dir() else p.stem for p in paths if not _is_sheet(p)}
    for part, first in _first_parts(paths).items():
        stems[part.name.casefold()] = stems[part.stem.casefold()] = first.stem
    groups: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        # The details of a.avi may be in a.avi.toml too.
        stem = stems.get((path.stem if _is_sheet(path) else path.name).casefold(), path.stem)
        groups[stem.casefold()].append(path)
    return [
        Arrival(name, tuple(filter(_is_sheet, group)), tuple(filterfalse(_is_sheet, group)))
        for name, group in groups.items()
    ]


def is_litter(path: Path) -> bool:
    """Tell whether it is a system's or an editor's own file."""
    name = path.name.lower()
    return name.startswith((".", "~$")) or name.endswith("~") or name in _LITTER


def digest(path: Path, size_bytes: int, progress: Callable[[], None]) -> str:
    """Return the SHA-256 of a file's first `size_bytes`."""
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(_BLOCK_BYTES, size_bytes - file.tell())):
            hashed.update(block)
            progress()
    return hashed.hexdigest()


def _first_parts(paths: Sequence[Path]) -> dict[Path, Path]:
    """For each file of a stack that is in several, the first of them that is here."""
    firsts: dict[Path, Path] = {}
    for path in paths:
        if path.suffix.lower() in TIFF_SUFFIXES and path.is_file():
            with suppress(OSError):
                stat = path.stat()
                here = [p for p in _parts(path, stat.st_size, stat.st_ctime_ns) if p in paths]
                firsts |= dict.fromkeys(here, here[0]) if len(here) > 1 else {}
    return firsts


@lru_cache(maxsize=1024)
def _parts(path: Path, *_version: int) -> list[Path]:
    """Read once for each version of a file, since the inbox is looked at twice a second."""
    try:
        parts = list_parts(path)
        described = list_parts(path, with_description=True)[len(parts) :]
    except Exception:  # half written, or it is held when its analysis meets the same fault
        return [path]
    return parts + [each for each in described if each.suffix.lower() not in TIFF_SUFFIXES]


def _is_sheet(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def _has_writer(path: Path) -> bool:
    """Linux refuses a read lease on a file that is open for writing."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        # A writer that comes while the lease is held raises a signal. This one is ignored.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    finally:
        os.close(descriptor)
    return False
