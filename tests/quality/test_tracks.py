"""Faults that show in the tracks and the census."""

import numpy as np
import pytest

from tests.motility.scenes import dead, field_of, noise, sine, swimmers, times
from vetcasa.core.notices import (
    BEAT_VALUES,
    CELLS,
    CONCENTRATION,
    EVERYTHING,
    MOTION,
    PATH_VALUES,
    PROGRESSIVE_MOTILITY,
    TOTAL_MOTILITY,
    withheld_by,
)
from vetcasa.core.records import Census


def notices_of(cells=100, duration_s=1, fps=60, drift_um_s=0, **options):
    rng, t = np.random.default_rng(0), times(duration_s, fps)[:-1]
    t = t if len(t) > 1 else times(1 / fps, fps)
    paths = np.r_[swimmers(rng, t, cells - cells // 2), dead(rng, t, cells // 2)] + drift_um_s * t
    options = {"size_px": (640, 480), "um_per_px": 1} | options
    return field_of(paths + noise(rng, paths.shape, 0.1), fps, **options).notices


@pytest.mark.parametrize(
    ("options", "code", "withheld"),
    [
        ({"cells": 0}, "no_cells", MOTION),
        ({"cells": 4}, "too_sparse", ()),
        ({"cells": 600}, "too_dense", ()),
        ({"cells": 1200}, "too_dense", EVERYTHING),
        ({"duration_s": 0.2}, "too_short", MOTION),
        ({"duration_s": 0.4}, "too_short", ()),
        ({"fps": 30}, "low_frame_rate", ()),
        ({"fps": 15}, "low_frame_rate", BEAT_VALUES),
        ({"fps": 5, "duration_s": 3}, "low_frame_rate", MOTION),
        ({"deinterlaced": True}, "interlaced", ()),
        ({"drift_um_s": 10}, "drifting", ()),
        ({"census": Census(12, 0, 0)}, "pinheads", ()),
        ({"census": Census(0, 80, 0)}, "dirty", ()),
        ({"census": Census(0, 20, 0, expected_errors=40, clutter=10)}, "dirty", EVERYTHING),
        (
            {"cells": 4, "census": Census(0, 0, 0, expected_errors=40, clutter=10)},
            "dirty",
            EVERYTHING,
        ),
        ({"census": Census(0, 0, 0, 0, 0, 20, 20)}, "missed_cells", EVERYTHING),
        ({"cells": 0, "census": Census(0, 0, 0, 0, 0, 0, 20)}, "missed_cells", EVERYTHING),
        ({"census": Census(0, 0, 0, covered_share=0.1)}, "covered", ()),
        ({"census": Census(0, 0, 0, covered_share=0.7)}, "covered", EVERYTHING),
        ({"census": Census(0, 0, 12)}, "agglutination", ()),
        ({"census": Census(0, 0, 40)}, "agglutination", (CONCENTRATION,)),
    ],
)
def test_a_fault_withholds_just_what_it_spoils(options, code, withheld):
    assert [(notice.code, notice.withheld) for notice in notices_of(**options)] == [
        (code, withheld)
    ]


def test_a_good_field_has_no_warning():
    assert notices_of(census=Census(2, 20, 3, 0.02, 10, 30, 3)) == ()


def test_a_few_doubtful_specks_far_apart_are_no_clutter():
    assert notices_of(cells=16, census=Census(0, 5, 0, expected_errors=6, clutter=1.5)) == ()


def test_a_large_picture_may_hold_many_cells():
    assert notices_of(cells=1500, size_px=(1920, 1080)) == ()


def test_the_advice_brings_a_dense_field_to_a_good_load():
    (notice,) = notices_of(cells=700)
    assert "1+3" in notice.message
    assert notices_of(cells=700 // 4) == ()


def test_a_beat_at_the_cameras_limit_is_withheld():
    (notice,) = field_of(sine(times(1, 50), beat_hz=23) + 20j * np.c_[:20], 50).notices
    assert (notice.code, notice.withheld) == ("low_frame_rate", ("alh_um", "bcf_hz"))
    assert "100 fps" in notice.message


@pytest.mark.parametrize("cells", [1, 30, 600])
@pytest.mark.parametrize("um_per_px", [0.3, 0.7, 1.3])
@pytest.mark.parametrize(("duration_s", "fps"), [(0.5, 25), (0.5, 200), (2, 25)])
def test_ordinary_fields_are_not_refused(cells, um_per_px, duration_s, fps):
    withheld = withheld_by(notices_of(cells, duration_s, fps, um_per_px=um_per_px))
    assert not withheld & {CELLS, CONCENTRATION, TOTAL_MOTILITY, PROGRESSIVE_MOTILITY, *PATH_VALUES}
