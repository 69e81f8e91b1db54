"""Rings for the live view, on the progressive cells whose heads are proposed as normal."""

import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from vetcasa.capture.cameras import CameraInfo
from vetcasa.core.errors import InputError
from vetcasa.core.records import Frame
from vetcasa.morphology.live import resolves_heads
from vetcasa.pipeline.live_cells import good_cells
from vetcasa.profiles import Species
from vetcasa.station.sample.analysing import Analyser
from vetcasa.station.sample.bench import Bench
from vetcasa.station.sample.capturing import Capturer
from vetcasa.station.setup.microscope import Microscope

log = logging.getLogger(__name__)

LEASE_S = 3.0
RUN_S = 60.0
"""Tracking starts afresh this often, since a tracker keeps every point that it has seen."""
STALE_S = 0.5
RADIUS_HEADS = 0.9


@dataclass(frozen=True)
class Overlay:
    cells: tuple[dict[str, float], ...] = ()
    """Each has x, y and radius_px, in the camera's pixels."""
    frame: Frame | None = None
    """The one in which they lay there. Show it: by the next frame, the cells have moved on."""
    reason: str | None = None
    """Why there can be none."""


@dataclass(frozen=True)
class _View:
    species: Species
    um_per_px: float
    camera: CameraInfo


class LiveOverlay:
    """Rings cells in the live view while it is asked to, except during a field's analysis."""

    def __init__(
        self, bench: Bench, capturer: Capturer, analyser: Analyser, microscope: Microscope
    ) -> None:
        self._bench, self._capturer, self._analyser = bench, capturer, analyser
        self._microscope, self._lock = microscope, threading.Lock()
        self._thread: threading.Thread | None = None
        self._wanted: tuple[_View | None, float] = None, 0
        self._newest: tuple[_View | None, float, Overlay] = None, 0, Overlay()

    def newest(self) -> Overlay:
        """Return the newest frame's overlay at once. Ask again for each picture shown."""
        view = self._view()
        with self._lock:
            self._wanted = None if isinstance(view, str) else view, time.monotonic() + LEASE_S
            if isinstance(view, str):
                return Overlay(reason=view)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._follow, args=(view,), name="overlay")
                self._thread.start()
        made_for, at_s, overlay = self._newest
        return overlay if made_for == view and time.monotonic() < at_s + STALE_S else Overlay()

    def close(self) -> None:
        with self._lock:
            self._wanted = None, 0
            if self._thread:
                self._thread.join()

    def _view(self) -> _View | str:
        microscope = self._microscope
        if (now := self._bench.open) is None:
            return "No sample is open, so the species is not known."
        if self._capturer.waiting:
            return "A field is being analysed."
        try:
            species, details = now.draft.species, now.record.details
            view = _View(species, microscope.scale(details.objective)[1], microscope.camera_info())
        except InputError as error:
            return str(error)
        if not resolves_heads(species, view.um_per_px):
            return "The magnification is too low to show the shape of a head."
        return view

    def _frames(self, view: _View) -> Iterator[Frame]:
        index, until_s = -1, time.monotonic() + RUN_S
        while self._wanted[0] == view and time.monotonic() < min(self._wanted[1], until_s):
            if (frame := self._microscope.camera.latest(index, STALE_S)) is None:
                return
            index = frame.index
            yield frame

    def _follow(self, view: _View) -> None:
        radius_px = RADIUS_HEADS * view.species.head_length_um / view.um_per_px
        observer = self._analyser.observer(view.species, view.um_per_px)
        settings = {"um_per_px": view.um_per_px, "fps": view.camera.fps}
        try:
            for frame, centres in good_cells(
                observer, self._frames(view), view.species, **settings
            ):
                cells = tuple({"x": x, "y": y, "radius_px": radius_px} for x, y in centres.tolist())
                self._newest = view, time.monotonic(), Overlay(cells, frame)
        except InputError as error:
            log.info("the live view has no overlay: %s", error)
            self._newest = view, time.monotonic(), Overlay(reason=str(error))
