"""Assays on colour stills, and the confirming of their cells."""

from typing import Annotated, Any

from pydantic import Field
from starlette.responses import Response

from vetcasa.core.quantities import QUANTITIES
from vetcasa.results.entered import Needed, Text
from vetcasa.screen.endpoints import Number, Routes, attachment
from vetcasa.station import Station
from vetcasa.station.assays.assays import Assays
from vetcasa.station.assays.gallery import Gallery

ASSAY = "/samples/{sample}/assays/{assay}"

routes = Routes()


@routes.get(ASSAY)
def gallery(assays: Assays, /, sample: Number, assay: Needed) -> dict[str, Any]:
    return _shown(assays.gallery(sample, assay))


@routes.post(f"{ASSAY}/capture")
def capture(
    assays: Assays,
    /,
    sample: Number,
    assay: Needed,
    stain: Text = "",
    objective: Needed | None = None,
) -> dict[str, Any]:
    return _shown(assays.capture(sample, assay, stain=stain, objective=objective))


@routes.post(f"{ASSAY}/confirm")
def confirm(
    station: Station,
    assays: Assays,
    /,
    sample: Number,
    assay: Needed,
    labels: Annotated[dict[Needed, Needed], Field(max_length=1000)],
) -> dict[str, Any]:
    operator = station.review.record(sample).details.operator
    return _shown(assays.confirm(sample, assay, labels, operator))


@routes.post(f"{ASSAY}/discard")
def discard(assays: Assays, /, sample: Number, assay: Needed, still: Number) -> dict[str, Any]:
    return _shown(assays.discard(sample, assay, still))


@routes.get(ASSAY + "/crops/{cell}")
def crop(
    assays: Assays, /, sample: Number, assay: Needed, cell: Needed, whole: bool = False
) -> Response:
    return Response(assays.crop(sample, assay, cell, whole), media_type="image/jpeg")


@routes.get(ASSAY + "/stills/{still}")
def picture(assays: Assays, /, sample: Number, assay: Needed, still: Number) -> Response:
    return Response(assays.picture(sample, assay, still), media_type="image/jpeg")


@routes.get("/training-sets")
def training_sets(assays: Assays, /) -> Response:
    return attachment(assays.training_sets(), "confirmed-crops.zip", "application/zip")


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
