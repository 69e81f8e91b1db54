from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tests.motility.scenes import codes, dead, field_of, swimmers, times, wrapped
from vetcasa.core.notices import CELLS, Code, Notice
from vetcasa.core.records import Census
from vetcasa.core.results import Method, ModelInfo
from vetcasa.profiles import load_chamber, load_species, parse_dilution
from vetcasa.results import combine_fields

BULL = load_species("bull")
SETTINGS = {"chamber": load_chamber("plain-20"), "dilution": parse_dilution("1+0")}


def field(alive, still, duration_s=1, fps=60, size_px=(1200, 900), speed=(60, 140), **options):
    """600 by 450 µm, so that 162 cells in 20 µm are 30 million per mL."""
    rng, t = np.random.default_rng(alive), times(duration_s, fps)
    paths, ids = wrapped(np.r_[swimmers(rng, t, alive, speed), dead(rng, t, still)])
    return field_of(paths, fps, ids=ids, size_px=size_px, **options)


@pytest.mark.parametrize(
    ("chamber", "dilution", "expected"),
    [
        ("plain-20", "1+0", 30),
        ("plain-20", "1+9", 300),
        ("makler-10", "1+1", 120),
        ("leja-20", "1+0", 39),
    ],
)
def test_concentration(chamber, dilution, expected):
    settings = {"chamber": load_chamber(chamber), "dilution": parse_dilution(dilution)}
    result = combine_fields([field(100, 62, duration_s=5)], BULL, **settings)
    assert result.concentration_m_per_ml == approx(expected)
    assert result.intervals_95["concentration_m_per_ml"] == approx(
        (0.857 * expected, 1.166 * expected), rel=0.001
    )


@pytest.mark.parametrize("missing", ["chamber", "dilution"])
def test_concentration_is_null_without_its_settings(missing):
    result = combine_fields([field(100, 100)], BULL, **SETTINGS | {missing: None})
    assert result.concentration_m_per_ml is None
    assert codes(result) == {f"no_{missing}"}


def test_concentration_is_null_without_the_fields_size():
    result = combine_fields([field(100, 100, size_px=None)], BULL, **SETTINGS)
    assert result.concentration_m_per_ml is None
    assert codes(result) == {"no_field_size"}


def test_fields_weigh_by_their_cells_and_not_their_length():
    fields = [field(30, 10, 8, speed=(60, 60)), field(60, 100, 1, speed=(120, 120))]
    result = combine_fields(fields, BULL, **SETTINGS)
    assert result.frames == 481 + 61
    assert result.cells_per_frame == 100
    assert result.total_motility_pct == approx(45, abs=0.05)
    assert result.kinematics["vap_um_s"] == approx(100, rel=0.01)
    assert [part.total_motility_pct for part in result.fields] == approx([75, 37.5], abs=0.05)
    assert "fields_disagree" in codes(result)


def test_a_longer_clip_of_the_same_cells_narrows_no_interval():
    short, long = (combine_fields([field(50, 50, s)], BULL).intervals_95 for s in (1, 10))
    assert long["total_motility_pct"] == approx(short["total_motility_pct"], abs=0.1)


def test_an_empty_field_is_a_result():
    result = combine_fields([field(0, 0)], BULL, **SETTINGS)
    assert (result.cells_per_frame, result.concentration_m_per_ml) == (0, 0)
    assert result.total_motility_pct is result.progressive_motility_pct is None
    assert codes(result) == {"no_cells"}


def test_an_empty_field_lowers_concentration_and_not_motility():
    result = combine_fields([field(81, 81), field(0, 0)], BULL, **SETTINGS)
    assert result.concentration_m_per_ml == 15
    assert result.total_motility_pct == approx(50, abs=0.05)


def test_a_field_gives_only_what_it_does_not_withhold():
    result = combine_fields([field(81, 81), field(162, 0, duration_s=0.1)], BULL, **SETTINGS)
    assert result.concentration_m_per_ml == 30
    assert result.total_motility_pct == approx(50, abs=0.05)
    assert [(n.code, n.field) for n in result.warnings if n.withheld] == [("too_short", 2)]


def test_clustered_cells_count_until_they_are_too_many():
    few, many = (field(72, 72, census=Census(0, 0, cells)) for cells in (18, 48))
    result = combine_fields([few], BULL, **SETTINGS)
    assert (result.cells_per_frame, result.concentration_m_per_ml) == (144, 30)
    assert result.agglutination_pct == approx(100 / 9, abs=0.01)
    assert combine_fields([few, many], BULL, **SETTINGS).concentration_m_per_ml is None


def test_the_result_records_how_it_was_made():
    method = Method(ModelInfo("net", "fp32", "abc"), "onnxruntime", "casa")
    result = combine_fields([field(10, 10)], BULL, **SETTINGS, method=method).to_dict()
    assert type(BULL).model_validate(result["species"]) == BULL
    assert result["chamber"] == {"name": "plain-20", "depth_um": 20, "correction_factor": 1}
    assert result["model"] == {"name": "net", "variant": "fp32", "sha256": "abc"}
    names = "schema_version", "dilution", "backend", "tracker", "fps", "um_per_px"
    assert [result[name] for name in names] == [1, "1+0", "onnxruntime", "casa", 60, 0.5]


def test_mixed_frame_rates_are_not_recorded_as_one():
    result = combine_fields([field(50, 50), field(50, 50, fps=100)], BULL)
    assert result.fps is None
    assert [part.fps for part in result.fields] == [60, 100]
    assert "fields_disagree" in codes(result)


def test_what_else_was_seen_goes_with_the_count():
    clean = field(72, 72, census=Census(0, 0, 18))
    dirty = replace(
        field(9, 9, census=Census(5, 5, 0)), notices=(Notice(Code.DIRTY, "", (CELLS,)),)
    )
    alone, both = (combine_fields(fields, BULL) for fields in ([dirty], [clean, dirty]))
    assert alone.agglutination_pct is alone.debris_per_frame is alone.pinheads_per_frame is None
    assert (both.agglutination_pct, both.debris_per_frame) == (approx(100 / 9, abs=0.01), 0)
