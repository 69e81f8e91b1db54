import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.motility.scenes import dead, noise, observe, split, swimmers, times
from vetcasa.core import tracks
from vetcasa.core.measures import KINEMATICS
from vetcasa.motility import measure_motility
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import load_species
from vetcasa.results import combine_fields

BULL = load_species("bull")


@pytest.mark.parametrize("seed", range(8))
def test_windows_do_not_depend_on_how_the_tracks_are_chunked(monkeypatch, seed):
    rng, t = np.random.default_rng(seed), times(9, 30)
    paths = np.r_[swimmers(rng, t, 8), dead(rng, t, 8)] + 15 * t + noise(rng, (16, len(t)), 0.2)
    away = (t + rng.uniform(0, 4, (16, 1))) % 4 < rng.uniform(0, 1, (16, 1))
    filled = (t + rng.uniform(0, 3, (16, 1))) % 3 < rng.uniform(0, 1, (16, 1))
    options = {
        "ids": split(rng.random(paths.shape) < 0.005),
        "keep": ~away & (rng.random(paths.shape) > 0.05),
        "measured": ~filled,
    }
    whole = measure_motility(observe(paths, 30, **options), BULL).windows
    monkeypatch.setattr(tracks, "CHUNK_POINTS", int(rng.integers(1, 400)))
    chunked = measure_motility(observe(paths, 30, **options), BULL).windows
    for name in whole.dtype.names:
        np.testing.assert_array_equal(chunked[name], whole[name], err_msg=name)


def test_every_window_of_a_long_track_lasts_one_second():
    windows = measure_motility(observe(100 * times(3.3, 50) + 0j, 50), BULL).windows
    assert windows["duration_s"].tolist() == [1, 1, 1, 1]
    assert windows["frames"].tolist() == [50, 50, 50, 16]


def test_memory_hardly_grows_with_the_clip():
    def peak_bytes(duration_s):
        seen = observe(swimmers(np.random.default_rng(0), times(duration_s, 50), 40), 50)
        tracemalloc.start()
        measure_motility(seen, BULL)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(300) < 1.5 * peak_bytes(30)


@given(
    arrays(np.int8, (5, 40), elements=st.integers(-3, 3)),
    arrays(np.bool_, (2, 5, 40)),
    st.sampled_from([0.01, 1, 1e4]),
    st.sampled_from([1, 10, 25, 120, 2000]),
    st.booleans(),
)
def test_any_tracks_give_a_sound_result(steps, flags, step_um, fps, clock_stalls):
    paths = step_um * (steps + 1j * steps[::-1, ::-1]).cumsum(axis=1)
    seen = observe(paths, fps, keep=~flags[0], measured=~flags[1])
    if clock_stalls:
        seen = replace(seen, times_s=np.arange(40) // 3 * 3 / fps)
    field = measure_field(seen, BULL)
    windows = field.motility.windows
    assert (~flags[0]).sum() <= windows["frames"].sum() <= flags[0].size
    assert not any(np.isinf(windows[name]).any() for name in KINEMATICS)
    timed = windows[windows["duration_s"] > 0]
    assert (timed["vsl_um_s"] <= timed["vap_um_s"]).all()
    assert (timed["vap_um_s"] <= timed["vcl_um_s"]).all()

    result = combine_fields([field], BULL).to_dict()
    explained = {name for warning in result["warnings"] for name in warning["withheld"]}
    values = {name: result[name] for name in result["intervals_95"]} | result["kinematics"]
    assert {name for name, value in values.items() if value is None} == explained
