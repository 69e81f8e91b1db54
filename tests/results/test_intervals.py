import numpy as np
import pytest
from pytest import approx
from scipy import stats

from tests.motility.scenes import dead, field_of, swimmers, times, wrapped
from vetcasa.profiles import load_chamber, load_species, parse_dilution
from vetcasa.results import combine_fields
from vetcasa.results.intervals import density_interval, share_interval, student_t


@pytest.mark.parametrize("freedom", [1, 2, 3, 5, 8, 15, 60, 1000])
def test_students_t(freedom):
    assert student_t(freedom) == approx(stats.t.ppf(0.975, freedom), rel=1e-8)


@pytest.mark.parametrize(("count", "total"), [(0, 20), (7, 30), (100, 200), (50, 50)])
def test_one_field_gives_wilsons_interval(count, total):
    expected = stats.binomtest(count, total).proportion_ci(method="wilson")
    assert share_interval([count], [total]) == approx(tuple(expected), abs=1e-4)


def coverage_pct(intervals, truth):
    return 100 * np.mean([low <= truth <= high for low, high in intervals])


# The spread between fields cannot be seen in one field, and two show only a moderate one.
SPREADS = [(1, 0), (2, 0), (2, 0.03)] + [(k, sd) for k in (3, 5, 8) for sd in (0, 0.04, 0.1)]


@pytest.mark.parametrize(("fields", "spread"), SPREADS)
@pytest.mark.parametrize(("truth", "cells"), [(0.5, 150), (0.8, 60)])
def test_motility_is_covered(fields, spread, truth, cells):
    rng = np.random.default_rng(0)
    totals = rng.poisson(cells, (2000, fields))
    weight = truth * (1 - truth) / max(spread, 1e-4) ** 2
    counts = rng.binomial(totals, rng.beta(truth * weight, (1 - truth) * weight, totals.shape))
    assert 92 <= coverage_pct(map(share_interval, counts.tolist(), totals.tolist()), truth) <= 98


@pytest.mark.parametrize(("fields", "spread"), SPREADS)
@pytest.mark.parametrize("cells", [30, 300])
def test_density_is_covered(fields, spread, cells):
    rng = np.random.default_rng(0)
    counts = rng.poisson(cells * rng.normal(1, 1.5 * spread, (2000, fields))).tolist()
    assert 92 <= coverage_pct((density_interval(row, [1] * fields) for row in counts), cells) <= 98


def simulated_coverage_pct(samples, fields, duration_s, spread):
    """From tracks to result: 60% motile, and 60 cells a field, which is 11.1 million per mL."""
    rng, t = np.random.default_rng(0), times(duration_s, 25)

    def field():
        cells = rng.poisson(60 * rng.normal(1, spread))
        alive = rng.binomial(cells, rng.normal(0.6, spread / 2))
        paths, ids = wrapped(np.r_[swimmers(rng, t, alive), dead(rng, t, cells - alive)])
        return field_of(paths, 25, ids=ids, size_px=(1200, 900))

    bull, settings = load_species("bull"), (load_chamber("plain-20"), parse_dilution("1+0"))
    intervals = [
        combine_fields(
            [field() for _ in range(fields)], bull, chamber=settings[0], dilution=settings[1]
        ).intervals_95
        for _ in range(samples)
    ]
    truths = {"total_motility_pct": 60, "concentration_m_per_ml": 60 / 5.4}
    return [coverage_pct((row[name] for row in intervals), truths[name]) for name in truths]


def test_simulated_samples_are_covered():
    assert simulated_coverage_pct(500, 3, 1, 0.1) == approx([95, 95], abs=3)


@pytest.mark.slow
@pytest.mark.parametrize(("fields", "duration_s", "spread"), [(1, 1, 0), (1, 10, 0), (5, 1, 0.15)])
def test_other_simulated_samples_are_covered(fields, duration_s, spread):
    assert simulated_coverage_pct(1000, fields, duration_s, spread) == approx([95, 95], abs=3)
