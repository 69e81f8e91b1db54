"""Jetson CSI, on a stand-in that prints what nvarguscamerasrc prints for an IMX219."""

import os

import pytest

from tests.capture.cameras.waiting import problem_of
from vetcasa.capture.cameras import CameraSettings, argus, gstreamer
from vetcasa.core.errors import UnavailableError

ARGUS = "nvarguscamerasrc sensor-id=0"
WIDE = f"{ARGUS} ! video/x-raw(memory:NVMM),width=(int)1920,height=(int)1080 ! nvvidconv"
MODES = [(3264, 2464, 21), (3264, 1848, 28), (1920, 1080, 30), (1640, 1232, 30), (1280, 720, 60)]
LISTING = "".join(
    f"GST_ARGUS: {width} x {height} FR = {fps - 1e-6:f} fps Duration = {10**9 // fps} ; Analog "
    "Gain range min 1.000000, max 10.625000; Exposure Range min 13000, max 683709000;\n\n"
    for width, height, fps in MODES
)


@pytest.fixture
def prints(tmp_path, monkeypatch):
    def prints(mode, first=""):
        chosen = "" if mode is None else f"{LISTING}   Camera mode  = {mode} \n"
        (tmp_path / "printed").write_text(first + chosen)

    (tmp_path / "gst-launch-1.0").write_text(f"#!/bin/sh\ncat '{tmp_path}/printed'\n")
    (tmp_path / "gst-launch-1.0").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return prints


def refusal(pipeline=ARGUS, **keys):
    settings = CameraSettings(kind="gstreamer", pipeline=pipeline, **keys)
    try:
        argus.check(settings, gstreamer._elements(settings))
    except UnavailableError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("mode", "keys", "cause"),
    [
        (4, {"size": (1280, 720), "exposure_us": 2000, "gain": 1}, None),
        (4, {"size": (640, 360)}, None),
        (3, {"size": (1280, 960)}, None),
        (2, {}, None),
        (2, {"pipeline": f"{WIDE} left=0 right=1440", "size": (1440, 1080)}, None),
        (2, {"pipeline": f"{WIDE} flip-method=1", "size": (1080, 1920)}, None),
        (4, {"size": (640, 480)}, "stretch its 1280x720 at 60 fps to 640x480"),
        (4, {"size": (1920, 1080)}, "3: 1640x1232 at 30 fps"),
        (0, {}, "to 1920x1080"),
        (2, {"pipeline": f"{WIDE} flip-method=2", "size": (640, 480)}, "to 640x480"),
        (2, {"gain": 12}, "gain = 12; set one inside 1 to 10.625"),
        (2, {"gain": 0}, "gain = 0"),
        (2, {"exposure_us": 10}, "exposure_us = 10"),
    ],
)
def test_only_settings_that_argus_would_alter_are_refused(prints, mode, keys, cause):
    prints(mode)
    assert cause in refusal(**keys) if cause else refusal(**keys) is None


def test_an_exposure_that_the_element_ignores_is_refused(prints):
    prints(2, "GST_ARGUS: Invalid Exposure Time Range Input\n")
    assert "cannot give exposure_us = 20" in refusal(exposure_us=20)


def test_the_live_camera_shows_the_refusal(prints):
    prints(4)
    assert "would stretch" in problem_of(kind="gstreamer", pipeline=ARGUS, size=(640, 480))
    prints(None, "Error generated. execute:751 No cameras available\n")
    assert "No cameras available" in problem_of(kind="gstreamer", pipeline=ARGUS)


def test_the_real_gst_launch_reads_the_trials_quoted_ranges_and_caps(program):
    program("gst-launch-1.0")
    elements = ['videotestsrc name="a b"', "video/x-raw,format={GRAY8,NV12},width=64"]
    assert "Got EOS" in argus._film_one_frame(elements)


def test_a_control_that_the_pipeline_would_override_is_refused():
    with pytest.raises(ValueError, match="gain is set in the pipeline as well"):
        CameraSettings(kind="gstreamer", pipeline=f'{ARGUS} gainrange="1 8"', gain=2)
    CameraSettings(kind="gstreamer", pipeline=f'{ARGUS} ispdigitalgainrange="1 1"', gain=2)
