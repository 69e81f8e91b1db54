"""Confirming droplets and tail defects on a few cells."""

from typing import Annotated, Any

import cv2
from fastapi import APIRouter, Body, Query, Response

from vetcasa.core.forms import FIELD_FORMS, FORMS
from vetcasa.results.forms.confirming import PAGE
from vetcasa.screen.routes.common import Number, StationDep, StrictRoute
from vetcasa.station.assays.tails import LOOP_FRAMES

TAILS = "/samples/{sample}/tails"
CELL = r"\d{1,3}-\d{1,9}"
CHOICES = [
    {"name": name, "label": form.label if form else "Cannot tell", "key": form.key if form else "u"}
    for name, form in ((name, FORMS.get(name)) for name in FIELD_FORMS)
]

router = APIRouter(route_class=StrictRoute)


@router.get(TAILS)
def questions(station: StationDep, sample: Number) -> dict[str, Any]:
    """Return the next page of cells to look at, each with its proposed form."""
    cells = [question._asdict() for question in station.tails.questions(sample)]
    return {"cells": cells, "choices": CHOICES, "loop_frames": LOOP_FRAMES}


@router.get(f"{TAILS}/loops")
def loops(
    station: StationDep,
    sample: Number,
    cells: Annotated[str, Query(pattern=f"^{CELL}(,{CELL}){{0,{PAGE - 1}}}$")],
) -> Response:
    """Return a JPEG with a row of frames for each cell, named as FIELD-TRACK."""
    pairs = (cell.split("-") for cell in cells.split(","))
    sheet = station.tails.loops(sample, [(int(field), int(track)) for field, track in pairs])
    return Response(cv2.imencode(".jpg", sheet)[1].tobytes(), media_type="image/jpeg")


@router.post(TAILS)
def answer(
    station: StationDep,
    sample: Number,
    answers: Annotated[list[tuple[Number, Number, str]], Body(embed=True, max_length=PAGE)],
) -> None:
    """Store the answers, each a field, a track and a form."""
    station.tails.answer(sample, answers)
