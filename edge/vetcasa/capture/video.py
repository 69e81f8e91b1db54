"""Video files, through PyAV."""

from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, VideoReformatter
from av.video.stream import VideoStream

from vetcasa.capture.clip import (
    Clip,
    Frames,
    check_square_pixels,
    choose_fps,
    cut_off,
    replaced_fps,
)
from vetcasa.capture.containers import is_whole
from vetcasa.capture.grey import eight_bit_mapping, luma
from vetcasa.capture.grid import Floats
from vetcasa.capture.rates import filmed_fps, is_made_up, read_ser_timing
from vetcasa.capture.timestamps import PeriodCounter, time_frames
from vetcasa.core.errors import InputError
from vetcasa.core.limits import MAX_FRAME_PIXELS, check_frame_count, check_frame_size
from vetcasa.core.records import Frame, Pixels
from vetcasa_native.imaging.levels import full_range

# Left to itself, FFmpeg also opens text files as video, and playlists that name other files.
_UNTIMED_FORMATS = ("h264", "hevc", "m4v", "mjpeg", "jpeg_pipe")
_FORMATS = "asf,avi,cine,dv,flv,gif,matroska,mov,mpeg,mpegts,mxf,nut,ogg,ser,yuv4mpegpipe"
_OPEN_OPTIONS = {
    "format_whitelist": ",".join([_FORMATS, *_UNTIMED_FORMATS]),
    "max_pixels": str(2 * MAX_FRAME_PIXELS),  # opening decodes a frame, before any check here
}
_TIMED_HEADERS = ("asf", "avi", "matroska,webm")
_PROBED_PACKETS = 120
_LUMA_FIRST = frozenset(
    ["gray", "nv12", "nv21"]
    + [f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (410, 411, 420, 422, 440, 444)]
)


@dataclass(frozen=True, slots=True)
class _Stamps:
    """How to read a video's timestamps."""

    fps: float | None = None
    """The rate that they follow, or None if they say nothing."""
    tick_s: Fraction = Fraction(1)
    corrections: tuple[Floats, Floats] | None = None
    """FFmpeg's stamps in order, and what each stands for, in ticks."""

    def reader(self) -> Callable[[int | None], float]:
        """Return a function that turns each frame's stamp, in turn, into frame periods."""
        counter, row = PeriodCounter(self.tick_s, self.fps), -1
        if self.corrections is None:
            return counter.periods
        stamps, meant = self.corrections

        def periods(stamp: int | None) -> float:
            nonlocal row
            row = max(row + 1, int(np.searchsorted(stamps, stamp or 0)))  # two may share a stamp
            return counter.periods(float(meant[row]) if row < len(meant) else None)

        return periods


def open_video(path: Path, fps: float | None) -> Clip:
    if not is_whole(path):
        raise cut_off(path, "it is shorter than its header says")
    with _opened(path) as (container, stream):
        if not stream.width:  # FFmpeg forgets a size that is past `max_pixels`
            cause = f"is cut off, or its frames are over {MAX_FRAME_PIXELS / 1e6:g} megapixels"
            raise InputError(path, cause, "copy it again, or crop or bin it")
        check_frame_size(path, stream.width, stream.height)
        check_square_pixels(path, float(stream.sample_aspect_ratio or 1))
        stamps = _read_stamps(path, container, stream)
        recorded = stamps.fps
        if recorded:
            tags = container.metadata | stream.metadata
            recorded = filmed_fps(path, tags, recorded, bool(container.streams.audio))
        duration_s = (container.duration or 0) / av.time_base
        is_ser = container.format.name == "ser"
        frame_count = stream.frames if is_ser else round(duration_s * (stamps.fps or 0))
    chosen = choose_fps(path, fps, recorded)
    check_frame_count(path, frame_count)
    replaced = replaced_fps(chosen, recorded)
    return Clip(path, chosen, frame_count or None, lambda: _read(path, stamps, chosen), replaced)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    remedy = "give a whole AVI, MP4, MOV, MKV or WMV file, a TIFF stack or a folder of frames"
    try:
        container = av.open(str(path.absolute()), options=_OPEN_OPTIONS, metadata_errors="ignore")
    except av.FFmpegError as error:
        raise InputError(path, "is not a video, or is cut off", remedy) from error
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, VideoStream):
            raise InputError(path, "holds no video", remedy)
        if stream.codec_context is None:
            raise InputError(path, "uses an unknown codec", "export it as MJPEG, H.264 or raw")
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise cut_off(path, str(error.strerror).lower()) from error


def _read_stamps(path: Path, container: InputContainer, stream: VideoStream) -> _Stamps:
    name, tick_s = container.format.name, stream.time_base
    if name == "ser":  # FFmpeg's stamps are the frames' numbers
        if not (timing := read_ser_timing(path)):
            return _Stamps()
        numbers = np.arange(len(timing.periods), dtype=np.float64)
        return _Stamps(timing.fps, Fraction(1, 10**9), (numbers, timing.periods / timing.fps * 1e9))
    if name in _UNTIMED_FORMATS or tick_s is None:
        return _Stamps()
    stamps, unstamped, is_all = _list_stamps(path, container, stream)
    if unstamped and name in ("mpeg", "mpegts"):  # which need a stamp only now and then
        coded = stream.codec_context.framerate if len(stamps) > 1 else None
        return _Stamps(float(coded) if coded else None, tick_s)
    declared = [stream.average_rate, stream.guessed_rate, stream.base_rate]
    timing = time_frames(stamps * float(tick_s), float(tick_s), declared)
    if timing is None or is_made_up(path, name, timing.fps):
        return _Stamps()
    if not (timing.moved and is_all):
        return _Stamps(timing.fps, tick_s)
    return _Stamps(timing.fps, tick_s, (stamps, timing.periods / (timing.fps * float(tick_s))))


def _list_stamps(
    path: Path, container: InputContainer, stream: VideoStream
) -> tuple[Floats, int, bool]:
    """The stamps in order, how many frames had none, and whether the whole file was listed."""
    stamps, unstamped, last_dts, by_dts = array("d"), 0, None, _is_avi(container)
    for packet in container.demux(stream):
        if not packet.size:
            continue
        if packet.dts is not None:
            if last_dts is not None and packet.dts < last_dts:  # joined clips restart the clock
                return np.sort(stamps), unstamped, False
            last_dts = packet.dts
        if (stamp := packet.dts if by_dts else packet.pts) is None:
            unstamped += 1
        else:
            stamps.append(stamp)
        check_frame_count(path, len(stamps) + unstamped)
        if len(stamps) == _PROBED_PACKETS and np.median(np.diff(np.sort(stamps))) == 1:
            # The stamps count frames, so none can be late. The last few have gaps, since frames
            # are stored out of order.
            return np.sort(stamps)[:-16], unstamped, False
    return np.sort(stamps), unstamped, True


def _is_avi(container: InputContainer) -> bool:
    """AVI stores only the order of decoding; FFmpeg's presentation times for it are guesses."""
    return container.format.name == "avi"


def _read(path: Path, stamps: _Stamps, fps: float) -> Frames:
    with _opened(path) as (container, stream):
        periods, grey = stamps.reader(), _GreyReader()
        by_dts, shape = _is_avi(container), None
        for index, frame in enumerate(_decode(path, container, stream)):
            if frame.is_corrupt:
                raise cut_off(path, f"at frame {index}")
            pixels = grey(frame)
            if shape is None:
                shape = pixels.shape
                check_frame_size(path, shape[1], shape[0])
            elif pixels.shape != shape:
                raise InputError(path, f"changes size at frame {index}", "split it there")
            check_frame_count(path, index + 1)
            yield Frame(index, periods(frame.dts if by_dts else frame.pts) / fps, pixels)


def _decode(path: Path, container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    # The other cores run the network. Without `explode`, a decoder paints over damage.
    stream.codec_context.thread_count = 1
    stream.codec_context.options = {
        "err_detect": "explode",
        "max_pixels": _OPEN_OPTIONS["max_pixels"],
    }
    end_s, count, end_byte = 0.0, 0, 0
    for packet in container.demux():
        if packet.size and packet.time_base:  # of any stream: sound may rightly outlast the picture
            end = (packet.pts or packet.dts or 0) + (packet.duration or 0)
            end_s = max(end_s, end * packet.time_base.numerator / packet.time_base.denominator)
        if packet.stream.index != stream.index:
            continue
        if packet.is_corrupt:
            raise cut_off(path, "a frame is incomplete")
        if packet.size:
            count, end_byte = count + 1, (packet.pos or 0) + packet.size
        yield from stream.decode(packet)
    # These readers pass in silence over a damaged end.
    if container.format.name == "yuv4mpegpipe" and end_byte < path.stat().st_size:
        raise cut_off(path, "a frame is incomplete")
    declared_s = (container.duration or 0) / av.time_base
    falls_short = count and declared_s > end_s * (1 + max(0.05, 4 / count))
    if falls_short and container.format.name in _TIMED_HEADERS:
        raise cut_off(path, f"it ends after {end_s:.1f} of {declared_s:.1f} s")


class _GreyReader:
    """Full-range grey, the way up that a player shows it."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._to_eight_bits: Callable[[Pixels], Pixels] | None = None
        self._quarter_turns = 0

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        grey = self._luma(frame)
        if self._to_eight_bits is None:
            self._to_eight_bits = eight_bit_mapping(lambda _: grey)
            self._quarter_turns = round(frame.rotation / 90) % 4
        return self._to_eight_bits(
            np.rot90(grey, self._quarter_turns) if self._quarter_turns else grey
        )

    def _luma(self, frame: av.VideoFrame) -> Pixels:
        layout = frame.format
        plane = frame.planes[0]
        # The luma plane gives what FFmpeg's conversion would, in a third of the time.
        if layout.name in _LUMA_FIRST and plane.line_size > 0:
            buffer = memoryview(plane)
            rows = np.ndarray(
                (frame.height, frame.width), np.uint8, buffer, 0, (plane.line_size, 1)
            )
            if layout.name.startswith(("gray", "yuvj")) or frame.color_range == ColorRange.JPEG:
                return rows.copy()
            return full_range(rows)
        if layout.components[0].bits > 8:
            target = "gray16le"
        else:
            target = "rgb24" if layout.is_rgb or layout.has_palette else "gray"
        return luma(self._reformatter.reformat(frame, format=target).to_ndarray())
