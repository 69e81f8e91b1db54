from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tracking.scenes import feed, lattice
from vetcasa.core.errors import InputError
from vetcasa.tracking import CasaParameters, create_tracker

DEFAULTS = vars(CasaParameters())


def casa(**changes):
    return create_tracker(fps=50, um_per_px=1, parameters=CasaParameters(**changes))


def test_trackers_that_run_side_by_side_each_keep_their_own_parameters():
    trackers = casa(), casa(max_gap_s=0.1), casa(min_mean_score=0.95)
    for frame in range(80):
        for tracker in trackers:
            feed(tracker, [] if 30 <= frame < 45 else [[100, 100]])
    assert [len([*tracker.finish()]) for tracker in trackers] == [1, 2, 0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_gap_s", -1),
        ("max_gap_s", np.nan),
        ("max_search_radius_um", np.inf),
        ("miss_chance", 1),
        ("frames_to_end_chain", 0.5),
        ("turn_noise", (1, 2, 3)),
        ("turn_noise", 1),
        ("gait_shares", (0.5, 0.5, 0.5, 0.5)),
        ("gait_shares", (0.5, 0.5, 0, 0)),
    ],
)
def test_a_value_out_of_range_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        CasaParameters(**{name: value})


def test_the_published_trackers_refuse_parameters():
    with pytest.raises(InputError, match="takes no parameters"):
        create_tracker("sort", fps=50, um_per_px=1, parameters=CasaParameters())


@given(st.dictionaries(st.sampled_from([*DEFAULTS]), st.integers(-40, 20), min_size=1, max_size=8))
def test_any_accepted_parameters_give_well_formed_tracks(powers):
    changes = {}
    for name, power in powers.items():
        scaled = np.multiply(DEFAULTS[name], 2.0**power).tolist()
        value = tuple(scaled) if isinstance(scaled, list) else scaled
        with suppress(InputError):
            CasaParameters(**{name: value})
            changes[name] = value
    tracker, rng, places = casa(**changes), np.random.default_rng(0), lattice(16, pitch=15)
    for _ in range(40):
        places = places + rng.normal(0, 2, places.shape)
        feed(tracker, places[rng.random(16) > 0.1])
    for track in tracker.finish():
        assert (np.diff(track["frame"]) == 1).all()
        assert np.isfinite(track["x"]).all()
