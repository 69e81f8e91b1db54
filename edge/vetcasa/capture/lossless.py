"""Captured frames in a file that gives back the same pixels and the same times.

The codec is FFmpeg's HuffYUV, which costs a fraction of the detector's time. The container is NUT,
since Matroska rounds times to milliseconds.
"""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from vetcasa.capture.clip import Frames, cut_off
from vetcasa.core.records import Frame

SUFFIX = ".nut"
TICKS_PER_S = 1_000_000


def as_stored(frames: Iterable[Frame]) -> Frames:
    """Yield the frames as they will be read back: numbered without holes, timed in whole ticks."""
    for index, frame in enumerate(frames):
        yield Frame(index, round(frame.time_s * TICKS_PER_S) / TICKS_PER_S, frame.pixels)


def write_lossless(path: Path, frames: Iterable[Frame], fps: float) -> None:
    tick_s = Fraction(1, TICKS_PER_S)
    with av.open(str(path), "w", format="nut") as container:
        stream = container.add_stream("ffvhuff", Fraction(fps).limit_denominator(1001))
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, stream.time_base, stream.codec_context.time_base = "gray", tick_s, tick_s
        stream.codec_context.thread_count = 1
        for frame in frames:
            if not frame.index:
                stream.height, stream.width = frame.pixels.shape
            picture = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(frame.pixels), "gray")
            picture.pts, picture.time_base = round(frame.time_s * TICKS_PER_S), tick_s
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


def read_lossless(path: Path) -> Frames:
    try:
        with av.open(str(path), format="nut") as container:
            for index, picture in enumerate(container.decode(video=0)):
                time_s = round(picture.time * TICKS_PER_S) / TICKS_PER_S
                yield Frame(index, time_s, picture.to_ndarray())
    except av.FFmpegError as error:
        raise cut_off(path, str(error.strerror).lower()) from error
