"""Each field's clip and tracks, kept within a disk budget. The oldest samples lose theirs first."""

import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

import numpy as np

from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.core.files import make_folder, sync
from vetcasa.core.records import Frame, Observation
from vetcasa.core.tracks import Tracks
from vetcasa.store.database import Database

FOLDER = "footage"
SCRATCH = "scratch"
RESERVE_BYTES = 256_000_000
"""Footage leaves this much of the disk free, for results."""
CHECKSUM = "checksum"
_BLOCK_BYTES = 2**20


class Footage:
    """The kept clips and tracks. Only the holder of the data folder's lock may change them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._root, self._scratch = (database.path.with_name(name) for name in (FOLDER, SCRATCH))
        self._in_use: list[int] = []

    def clear_up(self) -> None:
        """Remove what a kill left half written."""
        shutil.rmtree(self._scratch, ignore_errors=True)

    @contextmanager
    def using(self, sample: int) -> Iterator[None]:
        """Keep this sample's footage from giving way while the block runs."""
        with self._database.changed:
            self._in_use.append(sample)
        try:
            yield
        finally:
            self._in_use.remove(sample)

    def make_room(self, needed_bytes: int, budget_bytes: float, protected: set[int]) -> bool:
        """Tell whether that much more can be kept, and if so clear the disk for it.

        Nothing gives way to the budget yet, since the new footage may never be stored: see `trim`.
        """
        with self._database.changed:
            query = "SELECT total(bytes) FROM footage WHERE sample = ?"
            staying = sum(self._database.value(query, each) for each in {*protected, *self._in_use})
            removable = self._used_bytes() - staying
            if needed_bytes > min(budget_bytes - staying, self._free_bytes() + removable):
                return False
        while needed_bytes > self._free_bytes():
            if not self._remove_oldest(protected):
                return False
        return True

    def trim(self, budget_bytes: float, protected: set[int]) -> None:
        """Remove the oldest footage, but not of the samples in `protected`, down to the budget."""
        while self._used_bytes() > budget_bytes and self._remove_oldest(protected):
            pass

    def remove(self, sample: int) -> None:
        shutil.rmtree(self._root / str(sample), ignore_errors=True)
        self._database.rows("DELETE FROM footage WHERE sample = ?", sample)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Give a folder for a field's files. What `keep` has not taken from it is removed."""
        folder = self._scratch / secrets.token_hex(8)
        with suppress(OSError):  # a full disk shows when the files are written
            folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def keep(self, staged: Path, sample: int, field: int, *, is_new: bool) -> None:
        """Move synced files to their field. Call it in the transaction that adds the analysis."""
        folder = self._folder(sample, field)
        if is_new:  # a kill may have left those of a field that was never stored
            shutil.rmtree(folder, ignore_errors=True)
        if not (files := list(staged.glob("*"))):
            return
        try:
            make_folder(folder)
            for path in files:
                path.replace(folder / path.name)
            sync(folder)
        except OSError as error:
            raise UnavailableError(folder, str(error.strerror), "free the disk") from error
        self._count(sample)

    def recount(self) -> None:
        """Note the footage that is on the disk, for a database that was made without it."""
        with self._database.transaction():
            self._database.rows("DELETE FROM footage")
            for sample in self.samples():
                self._count(sample)

    def samples(self) -> list[int]:
        """List the samples that have footage on the disk."""
        return sorted(int(path.name) for path in self._root.glob("*") if path.name.isdecimal())

    def missing(self) -> list[int]:
        """List the samples whose footage should be on the disk, and is not."""
        kept = self._database.rows("SELECT sample FROM footage ORDER BY sample")
        return [n for (n,) in kept if not (self._root / str(n)).exists()]

    def clip(self, sample: int, field: int) -> Path:
        """Return a field's clip. Raises `InputError` if it is gone, or is not as it was kept."""
        path = self._find(sample, field, "clip*")
        noted = path.with_name(CHECKSUM)  # version 0.1.0 wrote none
        if noted.exists() and noted.read_bytes() != _checksum(path):
            raise damaged(sample, field, "clip")
        return path

    def with_tracks(self, seen: Observation, sample: int, field: int, revision: int) -> Observation:
        path = self._find(sample, field, _tracks_name(revision))
        first, tracks = _read_tracks(path, sample, field)
        return replace(seen, tracks=tracks, first_frame=first)

    def damage(self) -> Iterator[InputError]:
        """Read all the footage, and give an error for each clip or track file that is damaged."""
        for sample in self.samples():
            for path in sorted((self._root / str(sample)).glob("field-*/*")):
                field = int(path.parent.name.removeprefix("field-"))
                try:
                    if path.name == CHECKSUM:
                        self.clip(sample, field)
                    elif path.suffix == ".npz":
                        _read_tracks(path, sample, field)
                except (InputError, OSError):
                    if path.exists():  # or else it gave way meanwhile
                        part = "clip" if path.name == CHECKSUM else "track file"
                        yield damaged(sample, field, part)

    def _count(self, sample: int) -> None:
        query = "INSERT OR REPLACE INTO footage VALUES (?, ?)"
        self._database.rows(query, sample, size_bytes(self._root / str(sample)))

    def _used_bytes(self) -> float:
        return float(self._database.value("SELECT total(bytes) FROM footage"))

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._root.parent).free - RESERVE_BYTES

    def _remove_oldest(self, protected: set[int]) -> bool:
        with self._database.changed:
            protected = {*protected, *self._in_use}
            query = "SELECT sample FROM footage ORDER BY sample LIMIT ?"
            oldest = {
                sample for (sample,) in self._database.rows(query, len(protected) + 1)
            } - protected
            if oldest:
                self.remove(min(oldest))
            return bool(oldest)

    def _folder(self, sample: int, field: int) -> Path:
        return self._root / str(sample) / f"field-{field}"

    def _find(self, sample: int, field: int, pattern: str) -> Path:
        for path in self._folder(sample, field).glob(pattern):
            return path
        cause = f"the footage of field {field} is not kept"
        raise InputError(
            f"sample {sample}", cause, "to keep more, raise footage_gb or free the disk"
        )


def damaged(sample: int, field: int, part: str) -> InputError:
    cause = f"the kept {part} of field {field} is cut off or damaged"
    return InputError(f"sample {sample}", cause, "its result stands; a backup may have the footage")


def write_checksum(staged: Path) -> None:
    """Note what the clip in this folder holds, so that later damage shows, and sync both."""
    clip = next(staged.glob("clip*"))
    (staged / CHECKSUM).write_bytes(_checksum(clip))
    for path in (clip, *clip.rglob("*"), staged / CHECKSUM):
        sync(path)


def write_tracks(staged: Path, revision: int, seen: Observation) -> None:
    """Write a field's tracks and first frame as `np.savez` would, a part at a time."""
    first = seen.first_frame
    assert first is not None
    named = ((f"points-{place}", chunk) for place, chunk in enumerate(seen.tracks.chunks()))
    with zipfile.ZipFile(staged / _tracks_name(revision), "w") as archive:
        for name, array in chain(asdict(first).items(), named):
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array)
    sync(staged / _tracks_name(revision))


def size_bytes(path: Path) -> int:
    return sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())


def _checksum(clip: Path) -> bytes:
    crc = 0
    for path in sorted(filter(Path.is_file, (clip, *clip.rglob("*")))):
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                crc = zlib.crc32(block, crc)
    return f"crc32 {crc:08x}\n".encode()


def _read_tracks(path: Path, sample: int, field: int) -> tuple[Frame, Tracks]:
    try:
        with path.open("rb") as content, np.load(content) as file:
            tracks = Tracks()
            for name in file.files:
                if name.startswith("points"):
                    tracks.append(file[name])
            return Frame(int(file["index"]), float(file["time_s"]), file["pixels"]), tracks
    except Exception as error:  # NumPy and zipfile have many kinds for a damaged archive
        raise damaged(sample, field, "track file") from error


def _tracks_name(revision: int) -> str:
    return f"tracks-{revision}.npz"
