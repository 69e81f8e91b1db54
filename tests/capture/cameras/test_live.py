import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from tests.capture.cameras.waiting import connected, film, problem_of
from tests.waiting import until
from vetcasa.capture.cameras import CameraSettings, LiveCamera, live, simulator
from vetcasa.capture.cameras.source import CameraInfo, Shot
from vetcasa.core.errors import BusyError, InputError, UnavailableError
from vetcasa.simulation import simulate_field

BENCH = {"kind": "simulator", "size": (96, 64), "cells": 4, "fps": 50, "seed": 3, "slides": 2}


def numbered(folder, levels, side=64):
    """A folder of frames, each of one grey level, under the number of its level."""
    folder.mkdir()
    for level in levels:
        cv2.imwrite(str(folder / f"{level:03}.png"), np.full((side, side), level, np.uint8))
    return folder


def levels(frames):
    return [int(frame.pixels[0, 0]) for frame in frames]


@pytest.fixture
def replay(tmp_path):
    files = [numbered(tmp_path / "a", range(40)), numbered(tmp_path / "b", range(100, 140))]
    return {"kind": "replay", "files": files, "fps": 200}


def test_a_recording_starts_at_the_first_frame_and_never_wraps_round(replay):
    with connected(**replay) as camera:
        until(lambda: camera.latest().index > 50)
        short, long = film(camera, 0.1), film(camera, 5)
        assert camera.measured_fps == pytest.approx(200)
        assert camera.dropped_frames == 0
    assert (levels(short), levels(long)) == ([*range(20)], [*range(40)])
    assert [frame.index for frame in long] == [*range(40)]
    assert [frame.time_s for frame in long] == pytest.approx(np.arange(40) / 200)


def test_moving_the_stage_does_not_touch_the_filming_in_progress(replay):
    with connected(**replay) as camera:
        for first in (0, 100, 0):
            recording = camera.record(0.1)
            camera.next_field()
            assert levels(recording.frames()) == [*range(first, first + 20)]
            assert levels(recording.frames()) == [*range(first, first + 20)]
        until(lambda: camera.latest().pixels[0, 0] >= 100)


def test_stills_are_the_folder_s_pictures_in_turn_and_in_colour(tmp_path):
    colours = [[0, 200, 0], [0, 0, 200]]
    for number, colour in enumerate(colours):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.full((64, 64, 3), colour, np.uint8))
    with connected(kind="replay", files=[tmp_path], fps=25) as camera:
        assert [camera.still()[0, 0].tolist() for _ in range(3)] == [*colours, colours[0]]


def test_a_gap_in_a_file_is_kept(tmp_path):
    files = [numbered(tmp_path / "a", [*range(10), *range(12, 30)])]
    with connected(kind="replay", files=files, fps=200) as camera:
        frames = film(camera, 1)
    assert [frame.time_s * 200 for frame in frames] == pytest.approx(levels(frames))


def test_past_the_cap_the_answer_is_busy_until_a_recording_is_released(replay):
    with connected(**replay, buffer_mb=0.2) as camera:
        held = []
        for _ in range(2):
            held.append(camera.record(0.1))
            held[-1].wait()
        with pytest.raises(BusyError, match="buffer is full"):
            camera.record(0.1)
        held[0].release()
        assert len(film(camera, 0.1)) == len(list(held[1].frames())) == 20
        with pytest.raises(UnavailableError, match="given up"):
            next(held[0].frames())
        with pytest.raises(InputError, match="raise buffer_mb") as never:
            camera.record(1)
        assert not isinstance(never.value, BusyError)


@pytest.mark.parametrize(("free_mb", "fields"), [(0, 3), (5500, 12), (14_000, 39)])
def test_large_fields_wait_in_whatever_memory_is_free(monkeypatch, free_mb, fields):
    """An 8 GB board has about 5.5 GB free. No frame is analysed, and none is allocated here."""
    camera, held = LiveCamera(CameraSettings(kind="simulator")), []
    info = CameraInfo("large", "", 2448, 2048, 60, None, None, locked=True)
    camera._publish(SimpleNamespace(info=info), Shot(0, 0, None), 1, 60)
    monkeypatch.setattr(
        live, "available_memory_mb", lambda: free_mb - sum(r.size_bytes for r in held) / 1e6
    )
    with pytest.raises(BusyError, match="buffer is full"):
        while True:
            held.append(camera.record(1))
            for shot in range(60):
                held[-1].add(Shot(shot, shot / 60, None))
    assert len(held) == fields
    held[0].release()
    assert camera.record(1).filming


def test_one_field_is_filmed_at_a_time_and_stopping_wakes_its_reader():
    with connected(**BENCH) as camera:
        first = camera.record(50)
        with pytest.raises(BusyError, match="being filmed"):
            camera.record(1)
        first.release()
        second = camera.record(50)
    with pytest.raises(UnavailableError, match="switched off"):
        second.wait()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("camera")]


def test_a_file_that_disappears_is_an_unplugged_camera(replay, tmp_path):
    with connected(**replay | {"fps": 10}, name="bench 2") as camera:
        whole = camera.record(0.2)
        whole.wait()
        cut, before = camera.record(4), camera.latest()
        replay["files"][1].rename(tmp_path / "away")
        with pytest.raises(UnavailableError, match="lost while filming"):
            list(cut.frames())
        assert (camera.info, camera.latest(), camera.measured_fps) == (None, None, None)
        for call in (camera.still, lambda: camera.record(1)):
            with pytest.raises(UnavailableError, match="does not exist"):
                call()
        beats = camera.heartbeat
        until(lambda: camera.heartbeat > beats)
        assert levels(whole.frames()) == [0, 1]
        (tmp_path / "away").rename(replay["files"][1])
        assert camera.latest(before.index, 60).index > before.index
        assert (camera.problem, camera.info.identity) == (None, "bench 2")


def test_files_of_two_cameras_are_refused(tmp_path):
    files = [numbered(tmp_path / "a", range(5)), numbered(tmp_path / "b", range(5), side=80)]
    with LiveCamera(CameraSettings(kind="replay", files=files, fps=50)) as camera:
        until(lambda: "differs from a" in (camera.problem or ""))


def test_a_bench_that_cannot_be_rendered_says_why():
    assert "unicorn" in problem_of(kind="simulator", species="unicorn")


def test_the_simulator_films_one_unbroken_field_past_what_it_rendered_ahead(monkeypatch):
    monkeypatch.setattr(simulator, "LOOP_S", 0.1)
    truth = simulate_field(cells=4, size_px=(96, 64), fps=50, duration_s=0.4, seed=3).frames()
    with connected(**BENCH) as camera:
        until(lambda: camera.latest().index > 12)
        frames = film(camera, 0.4)
    for frame, true in zip(frames, truth, strict=True):
        assert (frame.pixels == true.pixels).all()
        assert frame.time_s == pytest.approx(true.time_s)


def test_the_simulators_fields_all_differ(monkeypatch):
    monkeypatch.setattr(simulator, "LOOP_S", 0.1)
    with connected(**BENCH) as camera:
        seen = set()
        for _ in range(8):
            seen.add(film(camera, 0.04)[0].pixels.tobytes())
            camera.next_field()
    assert len(seen) == 8


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kind": "v4l2", "species": "boar"}, "species is no setting of a v4l2"),
        ({"kind": "simulator", "exposure": 3}, "Extra inputs"),
        ({"kind": "replay"}, "needs files"),
        ({"kind": "gstreamer", "pipeline": " ! "}, "needs a pipeline"),
        ({"kind": "gstreamer", "pipeline": "v4l2src", "gain": 2}, "inside the pipeline"),
        ({"kind": "v4l2", "fps": 60, "exposure_us": 20000}, "16666 at most"),
        ({"kind": "v4l2", "fps": float("nan")}, "finite"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        CameraSettings(**settings)


def test_the_simulators_stills_are_colour_smears_that_differ():
    with connected(**BENCH | {"size": (320, 240)}) as camera:
        first, second = camera.still(), camera.still()
    assert (first.shape, first.dtype) == ((240, 320, 3), np.uint8)
    assert (first != second).any() and (first[..., 0] != first[..., 2]).any()
