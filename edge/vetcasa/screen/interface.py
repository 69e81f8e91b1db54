"""Version 1 of the interface for the laboratory's software. Within a version, keys are only added.

The page's own routes are no part of it, and change freely.
"""

import zlib
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from pydantic import BaseModel, ConfigDict

from vetcasa.core.errors import InputError
from vetcasa.release.record import Record, Standing
from vetcasa.results.entered import Details
from vetcasa.screen.routes import history
from vetcasa.screen.routes.common import Number, StationDep, StrictRoute, Upload
from vetcasa.station.sample.worklist import Imported
from vetcasa.store import Store
from vetcasa.store.database import DamagedError
from vetcasa.store.standings import Change

VERSION = "1"
MAX_RESULTS = 200
CURSOR = r"^(\d{1,18}-[0-9a-f]{8})?$"

router = APIRouter(route_class=StrictRoute)


class Described(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Refusal(Described):
    message: str
    """The cause and the remedy."""
    field: str | None = None
    """The key at fault, if there is one."""


class Update(Described):
    """A revision that was stored, or a later change of its standing."""

    sample: int
    revision: int
    standing: Standing
    """As it was then. `update` is 0 the first time that the revision is given."""
    record: Record | None
    """Null only if the stored record is damaged."""


class Results(Described):
    results: list[Update]
    """Oldest first."""
    cursor: str
    """Keep it once you have stored these results, and give it next time."""
    more: bool
    """Whether others are waiting already."""
    restarted: bool
    """The store does not know your cursor, as after a restore, so this is from its beginning."""


class AbsentError(InputError):
    code = "absent"


@router.get("/results")
def results(
    station: StationDep,
    cursor: Annotated[str, Query(pattern=CURSOR)] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_RESULTS)] = 50,
) -> Results:
    """Return each stored revision, and each change of its standing, since a cursor."""
    standings, after = station.store.standings, int(cursor.partition("-")[0] or 0)
    is_known = not cursor or [*map(_cursor, standings.since(after - 1, 1))] == [cursor]
    changes = standings.since(after if is_known else 0, limit + 1)
    given = changes[:limit]
    return Results(
        results=[_update(station.store, change) for change in given],
        cursor=_cursor(given[-1]) if given else cursor * is_known,
        more=len(changes) > limit,
        restarted=not is_known,
    )


@router.get("/samples/{sample}")
def record(station: StationDep, sample: Number, revision: Number | None = None) -> Record:
    """Return a finished sample with its standing now: the latest revision, unless one is named."""
    _check_stored(station.store, sample, revision)
    return station.store.get(sample, revision)


@router.get(
    "/samples/{sample}/pdf",
    response_class=Response,
    responses={200: {"content": {"application/pdf": {}}}},
)
def pdf(station: StationDep, sample: Number, revision: Number | None = None) -> Response:
    """Return a finished sample's report as a PDF."""
    _check_stored(station.store, sample, revision)
    return history.report(station, sample, revision)


@router.post("/worklist")
def worklist(
    station: StationDep, rows: Annotated[list[Details], Body(embed=True, min_length=1)]
) -> Imported:
    """Add samples to the worklist. One bad row refuses all, and a repeat adds nothing."""
    return station.worklist.add({f"rows.{place}": row for place, row in enumerate(rows)})


@router.post("/worklist/file")
def worklist_file(station: StationDep, upload: Upload = b"") -> Imported:
    """Add the rows of a CSV or Excel file to the worklist."""
    return station.worklist.load(upload)


def _cursor(change: Change) -> str:
    """A restored store gives a place in its log to another change, so the cursor names both."""
    what = f"{change.sample} {change.revision} {change.standing.update}"
    return f"{change.cursor}-{zlib.crc32(what.encode()):08x}"


def _update(store: Store, change: Change) -> Update:
    try:
        stored = store.get(change.sample, change.revision).with_standing(change.standing)
    except DamagedError:
        stored = None
    return Update(
        sample=change.sample, revision=change.revision, standing=change.standing, record=stored
    )


def _check_stored(store: Store, sample: int, revision: int | None) -> None:
    if not (revisions := store.revisions(sample)):
        raise AbsentError(f"sample {sample}", "is not stored", "check the number")
    if revision is not None and revision not in revisions:
        raise AbsentError(f"sample {sample}", f"has no revision {revision}", "check the number")
