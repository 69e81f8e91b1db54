"""A clip and its details, moved together to where nobody else writes."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.files import make_folder, sync, write_durably
from vetcasa.service.inbox.arrivals import ASIDE_SUFFIX, DONE, Arrival, Signature, list_arrivals

TAKEN = ".taken"


@dataclass(frozen=True)
class Claim:
    """One sample's files in a folder of their own. A note beside it outlasts a kill."""

    folder: Path
    name: str
    signature: Signature
    """Of the files as they lay in the inbox."""

    @classmethod
    def make(cls, inbox: Path, arrival: Arrival, signature: Signature) -> "Claim":
        """Take the arrival's files. If one cannot be moved, all stay in the inbox."""
        make_folder(taken := inbox / TAKEN)
        number = 1 + max((int(note.stem) for note in taken.glob("[0-9]*.json")), default=0)
        claim = cls(taken / str(number), arrival.name, signature)
        try:
            write_durably(claim._note, json.dumps([arrival.name, signature]).encode())
            make_folder(claim.folder)
            # The details go first: left behind, they would label the next clip of that name.
            for path in (*arrival.sheets, *arrival.footage):
                path.rename(claim.folder / path.name)
            sync(claim.folder)
            sync(inbox)
        except OSError:
            claim.give_back()
            raise
        return claim

    @classmethod
    def left_over(cls, inbox: Path) -> Iterator["Claim"]:
        """Give the claims that an earlier run made and did not end, oldest first."""
        for note in sorted((inbox / TAKEN).glob("[0-9]*.json"), key=lambda note: int(note.stem)):
            name, signature = json.loads(note.read_bytes())
            yield cls(note.with_suffix(""), name, tuple(map(tuple, signature)))

    @property
    def is_whole(self) -> bool:
        """Whether it holds just the files that were seen in the inbox, unchanged."""
        return [each.signature() for each in self._mine()] == [self.signature]

    def arrival(self) -> Arrival:
        """Return the files. Raises `InputError` if they have changed since they were taken."""
        if not self.is_whole:
            raise self.changed()
        return self._mine()[0]

    def changed(self) -> "ChangedError":
        cause = "changed after it was taken, so its details may be another clip's"
        return ChangedError(self.name, cause, "drop the clip and its details again")

    def finish(self, sample: int) -> None:
        make_folder(done := self._inbox / DONE)
        self._end(_unused(done, f"sample-{sample}"))

    def give_back(self) -> Path | None:
        """Return the files to the inbox, unless they could meet another sample's there.

        They are then set aside, and their folder is returned.
        """
        mine = self._mine()
        namesakes = [each for each in list_arrivals(self._inbox) if each.name == self.name]
        paths = [path for each in mine for path in (*each.footage, *each.sheets)]
        found = {file for each in (*mine, *namesakes) for file in each.signature()}
        is_in_the_way = any(os.path.lexists(self._inbox / path.name) for path in paths)
        if paths and (is_in_the_way or not found <= set(self.signature)):
            return self.set_aside()
        for path in paths:
            path.rename(self._inbox / path.name)
        self._end(None)
        return None

    def set_aside(self) -> Path:
        """Move the files to a folder in the inbox that is never taken, and return it."""
        self._end(aside := _unused(self._inbox, self.name[:48], ASIDE_SUFFIX))
        return aside

    @property
    def _inbox(self) -> Path:
        return self.folder.parent.parent

    @property
    def _note(self) -> Path:
        return self.folder.with_suffix(".json")

    def _mine(self) -> list[Arrival]:
        return list_arrivals(self.folder) if self.folder.is_dir() else []

    def _end(self, destination: Path | None) -> None:
        with suppress(FileNotFoundError):
            self.folder.rename(destination) if destination else self.folder.rmdir()
        sync(destination.parent if destination else self._inbox)
        self._note.unlink(missing_ok=True)
        with suppress(OSError):  # it holds other claims
            self.folder.parent.rmdir()


class ChangedError(InputError):
    """The files of a claim were written to, so they must not be paired again."""


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    paths = (folder / f"{stem}{f'.{number}' * (number > 1)}{suffix}" for number in count(1))
    return next(path for path in paths if not (path.is_file() or any(path.glob("*"))))
