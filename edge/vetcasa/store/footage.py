"""Each field's clip and tracks, kept within a disk budget. The oldest samples lose theirs first."""

import secrets
import shutil
import zipfile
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


class Footage:
    """The kept clips and tracks. Only the holder of the data folder's lock may change them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._root, self._scratch = (database.path.with_name(name) for name in (FOLDER, SCRATCH))

    def clear_up(self) -> None:
        """Remove what a kill left half written."""
        shutil.rmtree(self._scratch, ignore_errors=True)

    def make_room(self, needed_bytes: int, budget_bytes: float, spare: set[int]) -> bool:
        """Remove old footage, but not of the samples in `spare`, until that much more fits."""
        if needed_bytes > budget_bytes:
            return False
        while True:
            used = self._database.value("SELECT total(bytes) FROM footage")
            free = shutil.disk_usage(self._root.parent).free - RESERVE_BYTES
            if needed_bytes <= min(budget_bytes - used, free):
                return True
            query = "SELECT sample FROM footage ORDER BY sample LIMIT ?"
            oldest = {sample for (sample,) in self._database.rows(query, len(spare) + 1)} - spare
            if not oldest or needed_bytes > free + used:  # removing it all would not help
                return False
            self.remove(min(oldest))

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
        query = "INSERT OR REPLACE INTO footage VALUES (?, ?)"
        self._database.rows(query, sample, size_bytes(folder.parent))

    def clip(self, sample: int, field: int) -> Path:
        return self._find(sample, field, "clip*")

    def with_tracks(self, seen: Observation, sample: int, field: int, revision: int) -> Observation:
        with np.load(self._find(sample, field, _tracks_name(revision))) as file:
            first = Frame(int(file["index"]), float(file["time_s"]), file["pixels"])
            tracks = Tracks()
            for name in file.files:
                if name.startswith("points"):
                    tracks.append(file[name])
            return replace(seen, tracks=tracks, first_frame=first)

    def _folder(self, sample: int, field: int) -> Path:
        return self._root / str(sample) / f"field-{field}"

    def _find(self, sample: int, field: int, pattern: str) -> Path:
        for path in self._folder(sample, field).glob(pattern):
            return path
        cause = f"the footage of field {field} is not kept"
        raise InputError(
            f"sample {sample}", cause, "to keep more, raise footage_gb or free the disk"
        )


def write_tracks(staged: Path, revision: int, seen: Observation) -> None:
    """Write a field's tracks and first frame as `np.savez` would, a part at a time."""
    first = seen.first_frame
    assert first is not None
    named = ((f"points-{place}", chunk) for place, chunk in enumerate(seen.tracks.chunks()))
    with zipfile.ZipFile(staged / _tracks_name(revision), "w") as archive:
        for name, array in chain(asdict(first).items(), named):
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array)


def size_bytes(path: Path) -> int:
    return sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())


def _tracks_name(revision: int) -> str:
    return f"tracks-{revision}.npz"
