"""Results as files, on the analyzer's own disk and on a USB stick."""

import logging
import os
import threading
from datetime import date
from pathlib import Path

from vetcasa.core.files import sync, write_durably
from vetcasa.release.record import Record
from vetcasa.reporting.daily import CsvSettings, DailyTable
from vetcasa.reporting.file_names import day_stem, record_stem
from vetcasa.station.delivery.keeping import merged_table, record_path
from vetcasa.store import Store
from vetcasa.store.database import DamagedError
from vetcasa.store.outbox import FILES
from vetcasa.store.safekeeping.delivered import RESULTS

RETRY_S = 1.0
POLL_S = 0.2
USB_FOLDER = "vetcasa"

log = logging.getLogger(__name__)


class FileSettings(CsvSettings):
    folder: Path | None = None
    """None is `results` in the data folder."""
    usb: Path | None = None
    """Where a stick is mounted. While nothing is, its results wait."""

    def folders(self, data_dir: Path) -> list[Path]:
        """Return where results go: the analyzer's own folder, and any stick's."""
        return [self.folder or data_dir / RESULTS, *([self.usb / USB_FOLDER] if self.usb else [])]


def is_mounted(mount: Path) -> bool:
    """Return whether a drive is mounted. An empty mount point is the analyzer's own disk."""
    return os.path.ismount(mount.resolve())


class FileDelivery:
    """Writes results to each place in a thread of its own, so a slow stick holds nothing up."""

    def __init__(self, store: Store, settings: FileSettings) -> None:
        self._stop = threading.Event()
        kinds = (FILES, None), ("usb", settings.usb)
        self._places = [
            _Place(store, settings, channel, folder, mount)
            for folder, (channel, mount) in zip(settings.folders(store.folder), kinds, strict=False)
        ]
        self._threads = [
            threading.Thread(target=place.run, args=[self._stop], name=place.channel, daemon=True)
            for place in self._places
        ]

    def __enter__(self) -> "FileDelivery":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(timeout=5)

    @property
    def problem(self) -> str | None:
        return " ".join(place.problem for place in self._places if place.problem) or None


class _Place:
    def __init__(
        self, store: Store, settings: CsvSettings, channel: str, folder: Path, mount: Path | None
    ) -> None:
        self._store, self._settings, self._folder, self._mount = store, settings, folder, mount
        self._outbox = store.outbox(channel)
        self._table: tuple[date, DailyTable] | None = None
        self.channel = channel
        self.problem: str | None = None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                if record := self._outbox.next(POLL_S):
                    self._write(record)
                    self._outbox.done(record)
                self.problem = None
            except Exception as error:  # whatever it is, the results must go on waiting
                cause = getattr(error, "strerror", None) or error
                problem = f"Results are waiting to be written to {self._folder}: {cause}."
                if problem != self.problem:
                    log.warning("%s", problem)
                self.problem = problem
                stop.wait(RETRY_S)

    def _write(self, record: Record) -> None:
        day, device = record.day, self._device()
        if self._table is None or self._table[0] != day:
            self._table = day, DailyTable(self._store.day(day), self._settings)
        self._table[1].add(record)
        folder = self._folder / day.isoformat()
        folder.mkdir(parents=True, exist_ok=True)
        if path := record_path(folder / f"{record_stem(record)}.json", record):
            write_durably(path, f"{record.model_dump_json(indent=2)}\n".encode())
        path = self._folder / f"{day_stem(record.analyzer, day)}.csv"
        table = merged_table(path, self._table[1].csv(), lambda n: self._is_of_another(day, n))
        write_durably(path, table)
        sync(self._folder.parent)
        if self._device() != device:
            raise OSError(0, "the stick was changed")

    def _is_of_another(self, day: date, sample: int) -> bool:
        try:
            return bool(self._store.revisions(sample)) and self._store.get(sample).day != day
        except DamagedError:
            return False

    def _device(self) -> int | None:
        if self._mount is None:
            return None
        if not is_mounted(self._mount):
            raise OSError(0, "no USB stick named VETCASA is there")
        return self._mount.stat().st_dev
