"""Other analyzers' definitions, named gates, and the spread of the kinematics."""

import numpy as np
import pytest
from pytest import approx

from tests.motility.scenes import circle, dead, line, noise, observe, sine, times
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import Species, load_species
from vetcasa.results import combine_fields

HYPERACTIVATED = {
    "vcl_um_s": {"minimum": 150},
    "lin_pct": {"maximum": 50},
    "alh_um": {"minimum": 7},
}


def bull(**changes):
    return Species.model_validate(load_species("bull").model_dump() | changes)


def result(paths, fps, species, **options):
    return combine_fields([measure_field(observe(paths, fps, **options), species)], species)


@pytest.mark.parametrize("points", [3, 4, 5, 11])
def test_vap_is_the_speed_along_a_running_mean_of_that_many_points(points):
    path = sine(times(1, 60), 80, 4, 7)
    mean = np.convolve(path, np.ones(points) / points, "valid")
    found = result(path, 60, bull(running_mean={"points": points})).kinematics
    assert found["vap_um_s"] == approx(60 * np.abs(np.diff(mean)).mean(), rel=1e-4)
    assert found["str_pct"] == approx(100 * found["vsl_um_s"] / found["vap_um_s"], abs=0.01)


@pytest.mark.parametrize(("points", "beat_hz"), [(15, 8), (25, 8), (21, 5)])
def test_alh_is_twice_what_the_running_mean_leaves_of_a_sine(points, beat_hz):
    angle = np.pi * beat_hz / 200
    kept = np.sin(points * angle) / (points * np.sin(angle))
    path = sine(times(1, 200), 150, 1, beat_hz)
    found = result(path, 200, bull(running_mean={"points": points})).kinematics
    assert found["alh_um"] == approx(2 * (1 - kept), rel=0.03)


def test_the_greatest_alh_is_the_widest_beat():
    t = times(1, 200)
    path = sine(t, 150, np.where((t > 0.4) & (t < 0.7), 4, 2), 10, phase=0)
    mean, greatest = (
        result(path, 200, bull(running_mean={"points": 20, "alh": kind})).kinematics["alh_um"]
        for kind in ("mean", "max")
    )
    assert 4.8 < mean < 6 and greatest == approx(8, rel=0.05)


def test_an_alh_that_noise_hides_is_unknown_and_not_zero():
    rng, t = np.random.default_rng(0), times(1, 60)
    paths = line(t) + 30j * np.arange(40)[:, None]
    paths = np.vstack([paths, dead(rng, t, 40)]) + noise(rng, (80, len(t)), 0.5)
    alh = measure_field(observe(paths, 60), bull()).motility.windows["alh_um"][:40]
    assert np.isnan(alh).sum() > 10 and not (alh == 0).any()


def test_a_gate_is_a_share_of_all_cells_and_brief_tracks_do_not_lower_it():
    t = times(1, 60)
    kinds = [sine(t, 40, 6, 9)] * 2 + [sine(t, 110, 2, 12)] * 4 + [0 * t] * 4
    paths = np.array([path * np.exp(2j * n) + 40 * n + 200j for n, path in enumerate(kinds)])
    species = bull(gates={"hyperactivated": HYPERACTIVATED})
    assert result(paths, 60, species).gates_pct == {"hyperactivated": 20}
    ids = np.arange(1, 11)[:, None] + 10 * (t > 0.8)
    assert result(paths, 60, species, ids=ids).gates_pct["hyperactivated"] == approx(20, abs=0.5)
    assert result(paths[6:], 60, species).gates_pct == {"hyperactivated": 0}
    assert result(paths[:, ::4], 15, species).gates_pct == {"hyperactivated": None}


@pytest.mark.parametrize(
    ("gates", "said"),
    [
        ({"Two Words": HYPERACTIVATED}, "a to z"),
        ({"a": {}}, "needs bounds"),
        ({"a": {"lin_pct": {"maximum": 0.5}}}, "percent"),
        ({"a": {"alh_um": {"minimum": 7, "maximum": 3}}}, "below maximum"),
    ],
)
def test_a_gate_that_cannot_be_meant_is_refused(gates, said):
    with pytest.raises(ValueError, match=said):
        bull(gates=gates)


def test_the_spread_and_the_progressive_cells_means():
    t = times(1, 60)
    found = result(
        np.array([sine(t, 60), 50j + sine(t, 120, heading=2), circle(t, 90, 15)]), 60, bull()
    )
    assert found.kinematics["vap_um_s"] == approx(90, rel=0.01)
    assert found.kinematics_sd["vap_um_s"] == approx(np.std([60, 120, 90]), rel=0.02)
    assert found.progressive_kinematics["vsl_um_s"] == approx(90, rel=0.01)
    assert found.kinematics["vsl_um_s"] < 65
