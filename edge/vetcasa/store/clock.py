"""The time that results carry. Nothing is ordered or numbered by it.

An analyzer has no network and often no clock battery. Setting this clock leaves the system's
alone, so the service needs no privilege for it.
"""

import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

from pydantic import BaseModel, ValidationError

from vetcasa.core.errors import InputError
from vetcasa.results.sample import ClockState
from vetcasa.store.database import Database

EARLIEST = datetime(2025, 1, 1, tzinfo=timezone.utc)
LATEST = datetime(2100, 1, 1, tzinfo=timezone.utc)
SLACK_S = 5


def system_s() -> float:
    return time.time()


def uptime() -> tuple[str, float]:
    """Return this boot's identity, and its age in seconds."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return boot.strip(), time.clock_gettime(time.CLOCK_BOOTTIME)


class _State(BaseModel):
    latest_s: float = 0
    went_back: bool = False
    needs_setting: bool = False
    boot: str = ""
    """The boot in which it was set. Through that one, it runs from `booted_s`."""
    booted_s: float = 0
    offset_s: float = 0
    """From the system's clock, for later boots."""
    zone_s: float | None = None
    """None follows the system's time zone."""


class LabClock:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._state = _State.model_validate_json(database.state("clock") or "{}")

    def read(self) -> tuple[datetime, ClockState]:
        """Return the time, and whether it can be right. One that went back stays so until set."""
        with self._database.changed:
            state, (boot, age_s) = self._state, uptime()
            now_s = state.booted_s + age_s if state.boot == boot else system_s() + state.offset_s
            zone = None if state.zone_s is None else timezone(timedelta(seconds=state.zone_s))
            now = datetime.fromtimestamp(int(now_s), timezone.utc).astimezone(zone)
            if state.needs_setting or not EARLIEST <= now < LATEST:
                return now, "unset"
            state.went_back |= now_s < state.latest_s - SLACK_S
            state.latest_s = max(state.latest_s, now_s)
            return now, "backward" if state.went_back else "ok"

    def remember(self) -> None:
        """Store the latest time, by which a later start can tell that the clock went back."""
        with self._database.transaction():
            self.read()
            self._database.set_state("clock", self._state.model_dump_json())

    def forget_correction(self) -> None:
        """Drop the offset from the system's clock, as the store may be on another machine now."""
        with self._database.transaction():
            state = self._state
            state.needs_setting |= abs(state.offset_s) > SLACK_S
            state.boot, state.offset_s = "", 0
            self._database.set_state("clock", state.model_dump_json())

    def take_over(self, kept: str | None) -> None:
        """Go on from the state of this machine's last store, or else drop the correction."""
        try:
            self._state = _State.model_validate_json(kept or "")
        except ValidationError:
            self.forget_correction()
        self.remember()

    def set(self, moment: datetime) -> None:
        """Set the time. One with no zone is in the zone that the clock has now."""
        if not EARLIEST.year <= moment.year < LATEST.year:
            cause = f"{moment.year} is not from {EARLIEST.year} to {LATEST.year - 1}"
            raise InputError("clock", cause, "give the present date and time")
        zone_s = self._state.zone_s
        if (offset := moment.utcoffset()) is not None:
            is_local = offset == moment.astimezone().utcoffset()
            zone_s = None if is_local else offset.total_seconds()
        elif zone_s is not None:
            moment = moment.replace(tzinfo=timezone(timedelta(seconds=zone_s)))
        now_s, (boot, age_s) = moment.timestamp(), uptime()
        # A system clock that is unset will be so again at the next boot, or else has been mended.
        keeps_time = system_s() >= EARLIEST.timestamp()
        state = _State(
            latest_s=now_s,
            boot=boot,
            booted_s=now_s - age_s,
            offset_s=now_s - system_s() if keeps_time else 0,
            zone_s=zone_s,
        )
        with self._database.transaction():
            self._database.set_state("clock", state.model_dump_json())
            self._state = state
