"""The inbox's own thread: it claims what has settled, starts each analysis, and holds the rest."""

import logging
import math
import threading
import time
from collections import deque
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from vetcasa.core.errors import InputError
from vetcasa.core.files import make_folder, write_durably
from vetcasa.results.entered import UserInput
from vetcasa.service.inbox.arrivals import (
    ASIDE_SUFFIX,
    HELD_SUFFIX,
    Arrival,
    Signature,
    list_arrivals,
)
from vetcasa.service.inbox.claims import ChangedError, Claim
from vetcasa.service.inbox.job import Job, forget_pairing, read_sheet
from vetcasa.service.inbox.strays import Strays
from vetcasa.station import Station
from vetcasa.station.status import InboxProgress
from vetcasa.store.store import INBOX

POLL_S = 0.5
RETRY_S = 10
STOP_S = 10
NAMES_SHOWN = 6

log = logging.getLogger(__name__)


class InboxSettings(UserInput):
    folder: Path | None = None
    """By default, `inbox` in the data folder."""
    settle_s: float = Field(default=3, ge=0.1, le=3600)
    """How long a sample's files must lie unchanged."""


class Inbox:
    """Claims each arrival as soon as it settles, however many wait, and analyses them in turn."""

    def __init__(self, station: Station, settings: InboxSettings) -> None:
        self._station, self._settle_s = station, settings.settle_s
        self.folder = settings.folder or station.store.folder / INBOX
        self.heartbeat = 0
        self._due: dict[str, tuple[object, float]] = {}
        self._unchanged: set[str] = set()
        """Of those that are held."""
        self._held: dict[str, str] = {}
        self._aside: dict[str, str] = {}
        self._claims: deque[Claim] = deque()
        self._job: Job | None = None
        self._strays = Strays(station.store.database)
        self._fault: str | None = None
        self._has_resumed = self._is_stopping = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="inbox", daemon=True)

    def __enter__(self) -> "Inbox":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Stop. What is claimed and not stored is taken up at the next start."""
        self._is_stopping = True
        self._station.stop_analysing()
        self._wake.set()
        self._thread.join(STOP_S)
        if self._job:
            wait([self._job.sample], STOP_S)

    @property
    def problem(self) -> str | None:
        held = [*(self._aside | self._held).items()][::-1]
        if self._fault or not held:
            return self._fault
        others = ", ".join(name for name, _ in held[1:NAMES_SHOWN])
        return _shown(f"inbox: {len(held)} held; {held[0][1]}{others and f'. Also {others}'}")

    def progress(self) -> InboxProgress | None:
        if (job := self._job) is None:
            return None
        name, (done, total) = _shown(job.claim.name), job.frames
        return InboxProgress(name=name, frames_done=done, frames=total, waiting=len(self._claims))

    def _run(self) -> None:
        while not self._is_stopping:
            self.heartbeat += 1
            try:
                make_folder(self.folder)
                self._resume()
                self._end_job()
                self._look()
                if self._claims and not (self._job or self._is_stopping):
                    self._job = Job(self._station, self._claims.popleft(), self._wake.set)
                self._fault = None
            except Exception as error:  # whatever it is, the inbox must go on
                cause = getattr(error, "strerror", None) or error
                self._fault = _shown(f"inbox: {self.folder}: {cause}")
                self._has_resumed = False
            self._wake.wait(POLL_S)
            self._wake.clear()

    def _resume(self) -> None:
        """Take up the claims that a kill or a fault of the disk left."""
        if self._has_resumed:
            return
        self._claims.clear()
        for claim in Claim.left_over(self.folder):
            self.heartbeat += 1
            if self._job and claim == self._job.claim:
                continue
            if claim.is_whole:
                self._claims.append(claim)
            elif aside := claim.give_back():
                _write_reason(_reason_in(aside), _shown(str(claim.changed())), None)
        self._has_resumed = True

    def _look(self) -> None:
        arrivals = {arrival.name: arrival for arrival in list_arrivals(self.folder)}
        for name in self._due.keys() - arrivals.keys():
            del self._due[name]
            self._release(name)
            forget_pairing(self._station.store, name)
            self._strays.forget(name)
        for arrival in arrivals.values():
            self.heartbeat += 1
            try:
                if not self._is_stopping and (signature := self._settled(arrival)) is not None:
                    arrival.check_movable()
                    sheet = read_sheet(arrival)  # details that are being mended stay within reach
                    self._strays.check(arrival, sheet)
                    arrival.only_clip()
                    self._claims.append(Claim.make(self.folder, arrival, signature))
                    self._strays.taken(arrival, sheet)
                    del self._due[arrival.name]
            except FileNotFoundError:  # it was moved while we looked
                continue
            except (InputError, OSError) as error:
                self._hold(arrival.name, error, RETRY_S)
                self._has_resumed &= isinstance(error, InputError)
        for name in self._unchanged:
            with suppress(OSError):  # the disk may have been full when it was held
                if not (path := self.folder / (name + HELD_SUFFIX)).exists():
                    write_durably(path, f"{self._held[name]}\n".encode())
        folders = sorted(path.name for path in self.folder.glob(f"*{ASIDE_SUFFIX}"))
        self._aside = {name: f"{name} was set aside; the reason is in it" for name in folders}

    def _settled(self, arrival: Arrival) -> Signature | None:
        signature, now_s = arrival.signature(), time.monotonic()
        version = signature, arrival.inodes()
        seen, due_s = self._due.get(arrival.name, (None, 0))
        if version != seen or (now_s >= due_s and arrival.is_being_written()):
            self._due[arrival.name] = version, now_s + self._settle_s
            self._unchanged.discard(arrival.name)
            return None
        would_queue = arrival.name in self._unchanged and (self._job or self._claims)
        return signature if now_s >= due_s and not would_queue else None

    def _end_job(self) -> None:
        if (job := self._job) is None or self._is_stopping:
            return
        is_done = job.sample.done()
        error = job.sample.exception() if is_done else job.give_up_if_hung()
        if error:
            spent_s = time.monotonic() - job.began_s
            self._refuse(job.claim, error, max(RETRY_S, 100 * spent_s) if is_done else math.inf)
        elif is_done:
            job.claim.finish(job.sample.result())
            log.info("inbox: %r is sample %d", job.claim.name, job.sample.result())
            self._release(job.claim.name)
        else:
            return
        self._job = None

    def _refuse(self, claim: Claim, error: BaseException, retry_s: float) -> None:
        is_changed = isinstance(error, ChangedError) or not claim.is_whole
        if aside := claim.set_aside() if is_changed else claim.give_back():
            _write_reason(_reason_in(aside), _worded(error, claim.folder, aside), error)
            self._release(claim.name)
            return
        self._strays.given_back(claim.name)
        for arrival in list_arrivals(self.folder):
            if arrival.name == claim.name and arrival.signature() == claim.signature:
                self._due[claim.name] = (claim.signature, arrival.inodes()), 0
        self._hold(claim.name, error, retry_s, claim.folder)

    def _hold(
        self, name: str, error: BaseException, retry_s: float, read_in: Path | None = None
    ) -> None:
        """It is tried again when it changes, and now and then in case the set-up or disk has."""
        self._due[name] = self._due.get(name, (None, 0))[0], time.monotonic() + retry_s
        self._unchanged.add(name)
        reason = _worded(error, read_in or self.folder, self.folder)
        if self._held.get(name) != reason:
            self._held[name] = reason
            _write_reason(self.folder / (name + HELD_SUFFIX), reason, error)

    def _release(self, name: str) -> None:
        self._held.pop(name, None)
        self._unchanged.discard(name)
        with suppress(OSError):
            (self.folder / (name + HELD_SUFFIX)).unlink()


def _reason_in(aside: Path) -> Path:
    return aside / f"{aside.name}.txt"


def _worded(error: BaseException, read_in: Path, now_in: Path) -> str:
    return _shown(str(error).replace(str(read_in), str(now_in)))


def _write_reason(path: Path, reason: str, error: BaseException | None) -> None:
    unforeseen = None if isinstance(error, InputError) else error
    log.warning("inbox: held: %s", reason, exc_info=unforeseen)
    with suppress(OSError):
        write_durably(path, f"{reason}\n".encode())


def _shown(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="replace").decode()
