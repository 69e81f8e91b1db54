"""Details that were saved again after their clip was taken, and must not label the next one."""

from contextlib import suppress

from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.results.entered import Details
from vetcasa.service.inbox.arrivals import Arrival
from vetcasa.store.database import Database


class Strays:
    """Knows them as details that lie alone, with the name and ejaculate of those last taken.

    An editor that is still open writes them. The mark is stored, since they may lie overnight.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._last: tuple[object, ...] = ()

    def taken(self, arrival: Arrival, details: Details) -> None:
        self._last = _identity(arrival, details)
        self.forget(arrival.name)

    def given_back(self, name: str) -> None:
        """Let refused details wait for a better copy of their clip."""
        if self._last[:1] == (name,):
            self._last = ()

    def forget(self, name: str) -> None:
        if self._database.state(_key(name)):
            with suppress(UnavailableError):
                self._database.set_state(_key(name), None)

    def check(self, arrival: Arrival, details: Details) -> None:
        """Raise `InputError` for a stray, until it is saved again beside a clip."""
        sheet, key = arrival.sheets[0], _key(arrival.name)
        saved, marked = str(sheet.stat().st_mtime_ns), self._database.state(key)
        if marked != saved:
            if arrival.footage or self._last != _identity(arrival, details):
                return
            self._database.set_state(key, saved)
        cause = f"was saved again after the clip of {details.animal} was taken"
        remedy = "to correct that sample, reopen it; for a new clip, save its details beside it"
        raise InputError(sheet.name, cause, remedy)


def _identity(arrival: Arrival, details: Details) -> tuple[object, ...]:
    return arrival.name, details.animal, details.ejaculate


def _key(name: str) -> str:
    return f"inbox stray {name!a}"
