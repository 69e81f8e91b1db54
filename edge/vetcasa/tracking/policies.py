"""The trackers by name. They share the native core, and differ in how they match."""

from collections.abc import Callable

from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_fps, check_scale
from vetcasa.registration.live import ByBoxes, ByLandmarks, Steadier
from vetcasa.tracking.appearance import Appearance
from vetcasa.tracking.parameters import CasaParameters
from vetcasa.tracking.tracker import Tracker
from vetcasa_native.tracking.casa.tracker import Casa
from vetcasa_native.tracking.engine import Engine
from vetcasa_native.tracking.published.botsort import BotSort
from vetcasa_native.tracking.published.ocsort import OcSort
from vetcasa_native.tracking.published.sort import Sort

_ENGINES: dict[str, Callable[[float], Engine]] = {
    "sort": Sort,
    "botsort": BotSort,
    "ocsort": OcSort,
}
_STEADIERS: dict[str, Callable[[float], Steadier]] = {
    "casa": ByBoxes,
    "botsort": lambda _: ByLandmarks(),
    "trackevd": lambda _: ByLandmarks(),
}
TRACKERS = ("casa", *_ENGINES, "trackevd")


def create_tracker(
    name: str = "casa",
    *,
    fps: float,
    um_per_px: float,
    registered: bool = False,
    parameters: CasaParameters | None = None,
) -> Tracker:
    """Make a tracker for one field. `fps` is the nominal rate; `update` also takes true times.

    With `registered`, the caller says how the picture moves, and the tracker does not look.
    `parameters` replaces the defaults of `casa`.
    """
    key = name.strip().lower()
    if key not in TRACKERS:
        raise InputError(name, "is not a tracker", f"choose from {', '.join(TRACKERS)}")
    check_fps(fps)
    check_scale(um_per_px)
    steadier = _STEADIERS[key](um_per_px) if key in _STEADIERS and not registered else None
    if key == "casa":
        engine = Casa(fps, um_per_px, vars(parameters or CasaParameters()))
        return Tracker(engine, fps, um_per_px, steadier)
    if parameters is not None:
        raise InputError(name, "takes no parameters", "leave them out, or use casa")
    if key in _ENGINES:
        return Tracker(_ENGINES[key](fps), fps, um_per_px, steadier)
    appearance = Appearance(fps, um_per_px)
    return Tracker(appearance.engine, fps, um_per_px, steadier, appearance)
