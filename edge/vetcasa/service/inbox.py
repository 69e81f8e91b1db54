"""Clips that are dropped in a folder become samples."""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import Field

from vetcasa.capture import list_fields
from vetcasa.core.errors import InputError, StateError
from vetcasa.core.files import make_folder, sync, write_durably
from vetcasa.core.limits import FPS_RANGE, UM_PER_PX_RANGE
from vetcasa.core.settings import read_toml
from vetcasa.results.entered import Details, Entries, UserInput
from vetcasa.service.arrivals import DONE, HELD_SUFFIX, Arrival, Signature, is_litter, list_arrivals
from vetcasa.station import Station
from vetcasa.store.store import INBOX

POLL_S = 0.5
RETRY_S = 10
MAX_DEATHS = 3

log = logging.getLogger(__name__)


class InboxSettings(UserInput):
    folder: Path | None = None
    """By default, `inbox` in the data folder."""
    settle_s: float = Field(default=3, ge=0.1, le=3600)
    """How long a sample's files must lie unchanged."""


class ClipDetails(Details):
    """The file beside a clip, which may be from any microscope: the bench's scale is not used."""

    um_per_px: float | None = Field(default=None, ge=UM_PER_PX_RANGE[0], le=UM_PER_PX_RANGE[1])
    force_scale: bool = False
    fps: float | None = Field(default=None, ge=FPS_RANGE[0], le=FPS_RANGE[1])
    entered: Entries = Entries()


class Inbox:
    def __init__(self, station: Station, settings: InboxSettings) -> None:
        self._station, self._settle_s = station, settings.settle_s
        self.folder = settings.folder or station.store.folder / INBOX
        self._due: dict[str, tuple[Signature, float]] = {}
        self._held: dict[str, str] = {}
        self._fault: str | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="inbox", daemon=True)

    def __enter__(self) -> "Inbox":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._station.stop_analysing()
        self._thread.join()

    @property
    def problem(self) -> str | None:
        held = list(self._held.values())
        return self._fault or (f"inbox: {len(held)} held; {held[0]}" if held else None)

    def _run(self) -> None:
        while True:
            try:
                self._look()
                self._fault = None
            except OSError as error:
                self._fault = f"inbox: {self.folder}: {error.strerror}"
            if self._stop.wait(POLL_S):
                return

    def _look(self) -> None:
        make_folder(self.folder)
        arrivals = {arrival.name: arrival for arrival in list_arrivals(self.folder)}
        for name in self._due.keys() - arrivals.keys():
            del self._due[name]
            self._release(name)
        for arrival in arrivals.values():
            began_s = time.monotonic()
            try:
                if not self._stop.is_set() and self._is_ready(arrival):
                    self._take(arrival)
            except FileNotFoundError:  # it was moved while we looked
                continue
            except Exception as error:
                if not self._stop.is_set():
                    self._hold(arrival, error, time.monotonic() - began_s)

    def _is_ready(self, arrival: Arrival) -> bool:
        signature, now_s = arrival.signature(), time.monotonic()
        seen, due_s = self._due.get(arrival.name, (None, 0))
        if signature != seen or (now_s >= due_s and arrival.is_being_written()):
            self._due[arrival.name] = signature, now_s + self._settle_s
            return False
        return now_s >= due_s

    def _take(self, arrival: Arrival) -> None:
        signature = self._due[arrival.name][0]
        sheet = _read_sheet(arrival)
        if len(clips := arrival.clips()) != 1:
            cause = f"has {len(clips)} clips of its name"
            remedy = "give it one clip, or a folder with a clip for each field"
            raise InputError(arrival.sheets[0].name, cause, remedy)
        if (folder := clips[0]).is_dir() and not os.access(folder, os.W_OK):
            cause = "is a folder that may not be moved by the analyzer's user"
            raise InputError(folder.name, cause, "let that user write to it")

        def check_unchanged() -> None:
            if arrival.signature() != signature:
                raise StateError(arrival.name, "changed while it was analysed", "it is taken again")

        key = "inbox " + hashlib.sha256(ascii(signature).encode()).hexdigest()
        with self._attempt(arrival, key):
            record = self._station.file_analysis.from_files(
                list_fields(clips[0], is_litter),
                Details(**{name: getattr(sheet, name) for name in Details.model_fields}),
                sheet.entered,
                um_per_px=sheet.um_per_px,
                force_scale=sheet.force_scale,
                fps=sheet.fps,
                key=key,
                check=check_unchanged,
            )
        # The details go first: left behind by a kill, they would label the next clip of that name.
        make_folder(done := self.folder / DONE / f"sample-{record.sample}")
        for path in (*arrival.sheets, *arrival.footage):
            path.replace(done / path.name)
            sync(self.folder)
        self._release(arrival.name)
        log.info("inbox: %r is sample %d", arrival.name, record.sample)

    @contextmanager
    def _attempt(self, arrival: Arrival, key: str) -> Iterator[None]:
        """A clip that kills the process must not go on doing so after every restart."""
        database = self._station.store.database
        if (deaths := int(database.state(key) or 0)) >= MAX_DEATHS:
            cause = f"the analyzer stopped {deaths} times while analysing it"
            raise InputError(arrival.name, cause, "check the clip, and copy it in again")
        database.set_state(key, str(deaths + 1))
        try:
            yield
        finally:
            database.set_state(key, None)

    def _hold(self, arrival: Arrival, error: Exception, spent_s: float) -> None:
        """It is tried again when it changes, and now and then in case the set-up or disk has."""
        signature = self._due.get(arrival.name, ((), 0))[0]
        self._due[arrival.name] = signature, time.monotonic() + max(RETRY_S, 100 * spent_s)
        reason = str(error).encode(errors="replace").decode()
        if self._held.get(arrival.name) != reason:
            self._held[arrival.name] = reason
            log.warning("inbox: held: %s", reason, exc_info=not isinstance(error, InputError))
            with suppress(OSError):
                write_durably(self.folder / (arrival.name + HELD_SUFFIX), f"{reason}\n".encode())

    def _release(self, name: str) -> None:
        self._held.pop(name, None)
        with suppress(OSError):
            (self.folder / (name + HELD_SUFFIX)).unlink()


def _read_sheet(arrival: Arrival) -> ClipDetails:
    remedy = "it needs animal, species and, as a rule, um_per_px: see docs/appliance.md"
    if not arrival.sheets:
        raise InputError(arrival.footage[0].name, f"has no {arrival.name}.toml beside it", remedy)
    if len(arrival.sheets) > 1:
        raise InputError(arrival.sheets[0].name, "is one of two files of details", "remove one")
    return read_toml(ClipDetails, arrival.sheets[0], remedy)
