"""What a video's own bytes say of its frame rate, where FFmpeg says something else.

FFmpeg puts 25 frames a second in place of a rate that a header leaves out (10 in a GIF), does not
read the times at the end of a SER file, and gives slow motion at the speed at which it plays.
"""

import math
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from vetcasa.capture.clip import cut_off
from vetcasa.capture.timestamps import Timing, time_frames
from vetcasa.core.limits import check_frame_count

ANDROID_RATE_TAG = "com.android.capture.fps"
SAME_RATE_TOLERANCE = 0.1
MAX_FPS_WITH_SOUND = 60
MIN_SLOW_MOTION = 1.85
"""Phones slow a clip by two times or more."""
_HEADER_BYTES = 2**17
_SER_HEADER = struct.Struct("<18xI4x4I136x")
_SER_TICK_S = 1e-7
_SER_FIRST_COLOUR_ID = 100
_NO_RATE = {
    # Neither the main header's period, nor the video stream's scale and rate.
    "avi": rb"avih.{4}\0{4}.*?strh.{4}vids.{16}(?:.{4})?\0{4}",
    # The first picture's delay is zero, or comes nowhere.
    "gif": rb"\A(?!.*?\x21\xf9\x04.(?!\0\0)...\0[\x21\x2c])",
    # A track's edit rate, which is a fraction.
    "mxf": rb"\x4b\x01\0\x08(?:.{4})?\0{4}",
    "ogg": rb"\x80theora.{15}(?:.{4})?\0{4}",
    "yuv4mpegpipe": rb"\A(?![^\n]* F0*[1-9]\d*:0*[1-9])",
}
_SONY_RATES = re.compile(rb'(?=<VideoFrame [^>]*captureFps="([\d.]+))[^>]*formatFps="([\d.]+)')


def is_made_up(path: Path, container_name: str, fps: float) -> bool:
    """Return whether the rate is FFmpeg's stand-in for one that the file does not state."""
    if container_name not in _NO_RATE or fps != (10 if container_name == "gif" else 25):
        return False
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    return re.search(_NO_RATE[container_name], header, re.DOTALL) is not None


def read_ser_timing(path: Path) -> Timing | None:
    """Read the times in a SER file's trailer, or None if it has none."""
    with path.open("rb") as file:
        colour_id, width, height, bits, count = _SER_HEADER.unpack(
            file.read(_SER_HEADER.size).ljust(_SER_HEADER.size, b"\0")
        )
        check_frame_count(path, count)
        pixel_bytes = (3 if colour_id >= _SER_FIRST_COLOUR_ID else 1) * (2 if bits > 8 else 1)
        end = _SER_HEADER.size + count * width * height * pixel_bytes
        trailer_bytes = path.stat().st_size - end
        if trailer_bytes < 8 * count and trailer_bytes != 0:
            raise cut_off(path, "it is shorter than its header says")
        file.seek(end)
        ticks = np.frombuffer(file.read(8 * count), "<i8")
    return time_frames((ticks - ticks[:1]) * _SER_TICK_S, _SER_TICK_S)


def filmed_fps(path: Path, tags: Mapping[str, str], played_fps: float, has_sound: bool) -> float:
    """Return the rate at which the camera filmed: in slow motion, not that of the timestamps."""
    stated = played_fps
    with suppress(ValueError, ZeroDivisionError):
        if ANDROID_RATE_TAG in tags:
            stated = float(tags[ANDROID_RATE_TAG])
            # Ordinary clips have the tag too, and in dim light they run slower than it says.
            most_fps = max(MIN_SLOW_MOTION * played_fps, MAX_FPS_WITH_SOUND * has_sound)
            if played_fps < stated <= most_fps:
                return played_fps
        elif found := _SONY_RATES.search(_ending(path)):
            stated = played_fps * float(found[1]) / float(found[2])
    is_other = 0 < stated < math.inf and abs(stated / played_fps - 1) > SAME_RATE_TOLERANCE
    return stated if is_other else played_fps


def _ending(path: Path) -> bytes:
    """Sony's cameras end an MP4 file with a description of it in XML."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _HEADER_BYTES))
        return file.read()
