from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tests.release.records import record, result, swimming
from vetcasa.core.errors import InputError
from vetcasa.core.notices import BEAT_VALUES, Code, Notice
from vetcasa.profiles import load_chamber
from vetcasa.results.fields.histograms import BIN_UM_S, speed_histograms
from vetcasa.station.setup.chamber_fit import fit_chamber

PLAIN = load_chamber("plain-20")


def pairs(*references):
    return [(record(number), reference) for number, reference in enumerate(references, 1)]


def test_the_factor_is_the_geometric_mean_of_the_ratios():
    fit = fit_chamber(PLAIN, pairs(360 / 1.1, 360, 360 * 1.1))
    assert fit.chamber == PLAIN.model_copy(update={"correction_factor": 1.2})
    assert fit.interval_95 == approx((1.2 / 1.267, 1.2 * 1.267), rel=0.001)
    assert "1, 2, 3" in fit.basis


def test_the_settings_that_a_sample_was_counted_with_are_taken_out():
    chamber = {"name": "plain-20", "depth_um": 24, "correction_factor": 1.5}
    counted = replace(result(concentration=300 * 1.5 * 20 / 24), chamber=chamber)
    entries = {"concentration_m_per_ml": 360}
    samples = [(record(n, result=counted, entries=entries), None) for n in (1, 2, 3)]
    assert fit_chamber(PLAIN, samples).chamber.correction_factor == 1.2


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (pairs(300, 300), "too few"),
        (pairs(300) * 3, "too few"),
        (pairs(300, 310, 3000, 290), "sample 3 most"),
        (pairs(3000, 3000, 3000), "more than a chamber"),
        (pairs(300, 300, None), "no reference"),
        (pairs(300, 300, float("nan")), "no reference"),
        ([(record(result=result(fields=1)), 300)], "too few cells"),
        ([(record(result=None), 300)], "no measured"),
    ],
)
def test_a_fit_is_refused(samples, cause):
    with pytest.raises(InputError, match=cause):
        fit_chamber(PLAIN, samples)


def test_counts_from_another_chamber_are_refused():
    with pytest.raises(InputError, match="counted in plain-20"):
        fit_chamber(load_chamber("leja-20"), pairs(300, 300, 300))


def test_histograms_weigh_cells_not_tracks_and_leave_out_the_still():
    fields = [swimming(60, 40, speed=(45, 55)), swimming(20, 40, speed=(205, 215))]
    shares = np.array(speed_histograms(fields)["vsl_um_s"])
    assert shares[[50 // BIN_UM_S, 210 // BIN_UM_S]] == approx([75, 25], abs=2)
    assert shares.sum() == approx(100, abs=0.2)


def test_a_withheld_or_absent_speed_has_no_histogram():
    slow = replace(swimming(50, 0), notices=(Notice(Code.LOW_FRAME_RATE, "", BEAT_VALUES),))
    assert list(speed_histograms([slow])) == ["vap_um_s", "vsl_um_s"]
    assert speed_histograms([swimming(0, 50)]) == {}
