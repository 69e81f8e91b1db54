"""A camera that is read all the time by its own thread, and reconnects by itself."""

import logging
import math
import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import replace
from importlib import import_module

from vetcasa.capture.cameras.exposures import Exposures
from vetcasa.capture.cameras.recording import Recording
from vetcasa.capture.cameras.settings import CameraSettings
from vetcasa.capture.cameras.source import CameraInfo, Shot, Source
from vetcasa.core.errors import BusyError, InputError, UnavailableError
from vetcasa.core.machine import available_memory_mb
from vetcasa.core.records import Frame, Pixels

TURN_S = 0.1
RETRY_S = 0.5
FIRST_FRAME_S = 8
"""Argus and GigE cameras take seconds to start."""
RATE_FRAMES = 60
RATE_TOLERANCE = 0.02
MIN_BUFFER_MB = 1024
SPARED_MB = 1500
"""The memory that recordings leave free, for their analysis and for a GPU that shares it."""

log = logging.getLogger(__name__)


class LiveCamera:
    def __init__(self, settings: CameraSettings) -> None:
        self.settings = settings
        self.info: CameraInfo | None = None
        self.problem: str | None = "the camera is starting"
        self.dropped_frames = 0
        self.heartbeat = 0
        self._changed = threading.Condition()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._newest: tuple[Frame, Shot, Source] | None = None
        self._index = -1
        self._true_fps = 0.0
        self._times_s: deque[float] = deque(maxlen=RATE_FRAMES)
        self._recordings: list[Recording] = []
        self._field = 0

    def __enter__(self) -> "LiveCamera":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(FIRST_FRAME_S)  # a driver that hangs must not hold up the stop
        self._lose("the camera is switched off")

    @property
    def measured_fps(self) -> float | None:
        """The rate of the last frames that were delivered, by their capture times."""
        with self._changed:
            times_s = self._times_s
            return (len(times_s) - 1) / (times_s[-1] - times_s[0]) if len(times_s) > 1 else None

    def wait_connected(self, timeout_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self.info is not None, timeout_s)

    def latest(self, after_index: int = -1, timeout_s: float = 0) -> Frame | None:
        """Return the newest frame, if it is later than that one. Indices rise across reconnections.

        It does not wait for its place on the frame grid, so its time is the driver's.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._newest and self._index > after_index, timeout_s)
            return self._newest[0] if self._newest and self._index > after_index else None

    def still(self) -> Pixels:
        """Return the newest picture as BGR, in colour if the camera has it."""
        if (newest := self._newest) is None:
            raise self._unavailable()
        _, shot, source = newest
        return source.colour(shot)

    def record(self, seconds: float) -> Recording:
        """Start filming, and return at once. The caller releases the recording."""
        with self._changed:
            if self.info is None:
                raise self._unavailable()
            info = self.info
            if not math.isclose(self._true_fps, info.fps, rel_tol=RATE_TOLERANCE):
                info = replace(info, fps=self._true_fps)
            recording = Recording(info, seconds, self._field)
            self._recordings = [held for held in self._recordings if held.size_bytes]
            held_bytes = sum(held.size_bytes for held in self._recordings)
            room_bytes = self._room_bytes(held_bytes)
            _check_fits(recording, room_bytes)
            if self._filming():
                raise BusyError("camera", "a field is being filmed", "wait until it is done")
            if held_bytes + recording.size_bytes > room_bytes:
                raise BusyError("camera", "the buffer is full", "wait for the fields in analysis")
            self._recordings.append(recording)
            return recording

    def check_can_film(self, seconds: float) -> None:
        """Refuse a length that the empty buffer could not hold. With no camera, any will do."""
        with self._changed:
            if self.info:
                held_bytes = sum(held.size_bytes for held in self._recordings)
                _check_fits(Recording(self.info, seconds, 0), self._room_bytes(held_bytes))

    def next_field(self) -> None:
        """Move a simulated stage on, after any filming in progress."""
        with self._changed:
            self._field += 1

    def _room_bytes(self, held_bytes: int) -> float:
        """Return the size of the buffer, of which `held_bytes` are in use."""
        if self.settings.buffer_mb:
            return self.settings.buffer_mb * 1e6
        return max(MIN_BUFFER_MB * 1e6, held_bytes + (available_memory_mb() - SPARED_MB) * 1e6)

    def _unavailable(self) -> UnavailableError:
        return UnavailableError("camera", f"is not connected ({self.problem})", "connect it")

    def _filming(self) -> Recording | None:
        return next((held for held in self._recordings if held.filming), None)

    def _run(self) -> None:
        while not self._stop.is_set():
            self.heartbeat += 1
            try:
                driver = import_module(f"{__package__}.{self.settings.kind}")
                with closing(driver.connect(self.settings)) as source:
                    try:
                        self._follow(source)
                    except Exception as error:  # told before closing, which can be slow
                        self._fail(error)
            except Exception as error:
                self._fail(error)
            self._stop.wait(RETRY_S)

    def _follow(self, source: Source) -> None:
        cued: tuple[int, Recording | None] | None = None
        previous: Shot | None = None
        exposures: Exposures | None = None
        sequence: int | None = None
        patience_s, waited_s = max(FIRST_FRAME_S, self.settings.stall_s), 0.0
        while not self._stop.is_set():
            self.heartbeat += 1
            with self._changed:
                recording = self._filming()
                wanted = (recording.field if recording else self._field, recording)
            if wanted != cued and (recording or cued is None or wanted[0] != cued[0]):
                source.cue(wanted[0], recording.seconds if recording else 0)
            cued = wanted
            began_s = time.monotonic()
            shot = source.read(TURN_S)
            if shot is None:
                # Only time spent listening counts: a paused process says nothing of the camera.
                waited_s += min(time.monotonic() - began_s, 2 * TURN_S)
                if source.can_stall and waited_s > patience_s:
                    cause = f"sent no picture for {patience_s:g} s"
                    raise UnavailableError("camera", cause, "check its cable")
                continue
            if previous and shot.time_s <= previous.time_s:
                raise UnavailableError("camera", "its timestamps do not rise", "check its driver")
            shot.pixels.flags.writeable = False  # the live view and a recording share it
            counted = shot.sequence - previous.sequence if previous else 1
            exposures = exposures or Exposures(source)
            settled = exposures.add(shot, recording, counted)
            self._publish(source, shot, counted, exposures.fps)
            for exposure, filming in settled:
                self.dropped_frames += 0 if sequence is None else exposure.sequence - sequence - 1
                sequence = exposure.sequence
                if filming:
                    filming.add(exposure)
            previous, patience_s, waited_s = shot, self.settings.stall_s, 0.0

    def _publish(self, source: Source, shot: Shot, step: int, true_fps: float) -> None:
        with self._changed:
            if self.info is None:
                self.info = replace(
                    source.info, identity=self.settings.name or source.info.identity
                )
                self.problem = None
                log.info("camera connected: %s", self.info)
            self._index += step
            self._true_fps = true_fps
            self._times_s.append(shot.time_s)
            self._newest = Frame(self._index, shot.time_s, shot.pixels), shot, source
            self._changed.notify_all()

    def _fail(self, error: Exception) -> None:
        foreseen = isinstance(error, InputError)
        problem = str(error) if foreseen else f"camera: {error!r}"
        if problem != self.problem:
            log.warning("%s", problem, exc_info=not foreseen)
        self._lose(problem)

    def _lose(self, problem: str) -> None:
        with self._changed:
            self.info, self.problem, self._newest = None, problem, None
            self._times_s.clear()
            for recording in self._recordings:
                recording.interrupt(problem)


def _check_fits(recording: Recording, room_bytes: float) -> None:
    if recording.size_bytes > room_bytes:
        cause = f"{recording.seconds:g} s of frames need {recording.size_bytes / 1e6:.0f} MB"
        raise InputError("camera", cause, "raise buffer_mb, or film for less time")
