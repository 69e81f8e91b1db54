"""The trackers by name. They share the native core, and differ in how they match."""

from collections.abc import Callable

from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_fps, check_scale
from vetcasa.registration.live import ByBoxes, ByLandmarks, Steadier
from vetcasa.tracking.appearance import Appearance
from vetcasa.tracking.tracker import Tracker
from vetcasa_native.tracking.casa.tracker import Casa
from vetcasa_native.tracking.engine import Engine
from vetcasa_native.tracking.published.botsort import BotSort
from vetcasa_native.tracking.published.ocsort import OcSort
from vetcasa_native.tracking.published.sort import Sort

_ENGINES: dict[str, Callable[[float, float], Engine]] = {
    "casa": Casa,
    "sort": lambda fps, _: Sort(fps),
    "botsort": lambda fps, _: BotSort(fps),
    "ocsort": lambda fps, _: OcSort(fps),
}
_STEADIERS: dict[str, Callable[[float], Steadier]] = {
    "casa": ByBoxes,
    "botsort": lambda _: ByLandmarks(),
    "trackevd": lambda _: ByLandmarks(),
}
TRACKERS = (*_ENGINES, "trackevd")


def create_tracker(
    name: str = "casa", *, fps: float, um_per_px: float, registered: bool = False
) -> Tracker:
    """A tracker for one field. `fps` is the nominal rate; `update` also takes true times.

    With `registered`, the caller says how the picture moves, and the tracker does not look.
    """
    key = name.strip().lower()
    if key not in TRACKERS:
        raise InputError(name, "is not a tracker", f"choose from {', '.join(TRACKERS)}")
    check_fps(fps)
    check_scale(um_per_px)
    steadier = _STEADIERS[key](um_per_px) if key in _STEADIERS and not registered else None
    if key in _ENGINES:
        return Tracker(_ENGINES[key](fps, um_per_px), fps, um_per_px, steadier)
    appearance = Appearance(fps, um_per_px)
    return Tracker(appearance.engine, fps, um_per_px, steadier, appearance)
