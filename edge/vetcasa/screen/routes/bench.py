"""The open sample, from the worklist to its finish."""

import secrets
from typing import Any

from vetcasa.core.notices import Code
from vetcasa.results.entered import Details, Entries
from vetcasa.screen.endpoints import Key, Number, Routes
from vetcasa.screen.showing import shown_record
from vetcasa.station import Station

WAIT_S = 1
"""Problems and the time change with no new version, so the page hears this often."""
RUN = secrets.token_hex(8)
"""Versions begin again at each start. This tells one start from another."""
SECOND_THOUGHTS = {
    *(Code.SAME_FIELD, Code.FIELDS_DISAGREE, Code.COOLING),
    *(Code.UNCONFIRMED, Code.IMPLAUSIBLE_DILUTION, Code.COUNTS_DISAGREE),
}

routes = Routes()


@routes.get("/state")
def state(station: Station, /, version: int | None = None, run: str = "") -> dict[str, Any]:
    """With a version, it waits for another, and sends the sample only if there is one."""
    known = version if run == RUN else None
    status = station.status() if known is None else station.wait(known, WAIT_S)
    answer: dict[str, Any] = {"run": RUN, "status": status}
    if status.version != known:
        answer["sample"] = (draft := station.draft()) and shown_record(draft)
    return answer


@routes.post("/samples")
def start(station: Station, /, details: Details, key: Key | None = None) -> int:
    return station.start(details, key)


@routes.post("/samples/{sample}/details")
def amend(station: Station, /, sample: Number, details: Details) -> None:
    station.amend(sample, details)


@routes.post("/samples/{sample}/entries")
def enter(station: Station, /, sample: Number, entries: Entries) -> None:
    station.enter(sample, entries)


@routes.post("/samples/{sample}/loaded")
def loaded(station: Station, /, sample: Number) -> None:
    station.loaded(sample)


@routes.post("/samples/{sample}/capture")
def capture(station: Station, /, sample: Number, key: Key | None = None) -> None:
    """Answers when filming begins. The field, or what went wrong, arrives with the state."""
    station.capture(sample, key=key)


@routes.get("/samples/{sample}/doubts")
def doubts(station: Station, /, sample: Number) -> list[str]:
    """What the operator should see before finishing, once every field is analysed."""
    status = station.status()
    while status.fields_waiting:
        status = station.wait(status.version, WAIT_S)
    record = station.open_record(sample)
    checks = record.verdict.checks if record.verdict else ()
    found = [f"{check.reason}." for check in checks if check.outcome == "incomplete"]
    cells, enough = round(status.cells_graded), record.protocol.enough_cells
    if record.fields and cells < enough:
        found.insert(0, f"{cells} cells are graded, and the protocol asks for {enough}.")
    return found + [notice.message for notice in record.warnings if notice.code in SECOND_THOUGHTS]


@routes.post("/samples/{sample}/finish")
def finish(station: Station, /, sample: Number, key: Key | None = None) -> int:
    return station.finish(sample, key).revision


@routes.post("/samples/{sample}/cancel")
def cancel(station: Station, /, sample: Number) -> None:
    station.cancel(sample, "discarded on the screen")


@routes.get("/worklist")
def worklist(station: Station, /) -> list[dict[str, Any]]:
    return [row.model_dump(exclude_defaults=True) for row in station.worklist.waiting()]


@routes.post("/worklist")
def import_worklist(station: Station, /, upload: bytes) -> list[dict[str, Any]]:
    station.worklist.load(upload)
    return worklist(station)


@routes.post("/worklist/clear")
def clear_worklist(station: Station, /) -> list[dict[str, Any]]:
    station.worklist.clear()
    return worklist(station)
