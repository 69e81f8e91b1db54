"""Checking the store and backing it up while the analyzer runs."""

import logging
import math
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.reporting.file_names import safe_name
from vetcasa.station.delivery.files import USB_FOLDER, FileSettings, is_mounted
from vetcasa.store import Store
from vetcasa.store.database import how_to_recover
from vetcasa.store.safekeeping.checking import find_damage
from vetcasa.store.safekeeping.delivered import list_delivered
from vetcasa.store.safekeeping.rotation import Mark, add_backup, is_due
from vetcasa.store.store import BACKUPS

LOOK_S = 10
RETRY_S = 600
"""Each try reads the whole store. A stick that is plugged in again is tried at once."""
STOP_S = 10

log = logging.getLogger(__name__)


class Backups:
    """Checks the store at the start and before each backup. A damaged one is not backed up."""

    def __init__(
        self,
        store: Store,
        settings: FileSettings,
        analyzer: str,
        open_sample: Callable[[], set[int]],
    ) -> None:
        self._store, self._usb, self._analyzer = store, settings.usb, analyzer
        self._open_sample = open_sample
        self._faults: dict[Path, str] = {}
        self._retry_at_s: dict[Path, float] = {}
        self._stick_problem: str | None = None
        self._has_checked = self._has_seen_stick = False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="backups", daemon=True)

    def __enter__(self) -> "Backups":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(STOP_S)

    @property
    def problem(self) -> str | None:
        if damage := list(self._store.database.damage.values()):
            more = f" ({len(damage) - 1} more: see 'vetcasa samples verify')" * (len(damage) > 1)
            return f"{damage[0]}{more}"
        return self._stick_problem or next(iter(self._faults.copy().values()), None)

    def look(self) -> None:
        """Make the backups that are due."""
        folders = [self._store.folder / BACKUPS]
        if self._usb and is_mounted(self._usb):
            folders.append(self._usb / USB_FOLDER / BACKUPS)
        else:
            self._has_seen_stick, self._stick_problem = False, None
        faults = {}
        for folder in folders:
            if folder in self._faults and time.monotonic() < self._retry_at_s[folder]:
                faults[folder] = self._faults[folder]
                continue
            try:
                self._back_up(folder, is_own=folder == folders[0])
            except Exception as error:  # whatever it is, the next backup must be tried
                cause = getattr(error, "strerror", None) or error
                faults[folder] = f"The store was not backed up in {folder}: {cause}."
                self._retry_at_s[folder] = time.monotonic() + RETRY_S
        self._faults = faults
        self._store.database.checkpoint()

    def _run(self) -> None:
        while not self._stop.is_set():
            self.look()
            self._stop.wait(LOOK_S)

    def _back_up(self, folder: Path, *, is_own: bool) -> None:
        damage = self._store.database.damage
        if not (is_own or self._has_seen_stick):
            self._stick_problem, self._has_seen_stick = self._unknown_in(folder.parent), True
        if self._stick_problem and not is_own:
            return  # its backups know more than the store, and a recovery will need them
        if self._has_checked and (damage or not is_due(folder, self._mark())):
            return
        # Filling the stick would keep the results off it.
        if not is_own and self._usb and shutil.disk_usage(self._usb).free < self._needed_bytes():
            raise OSError(0, "the stick has no room")
        # A connection of its own, so that the bench does not wait for it.
        with Store(self._store.folder, create=False) as store:
            for error in find_damage(store):
                damage[error.source] = error
            self._has_checked = True
            if damage or not is_due(folder, mark := self._mark()):
                return
            needed = self._needed_bytes()
            if is_own and not self._store.footage.make_room(needed, math.inf, self._open_sample()):
                raise OSError(0, "the disk has no room")
            add_backup(store, folder, safe_name(self._analyzer), mark)
        log.info("the store is backed up in %s", folder)

    def _needed_bytes(self) -> int:
        """For a copy of the database, and for its archive."""
        return 2 * self._store.database.path.stat().st_size

    def _mark(self) -> Mark:
        return Mark.of(self._store, self._analyzer)

    def _unknown_in(self, folder: Path) -> str | None:
        """A stick that was away during a restore may know of later results."""
        for file in list_delivered(folder):
            is_unknown = file.revision not in self._store.revisions(file.sample)
            if is_unknown and (record := file.read()) and record.analyzer == self._analyzer:
                remedy = how_to_recover(self._store.folder, "--results", folder)
                return str(InputError(file.path, "is a result that the store lacks", remedy))
        return None
