"""The daily check."""

from typing import Any

from vetcasa.results.entered import Needed
from vetcasa.screen.endpoints import Number, Routes
from vetcasa.station.checks.daily_check import DailyCheck
from vetcasa.station.checks.references import Run

routes = Routes()


@routes.get("/checks")
def references(check: DailyCheck, /) -> list[dict[str, Any]]:
    due = check.due()
    return [
        {"name": name, "kind": kind, "due": name in due, "runs": check.trend(name)}
        for name, kind in ((each.name, each.kind) for each in check.references())
    ]


@routes.post("/checks/run")
def run(
    check: DailyCheck, /, name: Needed, operator: Needed, objective: Needed | None = None
) -> Run:
    return check.run(name, objective, operator)


@routes.post("/checks/clip")
def add_clip(
    check: DailyCheck, /, name: Needed, sample: Number, field: Number, operator: Needed
) -> None:
    check.add_clip(name, sample, field, operator)


@routes.post("/checks/beads")
def add_beads(
    check: DailyCheck,
    /,
    name: Needed,
    m_per_ml: float,
    chamber: Needed,
    diameter_um: float,
    tolerance_pct: float,
    operator: Needed,
) -> None:
    check.add_beads(name, m_per_ml, chamber, diameter_um, tolerance_pct, operator)


@routes.post("/checks/remove")
def remove(check: DailyCheck, /, name: Needed, operator: Needed) -> None:
    check.remove(name, operator)
