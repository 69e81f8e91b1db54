"""One claim's way to a sample, in a thread that can be left behind if it hangs."""

import hashlib
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from pydantic import Field

from vetcasa.capture import list_fields
from vetcasa.core.errors import InputError, StateError, UnavailableError
from vetcasa.core.limits import FPS_RANGE, UM_PER_PX_RANGE
from vetcasa.core.settings import read_toml
from vetcasa.results.entered import Details, Entries
from vetcasa.service.inbox.arrivals import Arrival, Contents, digest, is_litter
from vetcasa.service.inbox.claims import Claim
from vetcasa.station import Station
from vetcasa.store import Store

MAX_DEATHS = 3
HANG_S = 30
SLOWEST_BYTES_S = 2e6
"""Measuring and copying a clip report no progress, and take longer the larger it is."""


class ClipDetails(Details):
    """The file beside a clip, which may be from any microscope: the bench's scale is not used."""

    um_per_px: float | None = Field(default=None, ge=UM_PER_PX_RANGE[0], le=UM_PER_PX_RANGE[1])
    force_scale: bool = False
    fps: float | None = Field(default=None, ge=FPS_RANGE[0], le=FPS_RANGE[1])
    entered: Entries = Entries()


class Job:
    """Analyses a claim. `sample` gets the stored sample's number, and then `wake` is called."""

    def __init__(self, station: Station, claim: Claim, wake: Callable[[], None]) -> None:
        self._station, self.claim = station, claim
        self.sample = Future[int]()
        self.sample.add_done_callback(lambda _: wake())
        self.frames: tuple[int, int | None] = 0, None
        self.began_s = self._moved_s = time.monotonic()
        self._patience_s = HANG_S + sum(size for _, size, _ in claim.signature) / SLOWEST_BYTES_S
        self._deaths_key = f"inbox {_digest(claim.signature)}"
        self._is_given_up = False
        threading.Thread(target=self._run, name="inbox-analysis", daemon=True).start()

    def give_up_if_hung(self) -> InputError | None:
        """Stop a job that shows no progress from ever storing, and return the reason."""
        if time.monotonic() - self._moved_s < self._patience_s:
            return None
        self._is_given_up = True
        cause = f"its analysis made no progress for {self._patience_s:.0f} s"
        return InputError(self.claim.name, cause, "check the clip, and copy it in again")

    def _run(self) -> None:
        try:
            self.sample.set_result(self._counting_deaths())
        except Exception as error:
            self.sample.set_exception(error)

    def _counting_deaths(self) -> int:
        """A clip that kills the process must not go on doing so after every restart."""
        database = self._station.store.database
        if (deaths := int(database.state(self._deaths_key) or 0)) >= MAX_DEATHS:
            cause = f"the analyzer stopped {deaths} times while analysing it"
            raise InputError(self.claim.name, cause, "check the clip, and copy it in again")
        database.set_state(self._deaths_key, str(deaths + 1))
        try:
            return self._store()
        finally:
            with suppress(UnavailableError):
                database.set_state(self._deaths_key, None)

    def _store(self) -> int:
        arrival = self.claim.arrival()
        sheet, clip = read_sheet(arrival), arrival.only_clip()
        self._check_pairing(arrival, contents := arrival.contents(self._moved))

        def check() -> None:
            # A writer that had the file open all along, or a link to it, still reaches it.
            if self.claim.arrival().contents(self._moved) != contents:
                raise self.claim.changed()

        def progress(_: str, done: int, total: int | None) -> None:
            self.frames = done, total
            self._moved()

        record = self._station.file_analysis.from_files(
            list_fields(clip, is_litter),
            Details(**{name: getattr(sheet, name) for name in Details.model_fields}),
            sheet.entered,
            um_per_px=sheet.um_per_px,
            force_scale=sheet.force_scale,
            fps=sheet.fps,
            key=f"inbox {_digest(contents)}",
            check=check,
            progress=progress,
        )
        forget_pairing(self._station.store, arrival.name)
        return record.sample

    def _check_pairing(self, arrival: Arrival, contents: Contents) -> None:
        """Refuse another clip under details that were held, and have not been saved since.

        A clip that was cut off may be copied again, and a folder may gain and lose fields.
        """
        database, key = self._station.store.database, _pairing_key(arrival.name)
        files, sheet = arrival.files(), [*contents[0], self.claim.signature[0][2]]
        earlier_sheet, earlier_footage = json.loads(database.state(key) or "[null, []]")
        if earlier_sheet == sheet and not any(
            name in files and digest(files[name], size, self._moved) == hashed
            for name, size, hashed in earlier_footage
        ):
            cause = f"is not the clip that {contents[0][0]} came with"
            raise InputError(arrival.name, cause, "check those details, and save them again")
        if footage := [each for each in contents[1:] if not is_litter(files[each[0]])]:
            database.set_state(key, json.dumps([sheet, footage]))

    def _moved(self) -> None:
        if self._is_given_up:
            raise StateError(self.claim.name, "was given up", "copy it in again")
        self._moved_s = time.monotonic()


def read_sheet(arrival: Arrival) -> ClipDetails:
    """Read an arrival's details. Raises `InputError` unless it has one sound file of them."""
    remedy = "it needs animal, species and, as a rule, um_per_px: see docs/appliance.md"
    if not arrival.sheets:
        if (name := arrival.footage[0].name).lower().endswith(".toml.txt"):  # as Notepad saves it
            raise InputError(name, "ends in .txt", f"rename it to {name[:-4]}")
        raise InputError(arrival.footage[0].name, f"has no {arrival.name}.toml beside it", remedy)
    if len(arrival.sheets) > 1:
        raise InputError(arrival.sheets[0].name, "is one of two files of details", "remove one")
    return read_toml(ClipDetails, arrival.sheets[0], remedy)


def forget_pairing(store: Store, name: str) -> None:
    """Let the next details of this name label any clip."""
    if store.database.state(key := _pairing_key(name)):
        with suppress(UnavailableError):
            store.database.set_state(key, None)


def _pairing_key(name: str) -> str:
    return f"inbox pairing {name!a}"


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
