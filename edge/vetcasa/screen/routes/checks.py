"""The daily check."""

from typing import Any

from fastapi import APIRouter
from pydantic import FiniteFloat

from vetcasa.results.entered import Needed
from vetcasa.screen.routes.common import Number, Posted, StationDep, StrictRoute
from vetcasa.station.checks.references import Run

router = APIRouter(route_class=StrictRoute)


@router.get("/checks")
def references(station: StationDep) -> list[dict[str, Any]]:
    check = station.daily_check
    due, outdated = check.due(), check.outdated()
    return [
        {
            "name": each.name,
            "kind": each.kind,
            "due": each.name in due,
            "outdated": each.name in outdated,
            "runs": check.trend(each.name),
        }
        for each in check.references()
    ]


@router.post("/checks/baseline")
def take_baseline(station: StationDep, name: Posted[Needed], operator: Posted[Needed]) -> None:
    station.daily_check.take_baseline(name, operator)


@router.post("/checks/run")
def run(
    station: StationDep,
    name: Posted[Needed],
    operator: Posted[Needed],
    objective: Posted[Needed | None] = None,
) -> Run:
    return station.daily_check.run(name, objective, operator)


@router.post("/checks/clip")
def add_clip(
    station: StationDep,
    name: Posted[Needed],
    sample: Posted[Number],
    field: Posted[Number],
    operator: Posted[Needed],
) -> None:
    station.daily_check.add_clip(name, sample, field, operator)


@router.post("/checks/beads")
def add_beads(
    station: StationDep,
    name: Posted[Needed],
    m_per_ml: Posted[FiniteFloat],
    chamber: Posted[Needed],
    diameter_um: Posted[FiniteFloat],
    tolerance_pct: Posted[FiniteFloat],
    operator: Posted[Needed],
) -> None:
    station.daily_check.add_beads(name, m_per_ml, chamber, diameter_um, tolerance_pct, operator)


@router.post("/checks/remove")
def remove(station: StationDep, name: Posted[Needed], operator: Posted[Needed]) -> None:
    station.daily_check.remove(name, operator)
