"""Interlacing, bars and round fields."""

import cv2
import numpy as np
import pytest

from tests.capture.footage import blobs, weave, write_video
from vetcasa.capture import (
    Window,
    deinterlaced,
    find_window,
    open_clip,
    read_still,
    skip_black_start,
)
from vetcasa.core.records import Frame

PICTURES = blobs(24, speed_px=4)


def clip_of(folder, pictures, **settings):
    settings = settings or {"codec": "ffv1", "pixels": "gray"}
    return open_clip(write_video(folder / "a.mkv", pictures, 25, **settings))


@pytest.mark.parametrize("parity", [0, 1])
@pytest.mark.parametrize("rows", [120, 119])
def test_woven_frames_split_into_their_moments(tmp_path, parity, rows):
    pictures = [picture[:rows] for picture in PICTURES]
    clip = deinterlaced(clip_of(tmp_path, weave(pictures, parity)))
    frames = list(clip.frames())
    assert clip.fps == 50
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(24) / 50)
    error = np.abs(np.array([frame.pixels for frame in frames], int) - pictures)
    assert error[:, 2:-2].max() < 20


def test_a_repeated_woven_frame_does_not_step_back(tmp_path):
    woven = weave(PICTURES)
    clip = deinterlaced(clip_of(tmp_path, [*woven[:7], *woven[6:]]))
    assert [frame.index for frame in clip.frames()] == [*range(14), *range(16, 26)]


@pytest.mark.parametrize(
    ("pictures", "settings"),
    [
        (PICTURES, {"flags": "+ildct+ilme"}),
        (blobs(8, cells=0, noise=12), {}),
        (blobs(1, noise=6, size=(320, 256)) * 8, {"crf": 14}),
        ([np.full((64, 64), 9, np.uint8)] * 4, {}),
        ([cv2.resize(picture, (160, 110)) for picture in weave(PICTURES)], {}),
    ],
    ids=["only flagged", "noisy", "static, coded", "blank", "woven, then resized"],
)
def test_other_footage_is_left_whole(tmp_path, pictures, settings):
    clip = clip_of(tmp_path, pictures, **settings)
    assert deinterlaced(clip) is clip


def test_real_clips(data):
    assert deinterlaced(open_clip(data / "svia" / "S_0001.mp4")).fps == 60
    for name in ("visem/12.mp4", "visem/52.mp4", "njit/clip.mp4", "bull/dense", "bull/close"):
        clip = open_clip(data / name, fps=25)
        assert deinterlaced(clip) is clip


@pytest.mark.parametrize("bars", [(0, 0, 0, 0), (20, 20, 0, 0), (0, 0, 60, 60), (3, 41, 70, 9)])
@pytest.mark.parametrize("black", [0, 16, 255])
@pytest.mark.parametrize("quality", [100, 60])
@pytest.mark.parametrize("brightness", [1, 0.45])
def test_bars_are_found(bars, black, quality, brightness):
    picture = (PICTURES[0] * brightness).astype(np.uint8)
    framed = cv2.copyMakeBorder(picture, *bars, cv2.BORDER_CONSTANT, value=black)
    framed = cv2.imdecode(cv2.imencode(".jpg", framed, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)
    assert find_window(framed) == Window(bars[2], bars[0], 160, 120)


def test_wide_bars_on_every_side_and_a_caption():
    framed = cv2.copyMakeBorder(PICTURES[0], *[150] * 4, cv2.BORDER_CONSTANT, value=0)
    cv2.putText(framed, "Bull 7  12:30", (10, 40), cv2.FONT_HERSHEY_PLAIN, 1.2, 255)
    assert find_window(framed) == Window(150, 150, 160, 120)


def test_dark_fields_and_shading_are_not_bars(data):
    dark = cv2.subtract(PICTURES[0], 88)
    shaded = (PICTURES[0] * np.linspace(0, 1, 160)).astype(np.uint8)
    real = [read_still(path) for path in sorted((data / "ram" / "heads").iterdir())[:3]]
    real += [next(open_clip(data / "njit" / "clip.mp4").frames()).pixels]
    for picture in (dark, shaded, np.zeros((64, 64), np.uint8), *real):
        assert find_window(picture) == Window(0, 0, *picture.shape[::-1])


@pytest.mark.parametrize(("x", "y", "radius"), [(320, 240, 240), (290, 250, 200), (320, 240, 330)])
def test_a_round_field_is_counted_in_a_rectangle_inside_it(x, y, radius):
    lit = cv2.circle(np.zeros((480, 640), np.uint8), (x, y), radius, 1, -1)
    inside = find_window(np.tile(PICTURES[0], (4, 4)) * lit).crop(lit)
    assert inside.all() and inside.size > 0.55 * lit.sum()


def test_a_black_start_is_skipped_but_a_black_clip_is_not():
    black = [np.zeros_like(PICTURES[0])] * 20
    for pictures, first in ((black[:3] + PICTURES, 3), (black, 0), (PICTURES + black, 0)):
        frames = skip_black_start(Frame(i, i / 25, picture) for i, picture in enumerate(pictures))
        assert [frame.index for frame in frames] == list(range(first, len(pictures)))
