"""The rate and the times that a file states are used, and none is made up."""

import json
import re
import struct
import subprocess
from fractions import Fraction

import numpy as np
import pytest
import tifffile

from tests.capture.footage import arrivals, blobs, write_ome_parts, write_ser, write_video
from vetcasa.capture import MissingRateError, open_clip
from vetcasa.capture.timestamps import time_frames
from vetcasa.core.errors import InputError

PICTURES = blobs(50, size=(64, 48))
STEADY_S = np.arange(50) / 49
ANDROID = {"muxer": {"movflags": "use_metadata_tags"}}


def times_s(path, **options):
    return [frame.time_s for frame in open_clip(path, **options).frames()]


def in_matroska(folder, stamps_s):
    stamps = np.round(stamps_s * 1000)
    return write_video(folder / "a.mkv", PICTURES, 49, stamps=stamps, tick_s=Fraction(1, 1000))


def in_mp4(folder, stamps_s):
    stamps = np.round(stamps_s * 60000)
    return write_video(folder / "a.mp4", PICTURES, 30, stamps=stamps, tick_s=Fraction(1, 60000))


def in_ome(folder, stamps_s):
    planes = "".join(
        f'<Plane TheT="{t}" TheZ="0" TheC="0" DeltaT="{500 + 1000 * s:.3f}" DeltaTUnit="ms"/>'
        for t, s in enumerate(stamps_s)
    )
    parts = [PICTURES[:20], PICTURES[20:]]
    return write_ome_parts(folder, parts, 'TimeIncrement="0.01"', planes)[1]


def write_micro_manager(path, pictures, stamps_s):
    with tifffile.TiffWriter(path) as writer:
        for picture, stamp_s in zip(pictures, stamps_s, strict=True):
            notes = json.dumps({"ElapsedTime-ms": f"{1000 * stamp_s:.2f}"})
            writer.write(picture, metadata=None, extratags=[(51123, "s", 0, notes, False)])
    return path


def in_micro_manager_files(folder, stamps_s):
    for number, stamp_s in enumerate(stamps_s):
        write_micro_manager(folder / f"img_{number}.tif", [PICTURES[number]], [stamp_s])
    return folder


WRITERS = {
    "ser": lambda folder, stamps_s: write_ser(folder / "a.ser", PICTURES, stamps_s),
    "matroska": in_matroska,
    "mp4": in_mp4,
    "ome": in_ome,
    "micro-manager": lambda folder, s: write_micro_manager(folder / "a.tif", PICTURES, s),
    "micro-manager files": in_micro_manager_files,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_times_of_arrival_go_on_the_cameras_grid(tmp_path, writer):
    rng = np.random.default_rng(1)
    slots, stamps_s = arrivals(rng, 51, 49, jitter=0.15, late=[8, 20, 41], lost=[30])
    path = WRITERS[writer](tmp_path, stamps_s)
    assert open_clip(path).fps == pytest.approx(49, rel=0.003)
    assert times_s(path) == pytest.approx(slots / 49, rel=0.003)
    assert times_s(path, fps=25) == pytest.approx(slots / 25)


@pytest.mark.parametrize("writer", WRITERS)
def test_times_that_really_vary_are_kept(tmp_path, writer):
    stamps_s = np.append(0, np.random.default_rng(0).integers(12, 35, 49)).cumsum() / 1000
    assert times_s(WRITERS[writer](tmp_path, stamps_s)) == pytest.approx(stamps_s, abs=1.01e-3)


def test_a_real_ser_file(data):
    clip = open_clip(data / "other-programs" / "timed.ser")
    assert (clip.fps, clip.frame_count) == (49, 30)
    assert [frame.time_s for frame in clip.frames()] == [index / 49 for index in range(30)]


@pytest.mark.parametrize("stamps_s", [[], [0] * 50], ids=["none", "blank"])
def test_a_ser_file_without_times_records_no_rate(tmp_path, stamps_s):
    path = write_ser(tmp_path / "a.ser", PICTURES, stamps_s)
    with pytest.raises(MissingRateError, match="records no frame rate"):
        open_clip(path)
    assert times_s(path, fps=49) == [*STEADY_S]


@pytest.mark.parametrize("missing", [100, 8 * 50 + 64 * 48])
def test_a_cut_off_ser_file_is_refused(tmp_path, missing):
    path = write_ser(tmp_path / "a.ser", PICTURES, STEADY_S)
    path.write_bytes(path.read_bytes()[:-missing])
    with pytest.raises(InputError, match="cut off"):
        open_clip(path, fps=49)


def without_ogg_rate(data):
    page = bytearray(data[:70])
    page[22:26], page[50:58] = bytes(4), bytes(8)
    checksum = 0
    for byte in page:
        checksum ^= byte << 24
        for _ in range(8):
            checksum = checksum << 1 ^ 0x104C11DB7 * (checksum >> 31)
    struct.pack_into("<I", page, 22, checksum)
    return page + data[70:]


def zeroed(*patterns):
    def edit(data):
        for pattern in patterns:
            data = re.sub(pattern, lambda m: m[1] + bytes(len(m[2])), data, flags=re.DOTALL)
        return data

    return edit


WITHOUT_RATE = {
    "a.avi": ("-r 25", zeroed(rb"(avih.{4})(.{4})", rb"(vids.{16})(.{8})")),
    "a.gif": ("-r 10", zeroed(rb"(\x21\xf9\x04.)(\x0a\0)")),
    "a.mxf": ("-r 25", zeroed(rb"(\x4b\x01\0\x08)(.{8})")),
    "a.ogv": ("-r 25 -c:v libtheora", without_ogg_rate),
    "a.y4m": ("-r 25 -pix_fmt gray", lambda data: data.replace(b" F25:1", b" F0:0")),
    "b.y4m": ("-r 25 -pix_fmt gray", lambda data: data.replace(b" F25:1", b"")),
    "a.ts": ("-r 25 -c:v libx264", zeroed(rb"(\0\0\x01\xe0..\x80)([\x80\xc0])")),
}


@pytest.fixture
def ffmpeg(program, tmp_path):
    def make(name, options):
        command = "-nostdin -v error -f lavfi -i testsrc=s=96x64:r=50:d=1 " + options
        subprocess.run([program("ffmpeg"), *command.split(), tmp_path / name], check=True)
        return tmp_path / name

    return make


@pytest.mark.parametrize("name", WITHOUT_RATE)
def test_ffmpegs_stand_in_for_a_missing_rate_is_not_believed(ffmpeg, name):
    options, erase = WITHOUT_RATE[name]
    path = ffmpeg(name, options)
    assert open_clip(path).fps == int(options.split()[1])
    path.write_bytes(erase(path.read_bytes()))
    with pytest.raises(MissingRateError, match="records no frame rate"):
        open_clip(path)
    assert np.diff(times_s(path, fps=40)) == pytest.approx(1 / 40)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.flv", ""),
        ("a.nut", ""),
        ("a.gif", ""),
        ("a.mpg", "-c:v mpeg2video"),
        ("few-stamps.mpg", "-c:v libx264 -pix_fmt yuv420p -f vob"),
    ],
)
def test_the_rarer_containers_give_their_stated_rate(ffmpeg, name, options):
    assert times_s(ffmpeg(name, options)) == pytest.approx(np.arange(50) / 50)


@pytest.mark.parametrize(
    ("played", "tag", "true"),
    [
        *[(30, "240.000000", 240), (24.5, "49", 49), (29, "30", 29), (30, "0", 30)],
        *[(30, "fast", 30), (24, "30", 24), (100, "120", 100)],
    ],
)
def test_android_states_the_rate_of_slow_motion(tmp_path, played, tag, true):
    tags = {"com.android.capture.fps": tag}
    path = write_video(tmp_path / "a.mp4", PICTURES, played, tags=tags, **ANDROID)
    assert times_s(path) == pytest.approx(np.arange(50) / true)
    assert open_clip(path, fps=100).fps == 100


def test_a_time_lapse_is_not_taken_for_real_time(tmp_path):
    tags = {"com.android.capture.fps": "2"}
    with pytest.raises(MissingRateError, match="unlikely 2 frames"):
        open_clip(write_video(tmp_path / "a.mp4", PICTURES, 30, tags=tags, **ANDROID))


def test_an_ordinary_clip_that_ran_slow_in_dim_light_keeps_its_times(ffmpeg):
    tag = "-movflags use_metadata_tags -metadata com.android.capture.fps=30"
    assert open_clip(ffmpeg("a.mp4", f"-f lavfi -i sine=d=1 -r 15 {tag}")).fps == 15


@pytest.mark.parametrize(
    ("filmed", "played", "true"), [("100.00p", "25p", 100), ("50i", "50i", 25)]
)
def test_sony_states_the_rate_of_slow_motion(tmp_path, filmed, played, true):
    path = write_video(tmp_path / "a.mp4", PICTURES, 25)
    xml = f'<VideoFrame videoCodec="AVC" captureFps="{filmed}" formatFps="{played}"/>'.encode()
    box = struct.pack(">I4s4xI4s4x", len(xml) + 24, b"meta", len(xml) + 12, b"xml ") + xml
    path.write_bytes(path.read_bytes() + box)
    assert open_clip(path).fps == true


@pytest.mark.parametrize("fps", [25, 49, 60])
def test_stamps_from_a_coarse_system_clock_give_the_cameras_rate(fps):
    timing = time_frames(np.floor((0.3 + np.arange(100) / fps) * 64) / 64, 1e-7)
    assert timing.fps == pytest.approx(fps, rel=0.003)
    assert timing.periods.tolist() == list(range(100))
