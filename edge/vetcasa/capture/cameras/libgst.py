"""The system's GStreamer through ctypes. A test holds the layouts here to GStreamer's headers.

pip's OpenCV has no GStreamer. PyGObject has no wheels, so `pip install .` would need the headers of
cairo and GObject introspection, and it takes three times the CPU to hand over a 640x480 frame.
"""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

from vetcasa.core.errors import UnavailableError

LIBRARY = "libgstapp-1.0.so.0"
"""Its handle also finds the symbols of libgstreamer and GLib, which it loads."""
NULL, PAUSED, PLAYING = 1, 3, 4
FAILURE, NO_PREROLL = 0, 3
MESSAGE_ERROR = 2
FATAL_ERRORS = 1
MAP_READ = 1
NO_TIME = 2**64 - 1


class GError(ctypes.Structure):
    _fields_ = (("domain", c_uint32), ("code", c_int), ("message", c_char_p))


class _Buffer(ctypes.Structure):
    """The start of a GstBuffer, as far as its time."""

    _fields_ = (("mini_object", c_uint64 * 8), ("pool", c_void_p), ("pts", c_uint64))


class _Map(ctypes.Structure):
    _fields_ = (
        *(("memory", c_void_p), ("flags", c_int), ("data", c_void_p), ("size", c_size_t)),
        *(("maxsize", c_size_t), ("rest", c_void_p * 8)),
    )


class Pointer(c_void_p):
    """As a subclass, ctypes returns it whole and not as an int, which it would cut to 32 bits."""


@cache
def function(
    name: str, result: Any = Pointer, *, quick: bool = False, library: str = LIBRARY
) -> Callable[..., Any]:
    """Look up a C function. A `quick` one keeps the GIL, as winning it back drops frames."""
    found = (ctypes.PyDLL if quick else ctypes.CDLL)(library)[name]
    found.restype = result
    return found


def _quick(name: str, result: Any, *arguments: Any) -> Any:
    return function(name, result, quick=True)(*arguments)


def take_message(error: Any) -> str:
    """Return the text of a GError pointer, which is freed."""
    message = error.contents.message.decode(errors="replace")
    function("g_error_free", None)(error)
    return str(message)


@dataclass(frozen=True, slots=True)
class Caps:
    format: str
    width: int
    height: int
    fps: float


class Pipeline:
    """A description whose last element is an appsink named `frames`."""

    def __init__(self, description: str) -> None:
        try:
            function("gst_init", None)(None, None)
        except OSError as missing:
            remedy = "install gstreamer1.0-plugins-base"
            raise UnavailableError("GStreamer", "is not installed", remedy) from missing
        error = ctypes.POINTER(GError)()
        self._pipeline = function("gst_parse_launch_full")(
            description.encode(), None, FATAL_ERRORS, byref(error)
        )
        if error:
            remedy = "try it with gst-launch-1.0"
            raise UnavailableError("camera pipeline", take_message(error), remedy)
        self._owned = [function("gst_object_ref_sink")(self._pipeline)]
        self._bus = self._own(function("gst_element_get_bus")(self._pipeline))
        self._sink = self.element("frames")

    def element(self, name: str) -> Pointer:
        return self._own(function("gst_bin_get_by_name")(self._pipeline, name.encode()))

    def object_property(self, element: Pointer, name: str) -> Pointer:
        value = Pointer()
        function("g_object_get", None)(element, name.encode(), byref(value), None)
        return self._own(value)

    def play(self, *, clocked: bool) -> None:
        if not clocked:
            function("gst_pipeline_use_clock", None)(self._pipeline, None)
        change = function("gst_element_set_state", c_int)
        paused = change(self._pipeline, PAUSED)
        if paused == FAILURE or (paused == NO_PREROLL and not change(self._pipeline, PLAYING)):
            self._check_bus()
            raise UnavailableError("camera pipeline", "does not start", "check the camera")
        if paused != NO_PREROLL:
            self._check_bus()
            raise UnavailableError("camera pipeline", "is not live", "for a file, use a replay")

    def pull(self, timeout_s: float) -> tuple[Caps, bytes, float] | None:
        """Return a frame's layout, its bytes, and its time in seconds."""
        self._check_bus()
        pull = "gst_app_sink_try_pull_sample"
        sample = _quick(pull, Pointer, self._sink, c_uint64(0)) or function(pull)(
            self._sink, c_uint64(round(timeout_s * 1e9))
        )
        if not sample:
            if _quick("gst_app_sink_is_eos", c_int, self._sink):
                self._check_bus()
                raise UnavailableError("camera pipeline", "has ended", "check the camera")
            return None
        try:
            buffer = _quick("gst_sample_get_buffer", ctypes.POINTER(_Buffer), sample)
            mapped = _Map()
            if buffer.contents.pts == NO_TIME:
                remedy = "set do-timestamp=true on its source"
                raise UnavailableError("camera pipeline", "gives no timestamps", remedy)
            if not _quick("gst_buffer_map", c_int, buffer, byref(mapped), MAP_READ):
                return None
            data = ctypes.string_at(mapped.data, mapped.size)
            _quick("gst_buffer_unmap", None, buffer, byref(mapped))
            return _caps(sample), data, buffer.contents.pts / 1e9
        finally:
            _quick("gst_mini_object_unref", None, sample)

    def close(self) -> None:
        function("gst_element_set_state", c_int)(self._pipeline, NULL)
        while self._owned:
            function("g_object_unref", None)(self._owned.pop())

    def _own(self, reference: Pointer) -> Pointer:
        if reference:
            self._owned.append(reference)
        return reference

    def _check_bus(self) -> None:
        """Also discards the other messages, which would pile up."""
        if message := _quick("gst_bus_pop_filtered", Pointer, self._bus, MESSAGE_ERROR):
            error, detail = ctypes.POINTER(GError)(), c_char_p()
            function("gst_message_parse_error", None)(message, byref(error), byref(detail))
            refused = b"not-negotiated" in (detail.value or b"")
            function("g_free", None)(detail)
            function("gst_mini_object_unref", None)(message)
            cause, remedy = take_message(error).rstrip("."), "check the camera and its cable"
            if refused:
                cause, remedy = "the camera has no such mode", "change size, fps or the pipeline"
            raise UnavailableError("camera pipeline", cause, remedy)


def _caps(sample: Pointer) -> Caps:
    caps = _quick("gst_sample_get_caps", Pointer, sample)
    structure = _quick("gst_caps_get_structure", Pointer, caps, 0)
    width, height, frames, seconds = c_int(), c_int(), c_int(), c_int(1)
    _quick("gst_structure_get_int", c_int, structure, b"width", byref(width))
    _quick("gst_structure_get_int", c_int, structure, b"height", byref(height))
    rate = b"framerate", byref(frames), byref(seconds)
    _quick("gst_structure_get_fraction", c_int, structure, *rate)
    name = _quick("gst_structure_get_string", c_char_p, structure, b"format")
    return Caps(name.decode(), width.value, height.value, frames.value / seconds.value)
