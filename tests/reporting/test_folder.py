import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tests.motility.scenes import circle, field_of, filmed, line, sine, times
from vetcasa import reporting
from vetcasa.core.errors import InputError
from vetcasa.formats.mot import read_tracks
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import load_species
from vetcasa.reporting import folder
from vetcasa.results import combine_fields
from vetcasa.simulation import simulate_field

BULL = load_species("bull")


@pytest.fixture(scope="module")
def field():
    return measure_field(filmed(simulate_field(cells=20, size_px=(200, 150))), BULL)


def write(out, *fields, **options):
    result = combine_fields(fields, BULL)
    reporting.write_results(out, result, fields, **options)
    return result


def names(out):
    return {path.name for path in out.iterdir()}


def cells(out):
    with (out / "cells.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_files_of_a_sample(tmp_path, field):
    out = tmp_path / "new" / "folder"
    result = write(out, field, field)
    per_field = {f"field-{number}.tracks.{kind}" for number in (1, 2) for kind in ("txt", "jpg")}
    assert names(out) == {"result.json", "cells.csv", *per_field}
    content = json.loads((out / "result.json").read_text(), parse_constant=pytest.fail)
    assert content == result.to_dict()
    assert content["frames"] == 120
    assert {"vcl_um_s", "vsl_um_s", "vap_um_s", "alh_um", "bcf_hz"} < set(content["kinematics"])
    assert content["warnings"][-1]["withheld"] == ["concentration_m_per_ml"]


def test_the_written_tracks_measure_the_same(tmp_path, field):
    result = write(tmp_path, field)
    seen = replace(field.observation, tracks=read_tracks(tmp_path / "field-1.tracks.txt", 60))
    again = combine_fields([measure_field(seen, BULL)], BULL)
    assert again.total_motility_pct == result.total_motility_pct
    assert again.kinematics == approx(result.kinematics, rel=0.005)


def test_cells_have_a_row_each_that_adds_up_to_the_result(tmp_path):
    t = times(2, 60)
    paths = np.array([sine(t, 100), circle(t, 60, 10), 0 * t, line(t)]) + (10 + 20j)
    keep = np.ones(paths.shape, bool)
    keep[3] = np.arange(len(t)) == 7
    result = write(tmp_path, field_of(paths, 60, keep=keep))
    rows = cells(tmp_path)
    assert [row["grade"] for row in rows] == ["rapid", "medium", "static", "ungraded"]
    assert [row["progressive_pct"] for row in rows] == ["100.0", "0.0", "0.0", ""]
    assert [(row["first_frame"], row["last_frame"]) for row in rows[2:]] == [
        ("0", "120"),
        ("7", "7"),
    ]
    assert [float(rows[0][name]) for name in ("vap_um_s", "alh_um", "bcf_hz")] == approx(
        [100, 6, 20], 0.01
    )
    assert (rows[2]["x"], rows[2]["y"], rows[2]["str_pct"]) == ("20.0", "40.0", "")
    frames = sum(int(row["frames"]) for row in rows)
    assert frames / result.frames == approx(result.cells_per_frame, abs=0.001)


def test_a_withheld_value_is_blank_for_each_cell(tmp_path):
    write(tmp_path, field_of(line(times(2, 15)), 15))
    (row,) = cells(tmp_path)
    assert (row["vsl_um_s"], row["vcl_um_s"]) == ("100.0", "")


def test_an_earlier_runs_files_go_and_others_stay(tmp_path, field):
    write(tmp_path, field, field)
    (tmp_path / "field-notes.txt").touch()
    (tmp_path / "field-2.mp4").touch()
    write(tmp_path, field)
    assert {name for name in names(tmp_path) if name.startswith("field")} == {
        *("field-1.tracks.txt", "field-1.tracks.jpg", "field-notes.txt", "field-2.mp4")
    }


def test_measuring_tracks_deletes_none(tmp_path, field):
    write(tmp_path, field, field)
    before = names(tmp_path)
    write(tmp_path, field_of(line(times(1, 60)), 60))
    assert names(tmp_path) == before


@pytest.mark.parametrize("step", ["write_tracks", "write_cells"])
def test_a_failed_write_leaves_no_result_and_no_scraps(tmp_path, field, monkeypatch, step):
    write(tmp_path, field)

    def fail(path, *_):
        path.write_text("half")
        raise OSError("disk full")

    monkeypatch.setattr(folder, step, fail)
    with pytest.raises(OSError, match="disk full"):
        write(tmp_path, field)
    assert names(tmp_path) <= {"cells.csv", "field-1.tracks.txt", "field-1.tracks.jpg"}
    assert all(path.read_bytes() != b"half" for path in tmp_path.iterdir())


def test_beginning_withdraws_the_result_and_makes_no_folder(tmp_path, field):
    write(tmp_path, field)
    reporting.begin_results(tmp_path)
    reporting.begin_results(tmp_path / "later")
    assert not names(tmp_path) & {"result.json", "later"}


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "clip.mp4").touch()
    for out in (tmp_path / "clip.mp4", tmp_path / "clip.mp4" / "out"):
        with pytest.raises(InputError, match="not a folder"):
            reporting.begin_results(out)


def test_an_input_is_not_overwritten(tmp_path, field):
    source = tmp_path / "cells.csv"
    source.write_text("1,1,0,0,5,5")
    with pytest.raises(InputError, match="is an input"):
        write(tmp_path, replace(field, observation=replace(field.observation, source=str(source))))
    assert source.read_text() == "1,1,0,0,5,5"


def test_results_from_tracks_load_no_picture_library():
    code = (
        "import sys, vetcasa.pipeline.measuring, vetcasa.reporting, vetcasa.results;"
        "sys.exit(bool({'cv2', 'av', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
