"""No video device is at hand: the binary interface is held to the kernel's header, and the
logic runs on a double."""

import pytest

from tests.capture.cameras.driver import RED, Driver, Y
from tests.capture.cameras.headers import false_claims, layout_claims
from tests.capture.cameras.waiting import connected, film, problem_of
from tests.waiting import PATIENCE_S, until
from vetcasa.capture.cameras import v4l2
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
    frames, recording, camera = film_with(driver, [None] * 6 + [fault], fps)
    (hole,) = set(range(fps)) - {frame.index for frame in frames}
    assert (recording.dropped_frames, camera.dropped_frames, len(frames)) == (1, 1, fps - 1)
    expected_s = [index / fps for index in range(fps) if index != hole]
    assert [frame.time_s for frame in frames] == pytest.approx(expected_s, abs=2e-5)


@pytest.mark.parametrize("true_fps", [60, 60.3, 47, 30])
def test_late_frames_keep_their_slots_at_the_cameras_true_rate(driver, true_fps):
    driver.true_fps = true_fps
    frames, recording, camera = film_with(driver, ([None] * 7 + ["late"]) * 3, 60)
    assert (recording.dropped_frames, camera.dropped_frames) == (0, 0)
    assert [frame.index for frame in frames] == [*range(round(true_fps))]
    expected_s = [frame.index / true_fps for frame in frames]
    assert [frame.time_s for frame in frames] == pytest.approx(expected_s, abs=2e-5)
    assert recording.info.fps == pytest.approx(true_fps, rel=0.02)


def film_with(driver, faults, fps):
    """One second in which the faults happen, from a camera that has been running a while."""
    with connected(kind="v4l2", device=driver.path, fps=fps, stall_s=10) as camera:
        camera.latest(60, PATIENCE_S)
        driver.state = "stalled"
        beats = camera.heartbeat
        until(lambda: camera.heartbeat > beats + 1)
        recording = camera.record(1)
        driver.faults.extend(faults)
        driver.state = "running"
        return list(recording.frames()), recording, camera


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
