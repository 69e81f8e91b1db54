from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.capture.footage import blobs, write_video
from vetcasa.capture import MissingRateError, open_clip
from vetcasa.capture.timestamps import PeriodCounter, time_frames
from vetcasa.core.errors import InputError

PICTURES = blobs(30)
LOSSLESS = [
    ("raw.avi", "rawvideo", "gray", {}),
    ("raw-colour.avi", "rawvideo", "bgr24", {}),
    ("ffv1.mkv", "ffv1", "gray", {}),
    ("ffv1-16.mkv", "ffv1", "gray16le", {}),
    ("png.mov", "png", "rgb24", {}),
    ("h264.mp4", "libx264", "yuvj420p", {"qp": 0}),
]
LOSSY = [
    ("mjpeg.avi", "mjpeg", "yuvj422p", {}),
    ("fmp4.avi", "mpeg4", "yuv420p", {}),
    ("fmp4-b.avi", "mpeg4", "yuv420p", {"bf": 2}),
    ("h264.avi", "libx264", "yuv420p", {}),
    ("packed.avi", "rawvideo", "yuyv422", {}),
    ("fast.mp4", "libx264", "yuv420p", {"muxer": {"movflags": "faststart"}}),
    ("fragments.mp4", "libx264", "yuv420p", {"muxer": {"movflags": "frag_keyframe"}, "g": 5}),
    ("h265.mp4", "libx265", "yuv420p", {"crf": 20}),
    ("ten-bit.mov", "libx264", "yuv422p10le", {}),
    ("h264.mkv", "libx264", "yuv420p", {}),
    ("live.mkv", "mjpeg", "yuvj420p", {"muxer": {"live": "1"}}),
    ("clip.wmv", "wmv2", "yuv420p", {}),
    ("camcorder.ts", "libx264", "yuv420p", {}),
]


def forms(rows):
    return pytest.mark.parametrize("form", rows, ids=[row[0] for row in rows])


def written(folder, form, fps=49):
    name, codec, pixels, settings = form
    return write_video(folder / name, PICTURES, fps, codec, pixels, **settings)


def read(path, **options):
    return list(open_clip(path, **options).frames())


@forms(LOSSLESS + LOSSY)
def test_every_form_gives_the_pictures_at_their_exact_times(tmp_path, form):
    frames = read(written(tmp_path, form))
    assert [(frame.index, frame.time_s) for frame in frames] == [(i, i / 49) for i in range(30)]
    error = np.abs(np.array([frame.pixels for frame in frames], int) - PICTURES)
    assert error.max() == 0 if form in LOSSLESS else error.mean(axis=(1, 2)).max() < 3


@forms(LOSSLESS + LOSSY)
@pytest.mark.parametrize("share", [0.3, 0.62, 0.9])
def test_a_cut_off_video_is_refused(tmp_path, form, share):
    path = written(tmp_path, form)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    with pytest.raises(InputError, match="cut off"):
        read(path)


@pytest.mark.parametrize("form", [LOSSY[0], LOSSY[5], LOSSY[9]], ids=lambda form: form[0])
def test_a_video_cut_between_two_frames_is_refused(tmp_path, form):
    path = written(tmp_path, form)
    with av.open(str(path)) as container:
        ends = [packet.pos + packet.size for packet in container.demux() if packet.size]
    path.write_bytes(path.read_bytes()[: ends[20]])
    with pytest.raises(InputError, match="cut off"):
        read(path)


@forms([LOSSLESS[0], LOSSY[0], LOSSY[1], LOSSY[5], LOSSY[9], LOSSY[11]])
def test_a_download_that_left_zeros_is_refused(tmp_path, form):
    path = written(tmp_path, form)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 3 // 4].ljust(len(data), b"\0"))
    with pytest.raises(InputError, match="cut off"):
        read(path)


@pytest.mark.parametrize("name", ["clip.avi", "clip.mp4", "clip.mkv", "clip.wmv"])
@pytest.mark.parametrize("given_fps", [None, 50, 25])
def test_dropped_frames_leave_gaps_in_time(tmp_path, name, given_fps):
    stamps = np.delete(np.arange(36), [3, 4, 10, 17, 18, 19])
    codec = "wmv2" if name.endswith("wmv") else "mpeg4"
    path = write_video(tmp_path / name, PICTURES, 50, codec, stamps=stamps)
    times_s = [frame.time_s for frame in read(path, fps=given_fps)]
    assert times_s == pytest.approx(stamps / (given_fps or 50))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_a_variable_rate_keeps_its_times(tmp_path, name):
    stamps = np.cumsum(np.random.default_rng(0).integers(12, 35, 30))
    path = write_video(tmp_path / name, PICTURES, 30, stamps=stamps, tick_s=Fraction(1, 1000))
    times_s = [frame.time_s for frame in read(path)]
    assert times_s == pytest.approx((stamps - stamps[0]) / 1000, abs=1.01e-3)
    assert open_clip(path).fps == pytest.approx(29_000 / (stamps[-1] - stamps[0]), rel=0.02)


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    for name in ("clip.avi", "clip.mp4"):
        path = write_video(tmp_path / name, PICTURES, 50, "mpeg4", tags={"title": "Stier M?ller"})
        content = path.read_bytes()
        assert content.count(b"M?ller") == 1
        path.write_bytes(content.replace(b"M?ller", "Müller".encode("latin-1")))
        assert len(read(path)) == len(PICTURES)


def test_a_fine_clock_is_not_taken_for_the_rate(tmp_path):
    path = write_video(
        tmp_path / "a.avi", PICTURES, 600, "mjpeg", "yuvj420p", stamps=range(0, 720, 24)
    )
    assert open_clip(path).fps == 25


@pytest.mark.parametrize(("name", "fps"), [("a.avi", 1), ("a.avi", 600), ("a.h264", 25)])
def test_an_absurd_or_missing_rate_needs_the_option(tmp_path, name, fps):
    path = write_video(tmp_path / name, PICTURES, fps)
    with pytest.raises(MissingRateError, match="--fps"):
        open_clip(path)
    assert [frame.time_s for frame in read(path, fps=40)] == [i / 40 for i in range(30)]


@given(
    st.sampled_from([10, 24000 / 1001, 25, 49, 60, 200]), st.sets(st.integers(1, 90), max_size=30)
)
def test_millisecond_stamps_give_back_whole_periods(fps, dropped):
    periods = [period for period in range(100) if period not in dropped]
    stamps = [7 + round(1000 * period / fps) for period in periods]
    tick_s = Fraction(1, 1000)
    found = time_frames(np.array(stamps) / 1000, 0.001, [Fraction(1000), Fraction(fps)]).fps
    counter = PeriodCounter(tick_s, found)
    assert (found, [counter.periods(stamp) for stamp in stamps]) == (fps, periods)


@given(st.lists(st.none() | st.integers(-1000, 1000), min_size=2))
def test_time_always_advances(stamps):
    counter = PeriodCounter(Fraction(1, 1000), 50)
    periods = [counter.periods(stamp) for stamp in stamps]
    assert periods[0] == 0 and min(np.diff(periods)) > 0


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotation_tag_is_obeyed(tmp_path, turns):
    stored = [np.rot90(picture, -turns) for picture in PICTURES[:3]]
    path = write_video(tmp_path / "a.mov", stored, 30, "png", "gray", rotation=90 * turns)
    assert np.array_equal(read(path)[1].pixels, PICTURES[1])


@pytest.mark.parametrize("form", [LOSSLESS[0], LOSSLESS[1], ("a.mkv", "ffv1", "yuv420p", {})])
def test_odd_sizes(tmp_path, form):
    pictures = [picture[:101, :157] for picture in PICTURES[:3]]
    path = write_video(tmp_path / form[0], pictures, 30, *form[1:3])
    assert np.abs(read(path)[2].pixels.astype(int) - pictures[2]).max() <= 1


def test_grey_equals_what_ffmpeg_makes_of_it(data):
    for name in ("11.mp4", "12.mp4"):  # video range and full range
        with av.open(str(data / "visem" / name)) as container:
            expected = next(container.decode(video=0)).to_ndarray(format="gray")
        assert np.array_equal(next(open_clip(data / "visem" / name).frames()).pixels, expected)


def test_pixels_that_are_not_square_are_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", PICTURES[:3], 30, aspect=Fraction(16, 15))
    with pytest.raises(InputError, match="not square"):
        open_clip(path)


@pytest.mark.parametrize("side_px", [5008, 7200])
def test_a_frame_past_the_limit_is_refused(tmp_path, side_px):
    path = write_video(
        tmp_path / "a.avi", [np.zeros((side_px, side_px), np.uint8)], 30, "png", "gray"
    )
    with pytest.raises(InputError, match="25 megapixels"):
        open_clip(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", None, "does not exist"),
        ("a.mp4", b"", "is empty"),
        ("a.avi", b"frame,x,y\n" * 500, "not a video"),
        ("a.txt", b"frame,x,y\n" * 500, "not a video"),
        ("a.mkv", np.random.default_rng(0).bytes(50_000), "not a video"),
        ("a.ffconcat", b"ffconcat version 1.0\nfile other.mp4\n", "not a video"),
    ],
    ids=["missing", "empty", "text", "txt", "noise", "playlist"],
)
def test_what_is_not_a_video_is_refused(tmp_path, name, content, cause):
    write_video(tmp_path / "other.mp4", PICTURES[:3], 30)
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name)
