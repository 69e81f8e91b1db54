"""Real GStreamer, and the fake camera inside Aravis."""

import ctypes
import subprocess

import numpy as np
import pytest

from tests.capture.cameras.headers import false_claims, layout_claims
from tests.capture.cameras.waiting import connected, film, problem_of
from tests.conftest import missing
from tests.waiting import until
from vetcasa.capture.cameras import CameraSettings, LiveCamera, genicam, libgst
from vetcasa.capture.cameras.gstreamer import describe
from vetcasa.core.errors import UnavailableError

LIVE = "videotestsrc is-live=true"
FAKE = "aravissrc camera-name=Fake_1"
SMALL = {"kind": "gstreamer", "size": (162, 120), "fps": 50}


@pytest.fixture(autouse=True)
def gstreamer(program):
    subprocess.run([program("gst-inspect-1.0"), "--exists", "videotestsrc"], check=True)


@pytest.fixture
def aravis(program):
    """Only the fake interface, so that nothing is broadcast and no real camera is touched."""
    program("arv-tool-0.8")
    library = ctypes.CDLL(genicam.LIBRARY)
    library.arv_get_interface_id.restype = ctypes.c_char_p
    for interface in range(library.arv_get_n_interfaces()):
        library.arv_disable_interface(library.arv_get_interface_id(interface))
    library.arv_enable_interface(b"Fake")
    return library


def test_the_binding_agrees_with_gstreamers_headers(program):
    command = [program("pkg-config"), "--cflags", "gstreamer-1.0"]
    flags = subprocess.run(command, capture_output=True, text=True).stdout.split()
    if not flags:
        missing("libgstreamer1.0-dev is not installed")
    prefixes = {
        "GST_STATE_": ("NULL", "PAUSED", "PLAYING"),
        "GST_STATE_CHANGE_": ("FAILURE", "NO_PREROLL"),
        "GST_PARSE_FLAG_": ("FATAL_ERRORS",),
        "GST_": ("MESSAGE_ERROR", "MAP_READ"),
    }
    claims = {
        **{c + name: getattr(libgst, name) for c, names in prefixes.items() for name in names},
        "GST_CLOCK_TIME_NONE": libgst.NO_TIME,
        "sizeof(GstMapInfo)": ctypes.sizeof(libgst._Map),  # the one that we allocate
        **layout_claims(libgst._Map, "GstMapInfo"),
        **layout_claims(libgst._Buffer, "GstBuffer"),
        **layout_claims(libgst.GError, "GError"),
    }
    gcc, wrong = program("gcc"), {"offsetof(GstBuffer, dts)": libgst._Buffer.pts.offset}
    assert false_claims(gcc, "gst/gst.h", claims, flags) == ""
    assert "static assertion failed" in false_claims(gcc, "gst/gst.h", wrong, flags)


@pytest.mark.parametrize("layout", ["GRAY8", "NV12", "YUY2", "UYVY", "BGRx", "RGB", "I420"])
def test_every_layout_gives_the_same_picture(layout):
    """The width is no multiple of four, so rows are padded."""
    pipeline = f"{LIVE} pattern=smpte75 ! video/x-raw,format={layout}"
    with connected(**SMALL, pipeline=pipeline) as camera:
        grey, colour = camera.latest().pixels, camera.still()
    assert grey.shape == (120, 162) and grey.flags.c_contiguous
    assert (grey[:60] == grey[0]).all()
    bars = np.arange(7) * 23 + 11
    assert (np.diff(grey[30, bars].astype(int)) < -8).all()
    if layout != "GRAY8":
        assert colour[30, bars[5]].tolist() == pytest.approx([0, 0, 191], abs=20)


def test_times_are_the_sources_own_and_a_missing_frame_leaves_a_hole():
    with connected(**SMALL, pipeline=f"{LIVE} ! identity drop-probability=0.3") as camera:
        recording = camera.record(1)
        frames = list(recording.frames())
        assert camera.dropped_frames >= recording.dropped_frames > 0
        assert not camera.info.locked
    assert recording.dropped_frames == frames[-1].index + 1 - len(frames)
    assert [frame.time_s for frame in frames] == pytest.approx([f.index / 50 for f in frames])
    assert frames[-1].index >= 49


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        (f"{LIVE} num-buffers=40", "has ended"),
        (f"{LIVE} ! identity error-after=40", "Failed after iterations"),
    ],
)
def test_a_pipeline_that_stops_spoils_the_recording_and_is_started_again(pipeline, cause):
    with connected(**SMALL, pipeline=pipeline) as camera:
        with pytest.raises(UnavailableError, match=cause):
            film(camera, 30)
        lost_at = camera.heartbeat
        until(lambda: camera.info and camera.heartbeat > lost_at)


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ("nosuchsrc", 'no element "nosuchsrc"'),
        (f"{LIVE} colour=7", 'no property "colour"'),
        ("videotestsrc", "is not live"),
        (f"{LIVE} ! video/x-raw,width=320", "could not link"),
    ],
)
def test_a_wrong_pipeline_is_explained(pipeline, cause):
    assert cause in problem_of(**SMALL, pipeline=pipeline)


def test_a_machine_without_gstreamer_is_told_what_to_install(monkeypatch):
    monkeypatch.setattr(libgst, "function", lambda *_: ctypes.CDLL("libabsent.so"))
    assert "install gstreamer1.0" in problem_of(**SMALL, pipeline=LIVE)


def test_a_genicam_camera_is_set_locked_and_read_back(aravis):
    settings = {"size": (256, 128), "fps": 40, "exposure_us": 2500.7, "gain": 3}
    with connected(kind="gstreamer", pipeline=FAKE, **settings) as camera:
        info, frames = camera.info, film(camera, 0.5)
    assert info.identity == "Aravis Fake 1"
    assert "binning 1x1" in info.mode
    assert (info.width, info.height, info.fps, info.gain, info.locked) == (256, 128, 40, 3, True)
    assert info.exposure_us in (2500, 2501)  # the camera's register holds whole microseconds
    assert frames[0].pixels.shape == (128, 256)
    assert frames[-1].time_s >= 0.45
    assert (frames[0].pixels != frames[1].pixels).any()


@pytest.mark.parametrize(
    ("pipeline", "corner"),
    [(FAKE, [896, 960]), (f"{FAKE} offset-x=40", [40, 960])],
)
def test_a_genicam_region_is_centred_before_the_rates_limits_are_read(
    aravis, monkeypatch, pipeline, corner
):
    """The fake sensor is 2048 pixels square. aravissrc reads the limits as the pipeline starts."""
    states, play, read_back = [], libgst.Pipeline.play, genicam.read_back

    def note(camera):
        region = [ctypes.c_int() for _ in range(4)]
        genicam._call(camera, "get_region", None, *map(ctypes.byref, region))
        exposure_us = genicam._call(camera, "get_exposure_time", ctypes.c_double)
        states.append([*(each.value for each in region), exposure_us])

    def noting_play(self, **options):
        note(self.object_property(self.element("camera"), "camera"))
        play(self, **options)

    monkeypatch.setattr(libgst.Pipeline, "play", noting_play)
    monkeypatch.setattr(genicam, "read_back", lambda *both: note(both[0]) or read_back(*both))
    with connected(kind="gstreamer", pipeline=pipeline, size=(256, 128), fps=40, exposure_us=900):
        assert states == [[*corner, 256, 128, 900]] * 2


def test_a_genicam_camera_binned_one_way_is_refused(aravis):
    problem = problem_of(**SMALL, pipeline=f"{FAKE} h-binning=2 v-binning=1")
    assert "not square with binning 2x1" in problem


def test_a_genicam_camera_that_appears_later_is_found(aravis):
    aravis.arv_disable_interface(b"Fake")
    with LiveCamera(CameraSettings(kind="gstreamer", pipeline=FAKE, fps=30)) as camera:
        until(lambda: "Could not find camera" in camera.problem)
        aravis.arv_enable_interface(b"Fake")
        until(lambda: camera.info)


def test_a_genicam_camera_without_that_mode_says_so(aravis):
    problem = problem_of(kind="gstreamer", pipeline=FAKE, size=(8000, 8000))
    assert "no such mode" in problem


def test_argus_gets_its_mode_in_gpu_memory_and_ranges_of_one_value():
    pipeline = "nvarguscamerasrc sensor-id=1"
    settings = CameraSettings(**SMALL, pipeline=pipeline, exposure_us=2000, gain=4)
    source, mode, converter, *_ = describe(settings).split(" ! ")
    assert 'exposuretimerange="2000000 2000000" gainrange="4 4" sensor-id=1' in source
    assert mode == "video/x-raw(memory:NVMM),width=162,height=120,framerate=50/1"
    assert converter == "nvvidconv"
