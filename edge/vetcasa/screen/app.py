"""The page, its files and its routes, behind the guards."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from vetcasa.core.version import VERSION
from vetcasa.screen import interface
from vetcasa.screen.guards import Guards
from vetcasa.screen.routes import bench, checks, history, live, review, setup, stills, tails
from vetcasa.screen.settings import ScreenSettings
from vetcasa.station import Station

STATIC = Path(__file__).with_name("static")
REFUSAL = {"description": "An object with a `message`, and the `field` at fault if there is one."}


def _application(station: Station, title: str, version: str) -> FastAPI:
    # Nothing may use the network: no telemetry, and no documentation pages, which fetch scripts.
    off: Any = dict.fromkeys(("auto_configure", "tracing", "metrics", "logs"), False)
    app = FastAPI(title=title, version=version, docs_url=None, redoc_url=None, telemetry=off)
    del app.exception_handlers[HTTPException]  # the page shows Starlette's plain "Not Found"
    app.state.station = station
    return app


@contextmanager
def serving(station: Station, settings: ScreenSettings) -> Iterator[ASGIApp]:
    public = _application(station, "vetcasa for laboratory software", interface.VERSION)
    public.include_router(interface.router, responses={"default": {"model": interface.Refusal}})
    app = _application(station, "vetcasa", VERSION)
    app.state.note = settings.note
    app.mount(f"/api/v{interface.VERSION}", public)
    for module in (live, bench, review, stills, tails, history, setup, checks):
        app.include_router(module.router, prefix="/api", responses={"default": REFUSAL})
    app.add_route("/", lambda _: FileResponse(STATIC / "index.html"), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    with closing(station.live_overlay):
        yield Guards(app, settings)
