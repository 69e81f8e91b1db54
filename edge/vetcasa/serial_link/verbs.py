"""What each command of the line protocol takes, and which call to the station it makes."""

from abc import abstractmethod
from concurrent.futures import Future
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AwareDatetime, Field

from vetcasa.core.errors import InputError
from vetcasa.core.settings import refusing
from vetcasa.release.record import Record
from vetcasa.results.entered import Celsius, Details, Entries, Needed, Remark, Text, UserInput
from vetcasa.serial_link.delivery import CHANNEL
from vetcasa.serial_link.report import report

if TYPE_CHECKING:
    from vetcasa.station import Station

Number = Annotated[int, Field(ge=1, le=2**62)]
Answer = dict[str, Any]


class Command(UserInput):
    @abstractmethod
    def run(self, station: "Station", key: str) -> Answer | Future[int]:
        """Carry it out, and return the content of OK, or a field's number to come."""


class _OnSample(Command):
    """A change to a sample, with nothing to tell but that it is made."""

    sample: Number

    @abstractmethod
    def act(self, station: "Station", key: str) -> None: ...

    def run(self, station: "Station", key: str) -> Answer:
        if station.store.answer(key) is None:  # by a repeat's time, the sample may be finished
            self.act(station, key)
        return {"sample": self.sample}


class Status(Command):
    def run(self, station: "Station", key: str) -> Answer:
        waiting = station.store.outbox(CHANNEL).waiting()
        return station.status().model_dump(mode="json") | {"results_waiting": waiting}


class Get(Command):
    sample: Number
    revision: Number | None = None

    def run(self, station: "Station", key: str) -> Answer:
        return report(station.store.get(self.sample, self.revision))


class Start(Details, Command):
    def run(self, station: "Station", key: str) -> Answer:
        return {"sample": station.start(_details(self), key=key)}


class Capture(Command):
    sample: Number
    stage_c: Celsius | None = None

    def run(self, station: "Station", key: str) -> Future[int]:
        return station.capture(self.sample, self.stage_c, key=key)


class Loaded(_OnSample):
    def act(self, station: "Station", key: str) -> None:
        station.loaded(self.sample, key=key)


class Drop(_OnSample):
    field: Number
    reason: Remark

    def act(self, station: "Station", key: str) -> None:
        station.leave_out(self.sample, self.field, self.reason, key=key)


class Keep(_OnSample):
    field: Number

    def act(self, station: "Station", key: str) -> None:
        station.leave_out(self.sample, self.field, None, key=key)


class Amend(Details, _OnSample):
    animal: Needed = ""
    """Optional here. Like every default of this form, it is never used."""

    def act(self, station: "Station", key: str) -> None:
        station.amend(self.sample, lambda old: self._amended(old, station), key=key)

    def _amended(self, old: Details, station: "Station") -> Details:
        given = self.model_dump(exclude={"sample"}, exclude_unset=True)
        details = old.model_dump() | given
        if self.protocol and self.protocol != old.protocol:
            details["species"] = self.species
            protocol = station.setup.protocol(self.protocol)
            # The sample's may have come with the wrong protocol, or be what the host meant.
            for name in ("dilution", "chamber"):
                has, usual = getattr(old, name), getattr(protocol, name)
                if name not in given and has and usual and has != usual:
                    cause = f"has the {name} {usual}, and the sample has {has}"
                    raise InputError(f"protocol {protocol.name}", cause, f"give the {name} too")
        elif self.species and station.setup.species(self.species).name != old.species:
            details["protocol"] = self.protocol
        with refusing("AMEND", "correct the details"):
            new = Details(**details)
        if names := " and ".join(sorted(station.worklist.left_over(self.sample, new) - {*given})):
            cause = f"has the {names} of {old.animal}'s row on the worklist"
            raise InputError(f"sample {self.sample}", cause, f"give the {names} too")
        return new


class Enter(Entries, _OnSample):
    def act(self, station: "Station", key: str) -> None:
        station.enter(self.sample, self, key=key)


class Finish(Command):
    sample: Number

    def run(self, station: "Station", key: str) -> Answer:
        return _named(station.finish(self.sample, key=key))


class Cancel(_OnSample):
    reason: Remark = ""

    def act(self, station: "Station", key: str) -> None:
        station.cancel(self.sample, self.reason, key=key)


class Reopen(_OnSample):
    reason: Remark

    def act(self, station: "Station", key: str) -> None:
        station.reopen(self.sample, self.reason, key=key)


class Reanalyse(Command):
    sample: Number
    reason: Remark
    um_per_px: float | None = None

    def run(self, station: "Station", key: str) -> Answer:
        return _named(station.reanalyse(self.sample, self.reason, self.um_per_px, key=key))


class Pool(Details, Command):
    samples: list[Number] = Field(min_length=2, max_length=100)

    def run(self, station: "Station", key: str) -> Answer:
        return _named(station.pool(self.samples, _details(self), key=key))


class Unpool(_OnSample):
    reason: Remark
    operator: Text = ""

    def act(self, station: "Station", key: str) -> None:
        station.unpool(self.sample, self.reason, self.operator, key=key)


class SetClock(Command):
    now: AwareDatetime
    operator: Text = ""

    def run(self, station: "Station", key: str) -> Answer:
        station.set_clock(self.now, self.operator, key=key)
        return {"now": station.status().now.isoformat()}


_OF_A_SAMPLE = Start, Loaded, Capture, Drop, Keep, Amend, Enter, Finish, Cancel, Reopen, Reanalyse
QUERIES: dict[str, type[Command]] = {"STATUS": Status, "GET": Get}
CHANGES: dict[str, type[Command]] = {
    **{kind.__name__.upper(): kind for kind in (*_OF_A_SAMPLE, Pool, Unpool)},
    "CLOCK": SetClock,
}


def command_from(verb: str, content: bytes | dict[str, Any]) -> Command:
    """Make a command from JSON, whose types must be right, or from words, which are converted."""
    kinds = QUERIES | CHANGES
    if verb not in kinds:
        raise InputError(verb, "is no command", f"use one of {', '.join(kinds)}")
    with refusing(verb, f"it takes {', '.join(kinds[verb].model_fields) or 'nothing'}"):
        if isinstance(content, bytes):
            return kinds[verb].model_validate_json(content, strict=True)
        return kinds[verb].model_validate(content)


def _details(command: Details) -> Details:
    return Details(**command.model_dump(include=set(Details.model_fields), exclude_unset=True))


def _named(record: Record) -> Answer:
    return {"sample": record.sample, "revision": record.revision}
