"""The trackers by name. They share the native core, and differ in how they match."""

from collections.abc import Callable

from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_fps, check_scale
from vetcasa.tracking.appearance import Appearance
from vetcasa.tracking.camera import CameraMotion
from vetcasa.tracking.tracker import Tracker
from vetcasa_native.tracking.casa.tracker import Casa
from vetcasa_native.tracking.published.botsort import BotSort
from vetcasa_native.tracking.published.ocsort import OcSort
from vetcasa_native.tracking.published.sort import Sort


def _botsort(fps: float, um_per_px: float) -> Tracker:
    engine = BotSort(fps)
    return Tracker(engine, fps, [CameraMotion(engine)])


def _trackevd(fps: float, um_per_px: float) -> Tracker:
    appearance = Appearance(fps, um_per_px)
    cues = CameraMotion(appearance.engine), appearance
    return Tracker(appearance.engine, fps, cues, needs_frames=True)


_POLICIES: dict[str, Callable[[float, float], Tracker]] = {
    "casa": lambda fps, um_per_px: Tracker(Casa(fps, um_per_px), fps),
    "sort": lambda fps, _: Tracker(Sort(fps), fps),
    "botsort": _botsort,
    "ocsort": lambda fps, _: Tracker(OcSort(fps), fps),
    "trackevd": _trackevd,
}
TRACKERS = tuple(_POLICIES)


def create_tracker(name: str = "casa", *, fps: float, um_per_px: float) -> Tracker:
    """A tracker for one field. `fps` is the nominal rate; `update` also takes true times."""
    policy = _POLICIES.get(name.strip().lower())
    if policy is None:
        raise InputError(name, "is not a tracker", f"choose from {', '.join(TRACKERS)}")
    check_fps(fps)
    check_scale(um_per_px)
    return policy(fps, um_per_px)
