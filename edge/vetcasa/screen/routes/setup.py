"""The laboratory's settings. Each change names its operator."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from pydantic import Field, FiniteFloat

from vetcasa.calibration.micrometer import Scale, measure_scale
from vetcasa.capture.images import read_image
from vetcasa.core.errors import InputError
from vetcasa.core.forms import FORMS
from vetcasa.core.quantities import QUANTITIES, gate_value
from vetcasa.morphology.cells import ASSAYS
from vetcasa.profiles import Chamber, Protocol, Species
from vetcasa.results.entered import Needed, Remark
from vetcasa.screen.routes.common import Number, Posted, Seen, StationDep, StrictRoute, Upload
from vetcasa.station.setup.chamber_fit import ChamberFit, fit_chamber
from vetcasa.station.setup.changes import SettingChange
from vetcasa.station.setup.typed_time import parse_time

Division = Annotated[float, Field(gt=0, le=1000)]

router = APIRouter(route_class=StrictRoute)


@router.get("/lab")
def lab(station: StationDep, request: Request) -> dict[str, Any]:
    """Return all that the page offers as choices."""
    setup, objectives = station.setup, {}
    with suppress(InputError):  # with no camera, no scale holds
        objectives = setup.objectives(station.camera_info())
    protocols, species = setup.protocols(), [*map(setup.species, setup.species_names())]
    gates = [gate_value(name) for each in species for name in each.gates]
    limited = [name for protocol in protocols for name in protocol.limits]
    return {
        "protocols": protocols,
        "species": species,
        "chambers": [setup.chamber(name) for name in setup.chamber_names()],
        "usual_chamber": station.settings.chamber,
        "usual_objective": station.settings.objective,
        "objectives": objectives,
        "quantities": {name: QUANTITIES[name] for name in (*QUANTITIES, *gates, *limited)},
        "forms": list(FORMS.values()),
        "assays": list(ASSAYS),
        "checks_due": station.daily_check.due(),
        "note": request.app.state.note,
    }


@router.post("/setup/protocol")
def save_protocol(
    station: StationDep, profile: Posted[Protocol], operator: Posted[Needed], seen: Seen = None
) -> None:
    station.setup.save_edited(profile, seen, operator)


@router.post("/setup/species")
def save_species(
    station: StationDep, profile: Posted[Species], operator: Posted[Needed], seen: Seen = None
) -> None:
    station.setup.save_edited(profile, seen, operator)


@router.post("/setup/chamber")
def save_chamber(
    station: StationDep, profile: Posted[Chamber], operator: Posted[Needed], seen: Seen = None
) -> None:
    station.setup.save_edited(profile, seen, operator)


@router.post("/setup/remove")
def remove(
    station: StationDep, kind: Posted[Needed], name: Posted[Needed], operator: Posted[Needed]
) -> None:
    station.setup.remove(kind, name, operator)


@router.post("/setup/fit")
def fit(
    station: StationDep,
    chamber: Posted[Needed],
    pairs: Annotated[list[tuple[Number, FiniteFloat | None]], Body(embed=True, max_length=200)],
    operator: Posted[Needed],
    save: Posted[bool] = False,
) -> ChamberFit:
    records = [(station.store.get(sample), reference) for sample, reference in pairs]
    fitted = fit_chamber(station.setup.chamber(chamber), records)
    if save:
        station.setup.save(fitted.chamber, operator, fitted.basis)
    return fitted


@router.post("/setup/micrometer")
def micrometer(station: StationDep, division_um: Posted[Division]) -> Scale:
    return measure_scale(station.camera.still(), division_um)


@router.post("/setup/micrometer-file")
def micrometer_file(station: StationDep, division_um: Division, upload: Upload = b"") -> Scale:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(upload)
        try:
            pixels = read_image(Path(file.name))
        except InputError as error:
            raise InputError("picture", error.cause, error.remedy) from error
    camera, (height, width) = station.camera_info(), pixels.shape
    if (width, height) != (camera.width, camera.height):
        cause = f"is {width}x{height}, and the camera gives {camera.width}x{camera.height}"
        raise InputError("picture", cause, "take it with this camera, in this mode")
    return measure_scale(pixels, division_um)


@router.post("/setup/scale")
def set_scale(
    station: StationDep,
    objective: Posted[Needed],
    um_per_px: Posted[FiniteFloat],
    operator: Posted[Needed],
    basis: Posted[Remark] = "",
) -> None:
    station.setup.set_scale(station.camera_info(), objective, um_per_px, operator, basis)


@router.post("/setup/remove-scale")
def remove_scale(station: StationDep, objective: Posted[Needed], operator: Posted[Needed]) -> None:
    station.setup.remove_scale(station.camera_info(), objective, operator)


@router.post("/setup/clock")
def set_clock(station: StationDep, now: Posted[Needed], operator: Posted[Needed]) -> None:
    station.set_clock(parse_time(now, station.store.clock.read()[0].date()), operator)


@router.get("/setup/changes")
def changes(station: StationDep) -> list[SettingChange]:
    return station.setup.changes()
