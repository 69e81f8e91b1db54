"""The page, its files and its routes, behind the guards."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import FileResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from vetcasa.screen.guards import Guards
from vetcasa.screen.routes import bench, checks, history, live, review, setup, stills
from vetcasa.screen.settings import ScreenSettings
from vetcasa.station import Station

STATIC = Path(__file__).with_name("static")


@contextmanager
def serving(station: Station, settings: ScreenSettings) -> Iterator[ASGIApp]:
    modules = (live, bench, review, stills, history, setup, checks)
    app = Starlette(
        routes=[
            Mount("/api", routes=[route for module in modules for route in module.routes]),
            Route("/", lambda _: FileResponse(STATIC / "index.html")),
            Mount("/static", StaticFiles(directory=STATIC)),
        ]
    )
    with closing(station.live_overlay) as overlay:
        parts = (station, overlay, station.assays, station.daily_check, settings)
        app.state.parts = {type(part): part for part in parts}
        yield Guards(app, settings)
