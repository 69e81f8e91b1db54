"""The camera's picture, and the indicators beside it."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from vetcasa.capture import find_window
from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.core.records import Frame
from vetcasa.quality.live import DRIFT_S, Indicators, indicators
from vetcasa.screen.pictures import MEDIA_TYPE, Width, packet
from vetcasa.screen.routes.common import StationDep, StrictRoute
from vetcasa.station import Station

WAIT_S = 1.5
LOOK_S = 0.005
DRIFT_FPS = 30
ZOOM = 3
CAPTION = "Ringed: progressive, and the head is proposed as normal"

router = APIRouter(route_class=StrictRoute)
# A reading holds a run of whole frames. One is made at a time, and all who ask meanwhile share it.
_reader = ThreadPoolExecutor(1, "indicators")
_readings: dict[tuple[Station, str, str | None], Future[Indicators]] = {}


@router.get("/live")
def pictures(
    station: StationDep,
    after: int = -1,
    fps: Annotated[float, Query(ge=1, le=60)] = 22,
    seconds: Annotated[float, Query(ge=0, le=5)] = 2,
    width: Width = 640,
    zoomed: bool = False,
    rings: bool = False,
    raw: bool = False,
) -> Response:
    """Stream the camera's pictures. Contrast is left alone, so that the light can be checked."""

    async def packed(frame: Frame) -> bytes:
        rows, columns = frame.pixels.shape
        down, across = (rows // ZOOM, columns // ZOOM) if zoomed else (rows, columns)
        top, left = (rows - down) // 2, (columns - across) // 2
        facts: dict[str, object] = {"index": frame.index, "left": left, "top": top, "span": across}
        if rings:
            ringed = await run_in_threadpool(station.live_overlay.newest)
            facts |= {"rings": ringed.cells, "caption": ringed.reason or CAPTION}
            frame = ringed.frame or frame  # in the newest, a ring may lie on another cell
        return packet(frame.pixels[top : top + down, left : left + across], width, facts, raw=raw)

    async def stream(shown: Frame) -> AsyncIterator[bytes]:
        due_s = time.monotonic() + 1 / fps
        until_s = time.monotonic() + seconds
        yield await packed(shown)
        while (now_s := time.monotonic()) < until_s:
            if now_s >= due_s and (frame := station.camera.latest(shown.index)):
                due_s, shown = max(due_s, now_s - 1 / fps) + 1 / fps, frame
                yield await packed(frame)
            await asyncio.sleep(max(due_s - time.monotonic(), LOOK_S))

    return StreamingResponse(stream(_frame(station, after)), media_type=MEDIA_TYPE)


@router.get("/live/indicators")
async def readings(station: StationDep, species: str, objective: str | None = None) -> Indicators:
    if (reading := _readings.get(key := (station, species, objective))) is None:
        reading = _readings[key] = _reader.submit(_read, *key)
        reading.add_done_callback(lambda _: _readings.pop(key))
    return await asyncio.shield(asyncio.wrap_future(reading))


def _read(station: Station, species: str, objective: str | None) -> Indicators:
    um_per_px = None
    with suppress(InputError):
        um_per_px = station.scale(objective)[1]
    frames = [_frame(station, -1)]
    stride = max(round(station.camera_info().fps / DRIFT_FPS), 1)
    until_s = time.monotonic() + WAIT_S
    while (
        um_per_px and frames[-1].time_s < frames[0].time_s + DRIFT_S and time.monotonic() < until_s
    ):
        frame = _frame(station, frames[-1].index + stride - 1)
        follows = frame.time_s > frames[-1].time_s and frame.pixels.shape == frames[0].pixels.shape
        frames = [*frames, frame] if follows else [frame]
    crop = find_window(frames[-1].pixels).crop  # a round field stop would read as bad light
    frames = [replace(each, pixels=crop(each.pixels)) for each in frames]
    return indicators(frames, species=station.setup.species(species), um_per_px=um_per_px)


def _frame(station: Station, after: int) -> Frame:
    if (frame := station.camera.latest(after, WAIT_S)) is None:
        raise UnavailableError("No picture", "the camera sends none", "check its cable")
    return frame
