"""Assays on colour stills, and the confirming of their cells."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from vetcasa.core.quantities import QUANTITIES
from vetcasa.results.entered import Needed, Text
from vetcasa.screen.routes.common import Number, Posted, StationDep, StrictRoute, attachment
from vetcasa.station.assays.gallery import Gallery

ASSAY = "/samples/{sample}/assays/{assay}"
Labels = Annotated[dict[Needed, Needed | None], Body(embed=True, max_length=1000)]

router = APIRouter(route_class=StrictRoute)


@router.get(ASSAY)
def gallery(station: StationDep, sample: Number, assay: Needed) -> dict[str, Any]:
    return _shown(station.assays.gallery(sample, assay))


@router.post(f"{ASSAY}/capture")
def capture(
    station: StationDep,
    sample: Number,
    assay: Needed,
    stain: Posted[Text] = "",
    objective: Posted[Needed | None] = None,
) -> dict[str, Any]:
    return _shown(station.assays.capture(sample, assay, stain=stain, objective=objective))


@router.post(f"{ASSAY}/confirm")
def confirm(
    station: StationDep,
    sample: Number,
    assay: Needed,
    labels: Labels,
    seen: Labels,
) -> dict[str, Any]:
    operator = station.review.record(sample).details.operator
    return _shown(station.assays.confirm(sample, assay, labels, operator, seen))


@router.post(f"{ASSAY}/discard")
def discard(
    station: StationDep, sample: Number, assay: Needed, still: Posted[Number]
) -> dict[str, Any]:
    return _shown(station.assays.discard(sample, assay, still))


@router.get(ASSAY + "/crops/{cell}")
def crop(
    station: StationDep, sample: Number, assay: Needed, cell: Needed, whole: bool = False
) -> Response:
    return Response(station.assays.crop(sample, assay, cell, whole), media_type="image/jpeg")


@router.get(ASSAY + "/stills/{still}")
def picture(station: StationDep, sample: Number, assay: Needed, still: Number) -> Response:
    return Response(station.assays.picture(sample, assay, still), media_type="image/jpeg")


@router.get("/training-sets")
def training_sets(station: StationDep) -> Response:
    return attachment(station.training_sets(), "confirmed-crops.zip", "application/zip")


def _shown(found: Gallery) -> dict[str, Any]:
    shown = [
        {
            "label": QUANTITIES[name].label,
            "text": QUANTITIES[name].text(QUANTITIES[name].rounded(value.value)),
            "origin": value.origin,
        }
        for name, value in found.values.items()
        if name in QUANTITIES and value.value is not None
    ]
    return found.model_dump(mode="json") | {"shown": shown}
