"""Every route takes the scale that a file states, and a stack in parts as one field."""

import shutil

import numpy as np
import pytest
import tifffile

import vetcasa
from tests.capture.footage import write_ome_parts, write_video
from tests.station.benches import analyzer
from tests.waiting import until
from vetcasa.api.morphology import assay
from vetcasa.simulation import simulate_field
from vetcasa.simulation.smears import simulate_smear


def filmed(um_per_px=1.0, seed=1):
    settings = {"cells": 15, "size_px": (192, 160), "fps": 50, "duration_s": 0.6, "seed": seed}
    return np.array(
        [frame.pixels for frame in simulate_field(um_per_px=um_per_px, **settings).frames()]
    )


def calibrated(path, pictures, um_per_px):
    metadata = {"unit": "um", "finterval": 0.02} | ({"axes": "TYX"} if len(pictures) == 30 else {})
    resolution = (1 / um_per_px, 1 / um_per_px)
    tifffile.imwrite(path, pictures, imagej=True, resolution=resolution, metadata=metadata)
    return path


def in_parts(folder, pictures):
    return write_ome_parts(folder, np.split(pictures, 2), 'TimeIncrement="0.02" PhysicalSizeX="1"')


def values(result):
    return result.frames, result.cells_per_frame, result.total_motility_pct, result.kinematics


@pytest.fixture(scope="module")
def pictures():
    return filmed()


@pytest.fixture(scope="module")
def plain(pictures, tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "a.tif"
    tifffile.imwrite(path, pictures)
    return vetcasa.analyze(path, species="bull", um_per_px=1, fps=50)


def test_analyze_uses_a_stated_scale_and_refuses_another(tmp_path, pictures, plain):
    right = calibrated(tmp_path / "a.tif", pictures, 1)
    assert values(vetcasa.analyze(right, species="bull")) == values(plain)
    wrong = calibrated(tmp_path / "b.tif", pictures, 0.5)
    with pytest.raises(vetcasa.InputError, match=r"states 0\.5 µm per pixel.* says 1;"):
        vetcasa.analyze(wrong, species="bull", um_per_px=1)
    forced = vetcasa.analyze(wrong, species="bull", um_per_px=1, force_scale=True)
    assert values(forced) == values(plain)


@pytest.mark.parametrize("suffix", [".tif", ".mp4"])
@pytest.mark.parametrize(("fps", "warns"), [(None, False), (49, False), (25, True), (60, True)])
def test_a_rate_that_contradicts_the_file_is_named(tmp_path, pictures, suffix, fps, warns):
    path = tmp_path / f"a{suffix}"
    calibrated(path, pictures, 1) if suffix == ".tif" else write_video(path, list(pictures), 50)
    result = vetcasa.analyze(path, species="bull", um_per_px=1, fps=fps)
    said = [each.message for each in result.warnings if each.code == "rate_replaced"]
    assert len(said) == warns and all(f"50 frames a second, and {fps} was" in one for one in said)


def test_each_field_is_measured_at_its_own_scale(tmp_path, pictures):
    paths = [
        calibrated(tmp_path / "a.tif", pictures, 1),
        calibrated(tmp_path / "b.tif", filmed(0.5, 2), 0.5),
    ]
    both = vetcasa.analyze(paths, species="bull").to_dict()["fields"]
    alone = vetcasa.analyze(paths[1], species="bull").to_dict()["fields"][0]
    assert [field["um_per_px"] for field in both] == [1, 0.5]
    assert both[1] | {"field": 1} == alone


def test_a_stack_in_parts_is_one_field_however_it_is_named(tmp_path, pictures, plain):
    parts = in_parts(tmp_path / "stack", pictures)
    for inputs in (parts[1], parts, tmp_path / "stack"):
        result = vetcasa.analyze(inputs, species="bull")
        assert (values(result), result.warnings) == (values(plain), plain.warnings)
        assert vetcasa.detect(inputs, species="bull", out=tmp_path / "a.csv")["frames"] == 30


def test_batch(tmp_path, pictures):
    folder = tmp_path / "today"
    parts = in_parts(folder, pictures)
    in_parts(folder / "folder", pictures)
    tifffile.imwrite(
        folder / "unscaled.tif", pictures, imagej=True, metadata={"finterval": 0.02, "axes": "TYX"}
    )
    for name, extra in (("forced", "force_scale = true"), ("doubted", "")):
        calibrated(folder / f"{name}.tif", pictures, 0.5)
        (folder / f"{name}.toml").write_text(f"um_per_px = 1\n{extra}")
    done = vetcasa.batch(folder, species="bull", out=tmp_path / "out")
    rows = {row.sample: row for row in done.samples}
    assert "force_scale = true" in rows.pop("doubted").problem
    assert "states no scale" in rows.pop("unscaled").problem
    found = {name: (row.result["frames"], row.result["um_per_px"]) for name, row in rows.items()}
    assert found == dict.fromkeys(["folder", "forced", "s.ome"], (30, 1))
    parts[1].unlink()
    again = vetcasa.batch(folder, species="bull", out=tmp_path / "out").samples
    assert "s_1.ome.tif is missing" in next(row for row in again if row.sample == "s.ome").problem


def test_the_inbox_waits_for_the_last_part_and_keeps_them_all(tmp_path, pictures):
    parts = in_parts(tmp_path / "stack", pictures)
    (inbox := tmp_path / "inbox").mkdir()
    with analyzer(tmp_path) as running:
        station, held = running.station, inbox / "s.ome.held.txt"
        shutil.copy(parts[0], inbox)
        (inbox / "s.ome.toml").write_text('animal = "A"\nspecies = "bull"\n')
        until(lambda: held.exists() and "s_1.ome.tif is missing" in held.read_text())
        shutil.copy(parts[1], inbox)
        until(lambda: [path.name for path in inbox.iterdir()] == ["done"])
        record = station.store.get(1)
        assert ([field.um_per_px for field in record.fields], record.result.frames) == ([1], 30)
        shutil.rmtree(inbox / "done")
        assert station.reanalyse(1, "check").result == record.result


def test_morphology_needs_one_scale(tmp_path):
    smear = simulate_smear("bull", um_per_px=0.2, size_px=(320, 240), seed=1).pixels[..., ::-1]
    paths = [calibrated(tmp_path / f"{scale}.tif", smear, scale) for scale in (0.2, 0.1)]
    assert assay(paths[0], assay="heads", species="bull").method.um_per_px == 0.2
    with pytest.raises(vetcasa.InputError, match=r"states 0\.1 .* states 0\.2;"):
        assay(paths, assay="heads", species="bull")
