"""The scale that a file states."""

import numpy as np
import pytest
import tifffile

from tests.capture.footage import blobs, write_folder, write_ome_parts, write_video
from vetcasa.capture.scales import choose_scales, stated_scale
from vetcasa.core.errors import InputError

PICTURES = np.array(blobs(6, size=(64, 48)))


def imagej(path, unit="um", per_unit=2, pictures=PICTURES, **options):
    text = f"ImageJ=1.54f\nimages={len(pictures)}\nunit={unit}\n"
    description = text.encode(options.pop("encoding", "utf-8"))
    options = {"resolutionunit": "none", "metadata": None, "description": description} | options
    tifffile.imwrite(path, pictures, resolution=(per_unit, per_unit), **options)
    return path


@pytest.mark.parametrize(
    ("unit", "per_unit", "options"),
    [
        *((unit, 2, {}) for unit in ("micron", "Microns", "um", "µm", "\u03bcm", "\\u00B5m")),
        ("µm", 2, {"encoding": "cp1252"}),
        ("nm", 0.002, {}),
        ("mm", 2000, {}),
        ("cm", 20_000, {}),
        ("um", 20_000, {"resolutionunit": "centimeter"}),
    ],
)
def test_imagejs_units(tmp_path, unit, per_unit, options):
    assert stated_scale(imagej(tmp_path / "a.tif", unit, per_unit, **options)) == 0.5


@pytest.mark.parametrize(
    ("size", "unit", "scale"),
    [(0.5, "", 0.5), (0.5, "µm", 0.5), (500, "nm", 0.5), (1, "pixel", None), (352.78, "", None)],
)
def test_omes_units(tmp_path, size, unit, scale):
    pixels = f'PhysicalSizeX="{size}"' + f' PhysicalSizeXUnit="{unit}"' * bool(unit)
    parts = write_ome_parts(tmp_path, [PICTURES[:3], PICTURES[3:]], pixels)
    assert [stated_scale(path) for path in (*parts, tmp_path)] == [scale] * 3


@pytest.mark.parametrize("dpi", [1, 72, 96, 300, 2400])
def test_a_size_for_printing_is_no_scale(tmp_path, dpi):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, PICTURES, resolution=(dpi, dpi), resolutionunit="inch")
    assert stated_scale(path) is None
    for unit in ("inch", "pixel", "pixels", ""):
        assert stated_scale(imagej(path, unit, dpi)) is None
    assert stated_scale(imagej(path, "cm", min(dpi, 300) / 2.54)) is None


def test_a_still_and_a_folder_of_frames_state_theirs(tmp_path):
    stills = [imagej(tmp_path / f"{n}.tif", pictures=PICTURES[n : n + 1]) for n in range(3)]
    assert choose_scales([stills[0], tmp_path], None) == [0.5, 0.5]


def test_oblong_pixels_are_refused(tmp_path):
    (path,) = write_ome_parts(tmp_path, [PICTURES], 'PhysicalSizeX="0.5" PhysicalSizeY="0.6"')
    with pytest.raises(InputError, match="not square"):
        stated_scale(path)


def test_a_given_scale_must_agree_unless_it_is_forced(tmp_path):
    paths = [imagej(tmp_path / "a.tif"), imagej(tmp_path / "b.tif", per_unit=1)]
    assert choose_scales(paths, None) == [0.5, 1]
    assert choose_scales(paths[:1], 0.505) == [0.505]
    with pytest.raises(InputError, match=r"b\.tif: states 1 µm.* says 0\.5;.*--force-scale"):
        choose_scales(paths, 0.5)
    with pytest.raises(InputError, match="force_scale = true"):
        choose_scales(paths, 0.5, in_file=True)
    assert choose_scales(paths, 0.7, force=True) == [0.7, 0.7]


def test_with_no_scale_the_refusal_says_how_to_get_one(tmp_path):
    stack = imagej(tmp_path / "a.tif")
    for path in (
        write_video(tmp_path / "b.mp4", PICTURES, 30),
        write_folder(tmp_path / "c", PICTURES),
    ):
        with pytest.raises(InputError, match=f"{path.name}: states no scale; give --um-per-px"):
            choose_scales([stack, path], None, force=True)
    with pytest.raises(InputError, match="does not exist"):
        choose_scales([tmp_path / "missing.mp4"], None)


def test_a_real_calibrated_stack(data):
    folder = data / "other-programs"
    assert stated_scale(folder / "calibrated.tif") == 0.5
    assert stated_scale(folder / "s_MMStack_Pos0.ome.tif") is None
