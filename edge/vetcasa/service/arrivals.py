"""What lies in the inbox, grouped into samples, and whether it is still being written."""

import errno
import fcntl
import os
import signal
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path

from vetcasa.capture.folders import TIFF_SUFFIXES
from vetcasa.capture.inputs import list_parts

DONE = "done"
HELD_SUFFIX = ".held.txt"
_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")
_LITTER = ("thumbs.db", "desktop.ini")

Signature = tuple[tuple[str, int, int], ...]


@dataclass(frozen=True)
class Arrival:
    """The files and folders of one name: `a.toml` with `a.avi`, or with the folder `a`.

    The parts of a stack go by the name of the first.
    """

    name: str
    sheets: tuple[Path, ...]
    footage: tuple[Path, ...]

    def clips(self) -> list[Path]:
        """The footage, with one file standing for all the parts of a stack."""
        firsts = _first_parts(self.footage)
        return [path for path in self.footage if firsts.get(path, path) == path]

    def files(self) -> list[Path]:
        paths = (*self.sheets, *self.footage)
        return sorted(f for path in paths for f in (path, *path.rglob("*")) if f.is_file())

    def signature(self) -> Signature:
        stats = ((file, file.stat()) for file in self.files())
        return tuple((str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats)

    def is_being_written(self) -> bool:
        """Tell whether a writer has it open. Another user's stalled copy does not show."""
        return any(f.suffix.lower() in _UNFINISHED or _has_writer(f) for f in self.files())


def list_arrivals(folder: Path) -> list[Arrival]:
    skipped = (HELD_SUFFIX, *_UNFINISHED)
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
    return path.name.startswith((".", "~")) or path.name.lower() in _LITTER


def _first_parts(paths: Sequence[Path]) -> dict[Path, Path]:
    """For each file of a stack that is in several, the first of them that is here."""
    firsts: dict[Path, Path] = {}
    for path in paths:
        if path.suffix.lower() in TIFF_SUFFIXES:
            with suppress(OSError):
                stat = path.stat()
                here = [p for p in _parts(path, stat.st_size, stat.st_mtime_ns) if p in paths]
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
