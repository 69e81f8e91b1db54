from itertools import pairwise

import numpy as np
import pytest

from tests.capture.footage import blobs, write_video
from vetcasa.capture import open_clip
from vetcasa.core.records import Frame
from vetcasa.registration.repeats import drop_repeats

CODINGS = {
    "none": None,
    "h264": {"crf": 26, "g": 12},
    "mpeg4": {"codec": "mpeg4", "quality": 5},
    "mjpeg": {"codec": "mjpeg", "pixels": "yuvj420p"},
}
codings = pytest.mark.parametrize("coding", CODINGS)


def kept(pictures, coding="none", folder=None):
    frames = [Frame(index, index / 25, picture) for index, picture in enumerate(pictures)]
    if CODINGS[coding]:
        frames = open_clip(write_video(folder / "a.mkv", pictures, 25, **CODINGS[coding])).frames()
    distinct = list(drop_repeats(frames))
    assert all(frame.time_s == frame.index / 25 for frame in distinct)
    return [frame.index for frame in distinct]


@codings
@pytest.mark.parametrize(("name", "repeats"), [("close", 19), ("dense", 6)])
def test_real_repeats_go_even_after_lossy_coding(data, tmp_path, name, repeats, coding):
    pictures = [frame.pixels for frame in open_clip(data / "bull" / name, fps=25).frames()]
    changed = [i + 1 for i, pair in enumerate(pairwise(pictures)) if not np.array_equal(*pair)]
    assert len(changed) == 49 - repeats
    assert kept(pictures, coding, tmp_path) == [0, *changed]


@pytest.mark.parametrize(
    ("name", "frames"),
    [("svia/S_0004.mp4", 69), ("visem/52.mp4", 1440), ("visem/36.mp4", 499)],
)
def test_real_videos_keep_their_distinct_frames(data, name, frames):
    """SVIA pads 25 frames a second to 30. Hardly a cell moves in VISEM's video 52."""
    assert sum(1 for _ in drop_repeats(open_clip(data / name).frames())) == frames


@codings
@pytest.mark.parametrize("noise", [0, 1, 4])
@pytest.mark.parametrize(("cells", "speed_px"), [(0, 0), (1, 0.2), (1, 1.5), (12, 0.1)])
def test_dead_or_slow_fields_lose_nothing(tmp_path, coding, noise, cells, speed_px):
    pictures = blobs(40, cells=cells, speed_px=speed_px, noise=noise)
    assert kept(pictures, coding, tmp_path) == list(range(40))


@pytest.mark.parametrize("jolt", [1, 2, 10, 18, 19])
@pytest.mark.parametrize("noise", [0, 2])
def test_a_jolt_of_the_stage_costs_a_dead_field_nothing(jolt, noise):
    pictures = blobs(20, cells=0, noise=noise)
    pictures[jolt:] = [np.roll(picture, 9, axis=1) for picture in pictures[jolt:]]
    assert kept(pictures) == list(range(20))


def test_a_drift_that_stops_is_not_a_frozen_camera():
    pictures = blobs(30, cells=0)
    drifted = [np.roll(picture, 3 * min(i, 10), axis=1) for i, picture in enumerate(pictures)]
    assert kept(drifted) == list(range(30))


@pytest.mark.parametrize("copies", [2, 3, 4])
@pytest.mark.parametrize("cells", [1, 12])
def test_every_frame_held_several_times(copies, cells):
    pictures = [picture for picture in blobs(12, cells=cells) for _ in range(copies)]
    assert kept(pictures) == list(range(0, 12 * copies, copies))


def test_exact_copies_of_noisy_dead_cells_go():
    pictures = blobs(20, cells=0)
    pictures[7] = pictures[6]
    assert kept(pictures) == [*range(7), *range(8, 20)]


@pytest.mark.parametrize(("start", "stop"), [(15, 40), (15, 60), (1, 20), (2, 9)])
def test_a_frozen_camera_does_not_make_cells_still(start, stop):
    pictures = blobs(60)
    pictures[start:stop] = [pictures[start - 1]] * (stop - start)
    assert kept(pictures) == [*range(start), *range(stop, 60)]


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_very_short_clips(count):
    assert kept(blobs(count)) == list(range(count))
