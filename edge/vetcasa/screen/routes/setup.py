"""The laboratory's settings. Each change names its operator."""

import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from vetcasa.calibration.micrometer import Scale, measure_scale
from vetcasa.capture.images import read_image
from vetcasa.core.errors import InputError
from vetcasa.core.forms import FORMS
from vetcasa.core.quantities import QUANTITIES
from vetcasa.morphology.cells import ASSAYS
from vetcasa.profiles import Chamber, Protocol, Species
from vetcasa.results.entered import Needed, Remark
from vetcasa.screen.endpoints import Number, Routes
from vetcasa.screen.settings import ScreenSettings
from vetcasa.station import Station
from vetcasa.station.checks.daily_check import DailyCheck
from vetcasa.station.setup.chamber_fit import ChamberFit, fit_chamber
from vetcasa.station.setup.changes import SettingChange

Division = Annotated[float, Field(gt=0, le=1000)]

routes = Routes()


@routes.get("/lab")
def lab(station: Station, check: DailyCheck, screen: ScreenSettings, /) -> dict[str, Any]:
    """All that the page offers as choices."""
    setup, objectives = station.setup, {}
    with suppress(InputError):  # with no camera, no scale holds
        objectives = setup.objectives(station.camera_info())
    return {
        "protocols": setup.protocols(),
        "species": [setup.species(name) for name in setup.species_names()],
        "chambers": [setup.chamber(name) for name in setup.chamber_names()],
        "usual_chamber": station.settings.chamber,
        "usual_objective": station.settings.objective,
        "objectives": objectives,
        "quantities": QUANTITIES,
        "forms": list(FORMS.values()),
        "assays": list(ASSAYS),
        "checks_due": check.due(),
        "note": screen.note,
    }


@routes.post("/setup/protocol")
def save_protocol(station: Station, /, profile: Protocol, operator: Needed) -> None:
    station.setup.save(profile, operator)


@routes.post("/setup/species")
def save_species(station: Station, /, profile: Species, operator: Needed) -> None:
    station.setup.save(profile, operator)


@routes.post("/setup/chamber")
def save_chamber(station: Station, /, profile: Chamber, operator: Needed) -> None:
    station.setup.save(profile, operator)


@routes.post("/setup/remove")
def remove(station: Station, /, kind: Needed, name: Needed, operator: Needed) -> None:
    station.setup.remove(kind, name, operator)


@routes.post("/setup/fit")
def fit(
    station: Station,
    /,
    chamber: Needed,
    pairs: Annotated[list[tuple[Number, float | None]], Field(max_length=200)],
    operator: Needed,
    save: bool = False,
) -> ChamberFit:
    records = [(station.store.get(sample), reference) for sample, reference in pairs]
    fitted = fit_chamber(station.setup.chamber(chamber), records)
    if save:
        station.setup.save(fitted.chamber, operator, fitted.basis)
    return fitted


@routes.post("/setup/micrometer")
def micrometer(station: Station, /, division_um: Division) -> Scale:
    return measure_scale(station.camera.still(), division_um)


@routes.post("/setup/micrometer-file")
def micrometer_file(station: Station, /, division_um: Division, upload: bytes) -> Scale:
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


@routes.post("/setup/scale")
def set_scale(
    station: Station, /, objective: Needed, um_per_px: float, operator: Needed, basis: Remark = ""
) -> None:
    station.setup.set_scale(station.camera_info(), objective, um_per_px, operator, basis)


@routes.post("/setup/clock")
def set_clock(station: Station, /, now: datetime, operator: Needed) -> None:
    station.set_clock(now, operator)


@routes.get("/setup/changes")
def changes(station: Station, /) -> list[SettingChange]:
    return station.setup.changes()
