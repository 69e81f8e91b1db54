"""Against published worked examples, and the answers of other programs to them."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from vetcasa.studies.comparison import statistics

# Bland and Altman, Lancet 1986, table 1: peak flow by two meters, twice each.
PEAK_FLOW = """
494 395 516 434 476 557 413 442 650 433 417 656 267 478 178 423 427
490 397 512 401 470 611 415 431 638 429 420 633 275 492 165 372 421
512 430 520 428 500 600 364 380 658 445 432 626 260 477 259 350 451
525 415 508 444 500 625 460 390 642 432 420 605 227 467 268 370 443
"""
WRIGHT, WRIGHT_AGAIN, MINI, MINI_AGAIN = np.array(PEAK_FLOW.split(), float).reshape(4, -1)
# The example of R's mcr package: pairs of serum and plasma creatinine, in hundredths of a mg/dL.
CREATININE = """
82 79 183 162 139 136 81 130 172 188 323 335 123 106 137 134 172 156 96 94 76 69 115 116 95 71 100
83 152 144 156 126 245 236 185 190 89 95 82 77 101 82 96 88 338 342 131 115 110 96 126 112 115 102
120 129 101 87 133 113 87 82 166 133 141 114 108 93 117 109 177 189 133 157 123 129 121 113 120
111 149 161 89 79 109 119 103 96 107 125 89 87 139 136 96 86 106 103 117 86 90 80 139 122 91 86
228 225 90 87 134 130 132 104 102 92 104 101 127 121 108 111 110 121 139 154 107 99 79 79 102 106
94 102 199 215 70 56 84 101 66 59 110 117 90 82 206 209 131 144 103 122 161 177 152 160 111 113 85
106 120 138 109 124 127 129 206 208 121 131 77 82 106 128 102 115 100 104 147 151 97 113 170 184
178 194 93 132 92 136 159 188 68 73 70 78 108 101 83 90 117 130 98 96 77 61 91 127 110 105 80 112
85 72 82 87
"""


def test_bland_and_altmans_own_example():
    found = statistics.bland_altman(WRIGHT - MINI)
    assert (found.bias, found.sd) == approx((-2.1, 38.8), abs=0.05)
    assert found.limits_of_agreement == approx((-78.1, 73.9), abs=0.05)
    assert found.bias_interval_95 == approx(stats.ttest_rel(WRIGHT, MINI).confidence_interval())


def test_the_limits_intervals_cover_the_true_limits():
    samples = np.random.default_rng(0).normal(size=(2000, 30))
    low, high = np.transpose([statistics.bland_altman(d).limits_intervals_95[1] for d in samples])
    assert ((low < 1.96) & (high > 1.96)).mean() == approx(0.95, abs=0.015)


def test_replicates_follow_an_analysis_of_variance():
    wright, mini = np.c_[WRIGHT, WRIGHT_AGAIN], np.c_[MINI, MINI_AGAIN]
    between = 2 * mini.mean(axis=1).var(ddof=1)
    within = between / stats.f_oneway(*mini).statistic
    found = statistics.repeatability([*mini, [300]])
    assert (found.samples, found.sd, found.coefficient) == approx(
        (17, within**0.5, 1.96 * (2 * within) ** 0.5)
    )
    assert statistics.repeatability([[1], [2]]) is None
    means = statistics.bland_altman(wright.mean(axis=1) - mini.mean(axis=1))
    low, high = statistics.single_reading_limits(means, wright, mini)
    assert (means.sd, (high - low) / 3.92) == approx((33.2, 37.7), abs=0.05)


def test_concordance_is_that_of_desctools_and_epir():
    found = statistics.concordance(WRIGHT, MINI)
    assert (found.coefficient, *found.interval_95) == approx((0.942742, 0.850492, 0.978726), 1e-4)


def test_passing_bablok_is_that_of_mcr():
    line = statistics.passing_bablok(*np.array(CREATININE.split(), float).reshape(-1, 2).T / 100)
    assert (line.slope, *line.slope_interval_95) == approx((1.08801, 1, 1.17301), abs=2e-4)
    intercepts = line.intercept, *line.intercept_interval_95
    assert intercepts == approx((-0.11717, -0.20011, -0.02), abs=2e-4)


@pytest.mark.parametrize("n", [12, 31, 102])
def test_passing_bablok_is_sens_interval_where_no_slope_is_under_minus_one(n):
    x = np.arange(n) + np.random.default_rng(n).uniform(0, 0.1, n)
    y = 0.9 * x + np.random.default_rng(n + 1).uniform(0, 1, n)
    line, sen = statistics.passing_bablok(x, y), stats.theilslopes(y, x)
    assert (line.slope, *line.slope_interval_95) == approx((sen[0], sen[2], sen[3]), abs=1e-8)


def test_passing_babloks_interval_covers_the_true_slope():
    rng = np.random.default_rng(0)
    readings = rng.uniform(20, 90, (1000, 1, 40)) + rng.normal(0, 3, (1000, 2, 40))
    lines = [statistics.passing_bablok(x, 0.9 * y) for x, y in readings]
    low, high = np.transpose([line.slope_interval_95 for line in lines])
    assert ((low < 0.9) & (high > 0.9)).mean() == approx(0.95, abs=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_passing_bablok_treats_the_methods_alike_and_ignores_the_order(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(20, 90, 31).astype(float)
    y = (1.2 * x + rng.normal(0, 4, 31)).round()
    line, order = statistics.passing_bablok(x, y), rng.permutation(31)
    assert statistics.passing_bablok(x[order], y[order]) == line
    assert statistics.passing_bablok(y, x).slope == approx(1 / line.slope, rel=1e-3)


def test_what_cannot_be_known_is_none():
    flat, rising = np.full(5, 3.0), np.arange(5.0)
    assert statistics.passing_bablok(flat, rising) is None
    assert statistics.passing_bablok(rising, -2 * rising) is None
    assert statistics.concordance(flat, rising) is None
    assert statistics.passing_bablok(rising[:3], rising[:3]).slope_interval_95 is None
    assert statistics.concordance(rising, rising) == statistics.Concordance(approx(1), None)
