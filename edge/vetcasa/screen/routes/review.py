"""A field's film and tracks, and the operator's corrections."""

import math
from itertools import islice
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, Response

from vetcasa.core.measures import KINEMATICS
from vetcasa.core.quantities import QUANTITIES
from vetcasa.imaging import normalise
from vetcasa.reporting.cells import COLUMNS, cell_rows
from vetcasa.reporting.drawing import COLOURS
from vetcasa.reporting.kinds import point_kinds
from vetcasa.results.entered import Mark, Remark
from vetcasa.screen.pictures import MEDIA_TYPE, Width, packet
from vetcasa.screen.routes.common import Number, Posted, Seen, StationDep, StrictRoute, attachment

MAX_FILM_FRAMES = 200
FIELD = "/samples/{sample}/fields/{field}"

router = APIRouter(route_class=StrictRoute)


@router.get(FIELD)
def tracks(
    station: StationDep, sample: Number, field: Number, revision: Number | None = None
) -> dict[str, Any]:
    measured = station.review.field(sample, field, revision)
    seen, kinds = measured.observation, point_kinds(measured)
    assert seen.first_frame is not None
    cells = {row[0]: dict(zip(COLUMNS[1:], row, strict=True)) for row in cell_rows(measured)}
    points = seen.tracks.points
    head_px = float(np.median(np.maximum(points["w"], points["h"]))) if len(points) else 10
    return {
        "size_px": seen.first_frame.pixels.shape[::-1],
        "first_frame": seen.first_frame.index,
        "fps": seen.fps,
        "ring_px": 0.7 * head_px + 2,
        "legend": [
            {"name": name, "colour": f"#{bytes(bgr[::-1]).hex()}"} for name, bgr in COLOURS.items()
        ],
        "tracks": [
            {
                "frames": track["frame"].tolist(),
                "kinds": kinds(track).tolist(),
                **{axis: track[axis].astype(float).round(1).tolist() for axis in "xy"},
                **_cell(cells[track["track"][0]]),
            }
            for track in seen.tracks
        ],
    }


@router.get(f"{FIELD}/film")
def frames(station: StationDep, sample: Number, field: Number, width: Width = 640) -> Response:
    count = station.review.field(sample, field).observation.frames_read
    step = math.ceil(count / MAX_FILM_FRAMES)
    packets = (
        packet(normalise(frame.pixels), width, {"index": frame.index, "time_s": frame.time_s})
        for frame in islice(station.review.clip(sample, field), 0, None, step)
    )
    return Response(b"".join(packets), media_type=MEDIA_TYPE)


@router.post(f"{FIELD}/marks")
def mark(
    station: StationDep,
    sample: Number,
    field: Number,
    marks: Annotated[list[Mark], Body(embed=True, max_length=2000)],
    seen: Seen = None,
) -> None:
    with station.unchanged(sample, seen):
        station.mark(sample, field, marks)


@router.post(f"{FIELD}/leave-out")
def leave_out(
    station: StationDep, sample: Number, field: Number, reason: Posted[Remark | None]
) -> None:
    station.leave_out(sample, field, reason)


@router.get("/samples/{sample}/labels")
def labels(station: StationDep, sample: Number) -> Response:
    content = station.review.export_labels(sample)
    return attachment(content, f"labels-{sample}.zip", "application/zip")


def _cell(cell: dict[str, Any]) -> dict[str, Any]:
    is_progressive = (cell["progressive_pct"] or 0) >= 50
    readings = [
        (quantity.label, "–" if value is None else quantity.text(quantity.rounded(value)))
        for quantity, value in ((QUANTITIES[name], cell[name]) for name in KINEMATICS)
    ]
    grade = cell["grade"] + ", progressive" * is_progressive
    return {"track": cell["track"], "grade": grade, "readings": readings}
