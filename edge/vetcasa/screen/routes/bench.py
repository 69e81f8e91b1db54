"""The open sample, from the worklist to its finish."""

import secrets
from typing import Any

from fastapi import APIRouter

from vetcasa.core.notices import Code
from vetcasa.release.verdicts import UNCONFIRMED_TAILS
from vetcasa.results.entered import Details, Entries
from vetcasa.screen.routes.common import Key, Number, Posted, Seen, StationDep, StrictRoute, Upload
from vetcasa.screen.showing import shown_record
from vetcasa.station.sample.worklist import Imported

WAIT_S = 1
"""Problems and the time change with no new version, so the page hears this often."""
RUN = secrets.token_hex(8)
"""Versions begin again at each start. This tells one start from another."""
DOUBT_CODES = {
    *(Code.SAME_FIELD, Code.FIELDS_DISAGREE, Code.COOLING),
    *(Code.UNCONFIRMED, Code.IMPLAUSIBLE_DILUTION, Code.COUNTS_DISAGREE),
    *(Code.IMPLAUSIBLE_VOLUME, Code.NO_EXTENDER, Code.NO_COUNT_SOURCE, Code.SHORT_TALLY),
}

Row = Posted[int | None]
"""The id of the worklist's row that the form has shown."""

router = APIRouter(route_class=StrictRoute)


@router.get("/state")
def state(station: StationDep, version: int | None = None, run: str = "") -> dict[str, Any]:
    """Return the status and the open sample. Given a version, it waits briefly for a newer one."""
    known = version if run == RUN else None
    status = station.status() if known is None else station.wait(known, WAIT_S)
    answer: dict[str, Any] = {"run": RUN, "status": status}
    answer["stamp"] = f"{RUN} {station.store.database.writes} {status.now.date()} {status.clock}"
    if status.version != known:
        answer["sample"] = (draft := station.draft()) and shown_record(draft)
    return answer


@router.post("/samples")
def start(
    station: StationDep, details: Posted[Details], key: Posted[Key | None] = None, row: Row = None
) -> int:
    return station.start(details, key, row)


@router.post("/samples/{sample}/details")
def amend(
    station: StationDep,
    sample: Number,
    details: Posted[Details],
    row: Row = None,
    seen: Seen = None,
) -> None:
    with station.unchanged(sample, seen):
        station.amend(sample, details, row=row)


@router.post("/samples/{sample}/entries")
def enter(station: StationDep, sample: Number, entries: Posted[Entries], seen: Seen = None) -> None:
    with station.unchanged(sample, seen):
        station.enter(sample, entries)


@router.post("/samples/{sample}/loaded")
def loaded(station: StationDep, sample: Number) -> None:
    station.loaded(sample)


@router.post("/samples/{sample}/capture")
def capture(station: StationDep, sample: Number, key: Posted[Key | None] = None) -> None:
    """Start filming a field. The field, or what went wrong, arrives later with the state."""
    station.capture(sample, key=key)


@router.get("/samples/{sample}/doubts")
def doubts(station: StationDep, sample: Number) -> list[str]:
    """Return what the operator should see before finishing, once every field is analysed."""
    status = station.status()
    while status.fields_waiting:
        status = station.wait(status.version, WAIT_S)
    record = station.open_record(sample)
    checks = record.verdict.checks if record.verdict else ()
    found = [f"{check.reason}." for check in checks if check.outcome == "incomplete"]
    found += [f"{check.reason}." for check in checks if check.name == UNCONFIRMED_TAILS]
    cells, enough = round(status.cells_graded), record.protocol.enough_cells
    if record.fields and cells < enough:
        found.insert(0, f"{cells} cells are graded, and the protocol asks for {enough}.")
    found += station.consequences(sample)
    return found + [notice.message for notice in record.warnings if notice.code in DOUBT_CODES]


@router.post("/samples/{sample}/finish")
def finish(station: StationDep, sample: Number, key: Posted[Key | None] = None) -> int:
    return station.finish(sample, key).revision


@router.post("/samples/{sample}/cancel")
def cancel(station: StationDep, sample: Number) -> None:
    station.cancel(sample, "discarded on the screen")


@router.get("/worklist")
def worklist(station: StationDep) -> list[dict[str, Any]]:
    rows = station.worklist.waiting().items()
    return [{"id": number} | row.model_dump(exclude_unset=True) for number, row in rows]


@router.post("/worklist")
def import_worklist(station: StationDep, upload: Upload = b"") -> Imported:
    return station.worklist.load(upload)


@router.post("/worklist/clear")
def clear_worklist(station: StationDep) -> None:
    station.worklist.clear()
