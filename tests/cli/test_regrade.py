import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

import vetcasa
from tests.capture.footage import write_video
from tests.cli.running import BULL, refusal, run
from tests.registration import filming
from vetcasa.profiles.files import SPECIES_FOLDER

COUNTING = {"um_per_px": 1, "chamber": "plain-20", "dilution": "1+9"}
GATE = "\n[gates.wide]\nalh_um = { minimum = 3 }\nlin_pct = { maximum = 80 }\n"
PROFILES = {
    "same": {},
    "cut-offs": {"vap_um_s = 20": "vap_um_s = 70", "vcl_um_s = 50": "vcl_um_s = 200"},
    "gate": {"str_pct = 70": "str_pct = 90" + GATE},
    "running mean": {"str_pct = 70": "str_pct = 70\n[running_mean]\npoints = 5\nalh = 'max'"},
}


def profile(folder, changes):
    text = (SPECIES_FOLDER / "bull.toml").read_text()
    for old, new in changes.items():
        text = text.replace(old, new)
    (folder / "lab.toml").write_text(text)
    return folder / "lab.toml"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """A field that shakes and stalls, a steady one, and that one again."""
    folder, jolts = tmp_path_factory.mktemp("clips"), np.random.default_rng(0).normal(0, 1, 30)
    shaken = filming.moved(filming.field(), lambda index, _: jolts[index] * (1 + 1j))
    films = shaken[:10] + shaken[9:10] * 3 + shaken[10:], filming.field(1)[:20]
    paths = [
        write_video(folder / f"{n}.avi", [p for p, _ in film], 30, "rawvideo", "gray")
        for n, film in enumerate(films)
    ]
    return [*paths, paths[1]]


@pytest.fixture(scope="module")
def analysed(clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("analysed")
    vetcasa.analyze(clips, species="bull", out=out, **COUNTING)
    return out


def content(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.mark.parametrize("name", PROFILES)
def test_it_equals_a_fresh_analysis_and_can_be_undone(name, clips, analysed, tmp_path):
    species = profile(tmp_path, PROFILES[name])
    fresh, again, back = (tmp_path / each for each in ("fresh", "again", "back"))
    if name == "same":
        fresh = analysed
    else:
        vetcasa.analyze(clips, species=species, out=fresh, **COUNTING)
        assert (fresh / "cells.csv").read_bytes() != (analysed / "cells.csv").read_bytes()
    assert run("regrade", analysed, "--species", species, "--out", again) == 0
    vetcasa.regrade(again, species="bull", out=back)
    for file in ("result.json", "cells.csv", "field-1.kept.npz", "field-3.kept.npz"):
        assert (again / file).read_bytes() == (fresh / file).read_bytes(), file
        assert (back / file).read_bytes() == (analysed / file).read_bytes(), file
    assert "same_field" in {warning["code"] for warning in content(again)["warnings"]}


def test_settings_stay_unless_they_are_given(analysed, tmp_path):
    counted = content(analysed)["concentration_m_per_ml"]
    leja = vetcasa.regrade(analysed, species="bull", chamber="leja-20")
    assert leja.concentration_m_per_ml == pytest.approx(1.3 * counted, abs=0.002)
    thin = vetcasa.regrade(analysed, species="bull", dilution="1+0", state="fresh", out=tmp_path)
    assert thin.concentration_m_per_ml is None
    assert vetcasa.regrade(tmp_path, species="bull") == thin


def test_measure_on_an_analysis_agrees_with_it_until_the_tracks_are_edited(analysed, tmp_path):
    folder = shutil.copytree(analysed, tmp_path / "copy")
    tracks, first = folder / "field-1.tracks.txt", content(analysed)["fields"][0]
    result = vetcasa.measure(tracks, species="bull", fps=30, um_per_px=1)
    for name in ("total_motility_pct", "progressive_motility_pct", "kinematics"):
        assert getattr(result, name) == first[name]
    twice = vetcasa.measure(tracks, species="bull", fps=30, um_per_px=2)
    assert (twice.um_per_px, twice.agglutination_pct) == (2, None)
    lines = tracks.read_text().splitlines(keepends=True)
    tracks.write_text("".join(line for line in lines if int(line.split(",")[1]) % 2))
    fewer = vetcasa.measure(tracks, species="bull", fps=30, um_per_px=1)
    assert fewer.cells_per_frame < 0.7 * result.cells_per_frame


def test_tracks_from_a_file_take_any_head_size(analysed, tmp_path):
    tracks = shutil.copy(analysed / "field-1.tracks.txt", tmp_path)
    assert run("measure", tracks, *BULL, "--fps=30", "--out", tmp_path / "out") == 0
    fresh = vetcasa.measure(tracks, species="stallion", fps=30, um_per_px=1)
    assert vetcasa.regrade(tmp_path / "out", species="stallion") == fresh


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda f: [path.unlink() for path in f.glob("*.npz")], "version 0.1.0"),
        (lambda f: (f / "field-3.kept.npz").unlink(), "field-3.kept.npz: is missing"),
        (lambda f: (f / "field-2.kept.npz").write_bytes(b"PK\x03\x04"), "is damaged"),
        (lambda f: shutil.copy(f / "field-1.kept.npz", f / "field-2.kept.npz"), "does not belong"),
        (lambda f: (f / "result.json").write_text('{"schema_version": 1}'), "does not belong"),
        (lambda f: (f / "result.json").unlink(), "holds no result.json"),
    ],
)
def test_a_folder_that_cannot_give_the_answer_is_refused(spoil, said, analysed, tmp_path, capfd):
    spoil(folder := shutil.copytree(analysed, tmp_path / "copy"))
    assert said in refusal(capfd, "regrade", folder, "--species=bull", "--out", tmp_path / "out")


def test_another_head_size_and_the_same_folder_are_refused(analysed, tmp_path, capfd):
    said = refusal(capfd, "regrade", analysed, "--species=boar", "--out", tmp_path)
    assert "heads of 9.5 × 4.7 µm, and boar has 8.7 × 4.5 µm" in said
    assert "another --out" in refusal(
        capfd, "regrade", analysed, "--species=bull", "--out", analysed
    )
    assert (analysed / "result.json").exists() and not (tmp_path / "result.json").exists()


def test_pandas_takes_the_cells_and_tracks(analysed):
    result = pickle.loads(pickle.dumps(vetcasa.regrade(analysed, species="bull")))
    cells, written = pd.DataFrame(result.cells), pd.read_csv(analysed / "cells.csv")
    assert [*cells] == [*written] and cells["grade"].tolist() == written["grade"].tolist()
    np.testing.assert_array_equal(cells["alh_um"], written["alh_um"])
    assert cells["alh_um"].isna().any() and not (cells["alh_um"] == 0).any()
    tracks = pd.DataFrame(result.tracks)
    assert tracks.groupby(["field", "track"]).ngroups == len(cells)
    boxes = np.loadtxt(analysed / "field-2.tracks.txt", delimiter=",")
    second = tracks[tracks["field"] == 2].sort_values(["frame", "track"])
    boxes = boxes[np.lexsort(boxes[:, [1, 0]].T)]
    np.testing.assert_allclose(second["x_um"], boxes[:, 2] + boxes[:, 4] / 2, atol=0.02)
