"""No video device is at hand: the binary interface is held to the kernel's header, and the
logic runs on a double."""

import pytest

from tests.capture.cameras.driver import RED, Driver, Y
from tests.capture.cameras.headers import false_claims, layout_claims
from tests.capture.cameras.waiting import connected, film, problem_of
from tests.waiting import until
from vetcasa.capture.cameras import CameraSettings, v4l2
from vetcasa.capture.cameras import videodev as v
from vetcasa.core.errors import UnavailableError

STRUCTURES = {
    v.Capability: "capability",
    v.PixFormat: "pix_format",
    v.Format: "format",
    v.StreamParm: "streamparm",
    v.RequestBuffers: "requestbuffers",
    v.Buffer: "buffer",
    v.Control: "control",
}
NESTED = {
    "tv_sec": "timestamp.tv_sec",
    "tv_usec": "timestamp.tv_usec",
    "capability": "parm.capture.capability",
    "capturemode": "parm.capture.capturemode",
    "numerator": "parm.capture.timeperframe.numerator",
    "denominator": "parm.capture.timeperframe.denominator",
}


@pytest.fixture
def driver(tmp_path, monkeypatch):
    double = Driver(tmp_path / "video0")
    monkeypatch.setattr(v4l2, "ioctl", double)
    return double


def test_numbers_and_layouts_are_those_of_the_kernels_header(program):
    """The requests' numbers hold the structures' sizes."""
    claims = {
        ("VIDIOC_" if value >> 30 else "V4L2_") + name: value
        for name, value in vars(v).items()
        if name.isupper() and isinstance(value, int)
    }
    for name in v4l2.FORMATS:
        claims["V4L2_PIX_FMT_" + name.replace("MJPG", "MJPEG")] = v.fourcc(name)
    for structure, tag in STRUCTURES.items():
        claims |= layout_claims(structure, f"struct v4l2_{tag}", NESTED)
    assert len(claims) > 100
    assert false_claims(program("gcc"), "linux/videodev2.h", claims) == ""


@pytest.mark.parametrize("layout", v4l2.FORMATS)
def test_each_format_gives_grey_frames_and_a_colour_still(driver, layout):
    driver.rates = {layout: [60]}
    with connected(kind="v4l2", device=driver.path) as camera:
        grey, colour = camera.latest().pixels, camera.still()
    assert grey.shape == RED.shape[:2] and grey.flags.c_contiguous
    assert abs(grey.astype(int) - Y).max() <= 4
    assert abs(colour.astype(int) - (Y if layout == "GREY" else RED)).max() <= 4


@pytest.mark.parametrize(
    ("fps", "mode"), [(30, "YUYV 30"), (None, "MJPG 60"), (59.94, "MJPG 60"), (120, "MJPG 120")]
)
def test_compression_is_chosen_only_for_speed(driver, fps, mode):
    with connected(kind="v4l2", device=driver.path, fps=fps) as camera:
        assert (camera.info.identity, camera.info.mode) == ("Scope Cam", f"64x48 {mode} fps")


@pytest.mark.parametrize("asked", [{"fps": 90}, {"size": (640, 480)}])
def test_the_drivers_nearest_mode_is_not_taken_for_the_one_asked(driver, asked):
    assert "its nearest are YUYV 64x48 at 30 fps" in problem_of(
        kind="v4l2", device=driver.path, **asked
    )


def test_what_is_recorded_is_what_the_camera_took(driver):
    with connected(kind="v4l2", device=driver.path, exposure_us=2030, gain=250) as camera:
        assert (camera.info.exposure_us, camera.info.gain, camera.info.locked) == (2000, 100, True)
    assert driver.controls[v.CID_EXPOSURE_AUTO_PRIORITY] == 0


def test_a_camera_with_no_manual_exposure_is_not_called_locked(driver):
    del driver.controls[v.CID_EXPOSURE_AUTO]
    with connected(kind="v4l2", device=driver.path) as camera:
        assert (camera.info.exposure_us, camera.info.locked) == (None, False)
    assert "exposure_us" in problem_of(kind="v4l2", device=driver.path, exposure_us=2000)


@pytest.mark.parametrize("fps", [30, 60], ids=["YUYV", "MJPG"])
@pytest.mark.parametrize("fault", ["overrun", "skipped by the camera", "short", "flagged"])
def test_a_lost_or_damaged_frame_leaves_a_hole(driver, fault, fps):
    driver.faults.extend([None] * 6 + [fault])
    source = v4l2.connect(CameraSettings(kind="v4l2", device=driver.path, fps=fps))
    shots = [shot for _ in range(10) if (shot := source.read(1))][:4]
    source.close()
    assert [shot.sequence for shot in shots] == [0, 1, 3, 4]
    assert shots[-1].time_s - shots[0].time_s == pytest.approx(4 / fps, abs=2e-6)


@pytest.mark.parametrize(("state", "cause"), [("unplugged", "No such dev"), ("stalled", "no pic")])
def test_a_lost_camera_spoils_the_recording_and_comes_back_locked(driver, state, cause):
    with connected(kind="v4l2", device=driver.path, stall_s=0.2, gain=5) as camera:
        recording = camera.record(600)
        driver.state = state
        with pytest.raises(UnavailableError, match=cause):
            recording.wait()
        assert camera.info is None
        driver.controls |= {v.CID_EXPOSURE_AUTO: 3, v.CID_GAIN: 0}
        driver.state = "running"
        info = until(lambda: camera.info)
        assert (info.gain, info.locked, camera.problem) == (5, True, None)
        assert len(film(camera, 0.5)) == 30


def test_a_metadata_node_is_refused(driver):
    driver.caps = v.CAP_STREAMING
    assert "picture node" in problem_of(kind="v4l2", device=driver.path)


def test_the_real_kernel_refuses_what_is_no_camera(tmp_path):
    assert "No such file" in problem_of(kind="v4l2", device=tmp_path / "video0")
    (tmp_path / "video0").touch()
    assert "Inappropriate ioctl" in problem_of(kind="v4l2", device=tmp_path / "video0")
