"""Where an assay's stills, and the operator's word on them, are kept.

Each change is a journal entry that names the one before it, and the sample's record names the
last. So a change counts exactly when the record takes it: one cut short by a power failure, or
made in a revision that was cancelled, is never replayed.
"""

import math
import shutil
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.core.files import make_folder, write_durably
from vetcasa.morphology.aligning import Picture
from vetcasa.release.record import Record
from vetcasa.reporting.drawing import encode_jpeg
from vetcasa.results.sample import SampleFacts
from vetcasa.station.assays.gallery import ENTRY, AssayProgress, AssayStep
from vetcasa.store import Store

KIND = "stills"
KEPT_BYTES = 4 * 10**9
"""Of stills that nobody confirmed. The others are the training set, and stay."""
_CONFIRMED = "confirmed"
_ALL = 10**9


def last_step(record: SampleFacts, assay: str) -> int | None:
    """Return the journal entry of the last step that this record took in the assay."""
    return next(((a.model or {}).get(ENTRY) for a in record.assays if a.name == assay), None)


class StillStore:
    def __init__(self, store: Store) -> None:
        self._journal, self._folder = store.journal, store.folder / "stills"
        self._footage = store.footage
        self.picture = lru_cache(4)(self._read)
        """A gallery asks for the same few stills many times."""

    def progress(self, record: Record, assay: str) -> AssayProgress:
        entries = self._journal.history(KIND, f"{record.sample}/{assay}", _ALL)
        wanted, chain = last_step(record, assay), []
        for entry in entries:
            if entry.id == wanted:
                chain.append((AssayStep.model_validate(entry.content), entry.id))
                wanted = chain[-1][0].after
        progress = AssayProgress(record.sample, assay, record.protocol)
        for change, number in reversed(chain):
            progress.apply(change, number)
        return progress

    def note(self, progress: AssayProgress, change: AssayStep, operator: str) -> None:
        sample, name = progress.sample, f"{progress.sample}/{progress.assay}"
        if change.labels and not (self._folder / str(sample) / _CONFIRMED).exists():
            self._write(self._folder / str(sample) / _CONFIRMED, b"")
        content = change.model_copy(update={"after": progress.entry}).model_dump(mode="json")
        progress.apply(change, self._journal.add(KIND, name, content, operator).id)

    def keep(self, sample: int, assay: str, picture: Picture) -> int:
        """Save a still, and return a number that no still of this assay has had before."""
        if not (self._folder / str(sample)).exists():
            self._make_room()
        entries = self._journal.history(KIND, f"{sample}/{assay}", _ALL)
        number = 1 + sum(entry.content["added"] is not None for entry in entries)
        content = encode_jpeg(picture, quality=96)
        if not self._footage.make_room(len(content), math.inf, protected={sample}):
            raise UnavailableError("the disk", "has no room for a still", "free some space")
        self._write(self._path(sample, assay, number), content)
        return number

    def confirmed_samples(self) -> Iterator[int]:
        """List the samples that have confirmed cells, newest first."""
        marks = self._folder.glob(f"*/{_CONFIRMED}")
        return iter(sorted((int(mark.parent.name) for mark in marks), reverse=True))

    def _read(self, sample: int, assay: str, still: int) -> Picture:
        path = self._path(sample, assay, still)
        picture = cv2.imdecode(np.fromfile(path, np.uint8), 1) if path.is_file() else None
        if picture is None:
            raise InputError(f"still {still}", "is no longer kept", "capture another")
        return np.asarray(picture, np.uint8)

    def _path(self, sample: int, assay: str, still: int) -> Path:
        return self._folder / str(sample) / f"{assay}-{still}.jpg"

    def _write(self, path: Path, content: bytes) -> None:
        try:
            make_folder(path.parent)
            write_durably(path, content)
        except OSError as error:
            cause = f"cannot take the still ({error.strerror})"
            raise UnavailableError("the disk", cause, "free some space") from error

    def _make_room(self) -> None:
        folders = (path for path in self._folder.glob("*") if path.name.isdecimal())
        total = 0
        for folder in sorted(folders, key=lambda path: -int(path.name)):
            if not (folder / _CONFIRMED).exists():
                total += sum(path.stat().st_size for path in folder.iterdir())
                if total > KEPT_BYTES:
                    shutil.rmtree(folder, ignore_errors=True)
