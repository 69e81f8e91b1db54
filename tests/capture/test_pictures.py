"""Stacks, folders of frames and stills."""

import struct

import cv2
import numpy as np
import pytest
import tifffile

from tests.capture.footage import blobs, write_folder
from vetcasa.capture import MissingRateError, is_still, list_images, open_clip, read_still
from vetcasa.core.errors import InputError

PICTURES = np.array(blobs(12))
WIDE = PICTURES.astype(np.uint16)
DEPTHS = {
    "8": PICTURES,
    "12-shifted": WIDE << 4,
    "12-scaled": (WIDE * (4095 / 255)).round().astype(np.uint16),
    "16-shifted": WIDE << 8,
    "16-scaled": WIDE * 257,
    "8-in-16": WIDE,
    "float": (PICTURES / 255).astype(np.float32),
    "colour": PICTURES[..., None].repeat(3, axis=3),
    "colour-16": (WIDE * 257)[..., None].repeat(3, axis=3),
}


def read(path, fps=50):
    return np.array([frame.pixels for frame in open_clip(path, fps=fps).frames()])


@pytest.mark.parametrize("depth", DEPTHS)
def test_every_depth_gives_the_same_frames(tmp_path, depth):
    tifffile.imwrite(tmp_path / "stack.TIF", DEPTHS[depth])
    assert np.array_equal(read(tmp_path / "stack.TIF"), PICTURES)
    suffix = "tif" if depth == "float" else "png"
    assert np.array_equal(
        read(write_folder(tmp_path / "a", DEPTHS[depth], "{}." + suffix)), PICTURES
    )


def page_by_page(path):
    with tifffile.TiffWriter(path) as writer:
        for picture in PICTURES:
            writer.write(picture)


def opencv_lzw(path):
    cv2.imwritemulti(str(path), list(WIDE * 257), [cv2.IMWRITE_TIFF_COMPRESSION, 5])


WRITERS = {
    "plain": lambda path: tifffile.imwrite(path, PICTURES),
    "deflate": lambda path: tifffile.imwrite(path, PICTURES, compression="zlib"),
    "big-endian": lambda path: tifffile.imwrite(path, WIDE << 4, byteorder=">", bigtiff=True),
    "imagej-huge": lambda path: tifffile.imwrite(
        path, WIDE << 4, imagej=True, truncate=True, byteorder=">", metadata={"axes": "TYX"}
    ),
    "inverted": lambda path: tifffile.imwrite(path, ~PICTURES, photometric="miniswhite"),
    "palette": lambda path: tifffile.imwrite(
        path, ~PICTURES, colormap=np.tile(np.arange(256, dtype=np.uint16)[::-1] * 257, (3, 1))
    ),
    "planar": lambda path: tifffile.imwrite(
        path, PICTURES[:, None].repeat(3, axis=1), photometric="rgb", planarconfig="separate"
    ),
    "page-by-page": page_by_page,
    "lzw": opencv_lzw,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_kind_of_stack_is_read_and_refused_once_cut_off(tmp_path, writer):
    path = tmp_path / "épreuve 1.tiff"
    WRITERS[writer](path)
    assert np.array_equal(read(path), PICTURES)
    data = path.read_bytes()
    for size in (5, 100, len(data) // 3, len(data) * 9 // 10):
        path.write_bytes(data[:size])
        with pytest.raises(InputError, match="cut off"):
            read(path)


@pytest.mark.parametrize("offset", [0, 30_000])
def test_a_dim_deep_picture_keeps_its_contrast(tmp_path, offset):
    dim = WIDE * 2 + offset
    dim[:, 5, 5] = 65_535
    tifffile.imwrite(tmp_path / "a.tif", dim)
    frames = read(tmp_path / "a.tif")[:, 8:]
    assert np.ptp(frames) > 150
    assert np.corrcoef(frames.ravel(), PICTURES[:, 8:].ravel())[0, 1] > 0.999


def test_a_stack_gives_its_recorded_interval_but_not_a_playback_speed(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, PICTURES, imagej=True, metadata={"axes": "TYX", "finterval": 0.02})
    assert open_clip(path).fps == 50
    timing = {"axes": "TYX", "TimeIncrement": 25, "TimeIncrementUnit": "ms"}
    tifffile.imwrite(path, PICTURES, ome=True, metadata=timing)
    assert open_clip(path).fps == 40
    tifffile.imwrite(path, PICTURES, imagej=True, metadata={"axes": "TYX", "fps": 10})
    with pytest.raises(MissingRateError, match="--fps"):
        open_clip(path)


@pytest.mark.parametrize(
    ("pictures", "options", "cause"),
    [
        (PICTURES.reshape(6, 2, 120, 160), {"imagej": True, "metadata": {"axes": "TCYX"}}, "mixes"),
        (PICTURES, {"resolution": (100, 120)}, "not square"),
        (PICTURES[0], {}, "single picture"),
    ],
    ids=["hyperstack", "aspect", "one page"],
)
def test_a_stack_that_is_not_one_recording_is_refused(tmp_path, pictures, options, cause):
    tifffile.imwrite(tmp_path / "a.tif", pictures, **options)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["F{}.PNG", "bull 7_{}_c1.bmp", "{:04}.tif", "img_{}_t9.png"])
def test_a_folder_is_read_in_number_order_past_stray_files(tmp_path, name):
    folder = write_folder(tmp_path / "taureau n°7 é", PICTURES, name)
    for stray in ("Thumbs.db", "notes.txt", "._" + name.format(3), "overview.jpg"):
        (folder / stray).write_bytes(b"stray")
    (folder / "more.png").mkdir()
    assert np.array_equal(read(folder), PICTURES)
    assert len(list_images(folder)) == 13


@pytest.mark.parametrize(
    ("numbers", "periods"),
    [([8, 9, 10, 13], [0, 1, 2, 5]), ([5, 10, 15, 25], [0, 1, 2, 4]), ([0, 20, 41, 61], range(4))],
)
def test_a_missing_number_is_a_dropped_frame(tmp_path, numbers, periods):
    clip = open_clip(write_folder(tmp_path / "a", PICTURES[:4], numbers=numbers), fps=50)
    assert [frame.time_s for frame in clip.frames()] == [period / 50 for period in periods]


@pytest.mark.parametrize(
    "names",
    [
        ["a1.png", "a2.png", "b1.png", "b2.png"],
        ["s1_1.png", "s1_2.png", "s2_1.png", "s2_2.png"],
        ["f1.png", "f2.png", "f1.jpg", "f2.jpg"],
        ["f1.png", "f01.png", "f2.png", "f3.png"],
    ],
)
def test_a_folder_of_two_series_is_refused(tmp_path, names):
    with pytest.raises(InputError, match="more than one series"):
        read(write_folder(tmp_path / "a", PICTURES[:4], "{}", names))


def test_a_folder_needs_a_rate_images_and_one_size(tmp_path):
    with pytest.raises(InputError, match="holds no JPEG"):
        read(tmp_path)
    folder = write_folder(tmp_path / "a", [*PICTURES[:3], PICTURES[3, :60]])
    with pytest.raises(MissingRateError, match="--fps"):
        read(folder, fps=None)
    with pytest.raises(InputError, match=r"frame4\.png: differs"):
        read(folder)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif"])
def test_a_still_is_read_and_refused_once_cut_off(tmp_path, capfd, suffix):
    path = write_folder(tmp_path / "a", PICTURES[:1], "{}" + suffix) / f"1{suffix}"
    assert is_still(path)
    assert np.abs(read_still(path).astype(int) - PICTURES[0]).mean() < 2
    data = path.read_bytes()
    for size in (9, 30, len(data) // 2, len(data) - 200):
        path.write_bytes(data[:size])
        with pytest.raises(InputError, match="cut off"):
            read_still(path)
    assert capfd.readouterr().err == ""


def test_a_huge_still_is_refused_from_its_header(tmp_path):
    data = bytearray(cv2.imencode(".png", PICTURES[0])[1])
    struct.pack_into(">II", data, 16, 30_000, 30_000)
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="30000 x 30000"):
        read_still(tmp_path / "a.png")
