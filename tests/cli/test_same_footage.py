"""A real recording, saved in every way that labs save, must give one answer."""

import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.capture.footage import weave, write_folder, write_video
from tests.cli.running import analyze
from vetcasa.capture import open_clip
from vetcasa.registration.repeats import drop_repeats

SAMPLE = ["--chamber", "plain-20", "--dilution", "1+0"]
KEYS = ["cells_per_frame", "concentration_m_per_ml", "total_motility_pct"]
KEYS += ["progressive_motility_pct", "kinematics"]


def video(name, *codec, speed_up=1, edit=lambda pictures: pictures, **settings):
    return lambda folder, pictures, fps: [
        write_video(folder / name, edit(pictures), fps * speed_up, *codec, **settings)
    ]


def stack(edit):
    def write(folder, pictures, fps):
        tifffile.imwrite(folder / "stack.tif", edit(pictures.astype(np.uint16)))
        return [folder / "stack.tif", "--fps", fps]

    return write


def frames(name):
    def write(folder, pictures, fps):
        path = write_folder(folder / "échantillon n°7", pictures, name)
        (path / "Thumbs.db").write_bytes(b"stray")
        return [path, "--fps", fps]

    return write


def without(lost, name, *codec, **settings):
    def write(folder, pictures, fps):
        kept = np.flatnonzero(~lost(np.arange(len(pictures))))
        stamps = kept if "tick_s" not in settings else kept * 1000 / fps
        return [write_video(folder / name, pictures[kept], fps, *codec, stamps=stamps, **settings)]

    return write


def tinted(pictures):
    return (pictures[..., None] * np.float32([0.85, 1, 0.7])).astype(np.uint8)


def framed(pictures):
    return np.pad(pictures, ((0, 0), (60, 60), (160, 80)))


def padded(pictures):
    return pictures[np.arange(len(pictures) * 8 // 5) * 5 // 8]


def lost_and_filled(pictures):
    indices = np.arange(len(pictures))
    return pictures[indices - (indices % 5 == 3)]


LOSSLESS = {
    "FFV1 MKV": video("a.mkv", "ffv1", "gray"),
    "colour raw AVI": video("a.avi", "rawvideo", "bgr24"),
    "rotation tag": video(
        "a.mp4",
        "libx264",
        "yuvj420p",
        qp=0,
        preset="ultrafast",
        rotation=90,
        edit=lambda p: np.rot90(p, -1, (1, 2)),
    ),
    "8-bit TIFF": stack(lambda pictures: pictures.astype(np.uint8)),
    "12-in-16-bit TIFF": stack(lambda pictures: pictures << 4),
    "16-bit TIFF": stack(lambda pictures: pictures * 257),
    "PNG folder": frames("FRAME{}.PNG"),
    "black borders": video("a.avi", "rawvideo", "gray", edit=framed),
}
H264 = {"crf": 18, "preset": "veryfast"}
CHANGED = {
    "MJPEG AVI": video("a.avi", "mjpeg", "yuvj420p"),
    "FMP4 AVI": video("a.avi", "mpeg4"),
    "H.264 MP4": video("a.mp4", **H264),
    "H.265 MP4": video("a.mp4", "libx265", crf=18, preset="ultrafast"),
    "colour MOV": video("a.mov", edit=tinted, **H264),
    "WMV": video("a.wmv", "wmv2"),
    "JPEG folder": frames("{}.jpg"),
    "odd size": video("a.avi", "mjpeg", "yuvj444p", edit=lambda p: p[:, :-1, :-3]),
    "black borders, coded": video("a.mp4", edit=framed, **H264),
    "flagged as interlaced": video("a.mp4", flags="+ildct+ilme", **H264),
    "interlaced": video("a.mp4", speed_up=0.5, edit=weave, flags="+ildct+ilme", **H264),
    "dropped frames": without(lambda index: index % 7 == 3, "a.avi", "mjpeg", "yuvj420p"),
    "variable rate": without(
        lambda index: (index % 2 == 1) & (index // 20 % 3 == 1),
        "a.mkv",
        tick_s=Fraction(1, 1000),
        **H264,
    ),
    "every frame twice": video(
        "a.avi", "rawvideo", "gray", speed_up=2, edit=lambda p: p.repeat(2, 0)
    ),
    "padded with repeats": video("a.mp4", speed_up=1.6, edit=padded, **H264),
    "lost frames filled with repeats": video("a.mp4", edit=lost_and_filled, **H264),
}


RECORDINGS = [
    pytest.param(("bull/dense", 25, "bull", 1.0), id="bull"),
    pytest.param(("visem/12.mp4", 49, "human", 0.5), id="human", marks=pytest.mark.slow),
]


@pytest.fixture(scope="module", params=RECORDINGS)
def result_of(request, data):
    """Saves the recording in a form, and analyses it."""
    name, fps, species, um_per_px = request.param
    distinct = drop_repeats(open_clip(data / name, fps=fps).frames())
    pictures = np.array([frame.pixels[4:-4] for frame in distinct])  # the bull has thin black bars
    options = ["--species", species, "--um-per-px", um_per_px, "--backend", "cpu", *SAMPLE]

    def result_of(form):
        with tempfile.TemporaryDirectory() as folder:
            return analyze(Path(folder), *form(Path(folder), pictures, fps), *options)

    return result_of


@pytest.fixture(scope="module")
def reference(result_of):
    result = result_of(video("a.avi", "rawvideo", "gray"))
    assert result["cells_per_frame"] > 15 and result["total_motility_pct"] > 20
    return result


@pytest.mark.parametrize("form", LOSSLESS)
def test_a_lossless_form_gives_exactly_the_same(result_of, reference, form):
    result = result_of(LOSSLESS[form])
    assert {key: result[key] for key in KEYS} == {key: reference[key] for key in KEYS}


@pytest.mark.parametrize("form", CHANGED)
def test_any_other_form_gives_nearly_the_same(result_of, reference, form):
    result = result_of(CHANGED[form])
    for key in ("cells_per_frame", "concentration_m_per_ml"):
        assert result[key] == pytest.approx(reference[key], rel=0.03)
    for key in ("total_motility_pct", "progressive_motility_pct"):
        assert result[key] == pytest.approx(reference[key], abs=3)
    speeds = [each["kinematics"]["vsl_um_s"] for each in (result, reference)]
    assert speeds[0] == pytest.approx(speeds[1], rel=0.1)
