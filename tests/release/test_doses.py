from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.release.records import blank, protocol, record, result
from vetcasa.core.errors import InputError
from vetcasa.profiles import DoseRule
from vetcasa.release.doses import make_doses
from vetcasa.release.pools import pool_ejaculates
from vetcasa.release.record import Record


def doses(volume, concentration, motile, millions, dose_ml):
    numbers = {"volume_ml": volume, "concentration_m_per_ml": concentration}
    rule = DoseRule(cells_millions=millions, volume_ml=dose_ml, counts="motile")
    return make_doses(rule, {"Cells": numbers | {"total_motility_pct": motile}})


def test_the_worked_example():
    made = record().doses
    assert (made.count, made.extender_ml, made.problem) == (24, 1670, None)
    assert made.steps == (
        "Usable cells: 250 mL × 300 million/mL × 80% motile = 60,000 million",
        "Doses: 60,000 million ÷ 2,500 million a dose = 24",
        "Extender: 24 × 80 mL − 250 mL of semen = 1,670 mL",
    )


def test_floats_lose_no_dose():
    assert 5.2 * 1000 * 0.7 / 20 < 182
    made = doses(5.2, 1000, 70, 20, 0.25)
    assert (made.count, made.extender_ml) == (182, 40.3)


def test_nearly_a_dose_is_not_shown_as_one():
    assert "= 23.99, rounded down to 23" in doses(249.99, 300, 80, 2500, 80).steps[1]


def test_a_whole_quotient_is_not_said_to_be_rounded():
    assert doses(6, 1263.9, 72, 20, 0.25).steps[1].endswith("a dose = 273")


def test_no_volume_is_so_small_that_the_sums_overflow():
    with pytest.raises(ValueError, match="volume_ml"):
        blank(details={"volume_ml": 1e-30, "extender_added_ml": 1, "drawn_from": "extended"})


def tenths(low, high):
    return st.integers(10 * low, 10 * high).map(lambda count: Decimal(count) / 10)


@given(tenths(1, 500), tenths(10, 3000), tenths(1, 100), tenths(10, 3000), tenths(1, 100))
def test_each_dose_holds_its_cells_and_no_further_one_would(volume, count, motile, target, dose_ml):
    made = doses(*map(float, (volume, count, motile, target, dose_ml)))
    most = volume * count * motile / 100 // target
    if most * dose_ml < volume:
        assert (made.count, made.extender_ml) == (None, None)
        assert made.problem.startswith("Too dilute" if most else "Too few cells")
    else:
        assert made.count == most
        assert volume + Decimal(str(made.extender_ml)) == most * dose_ml


def test_too_dilute_says_so_and_does_not_pass():
    made = record(result=result(concentration=30), details={"dilution_confirmed": True})
    assert made.doses.problem.startswith("Too dilute")
    assert (made.doses.count, made.verdict.outcome) == (None, "hold")
    assert [notice.code.value for notice in made.warnings] == ["too_dilute"]


@pytest.mark.parametrize(("drawn_from", "counted"), [("raw", 300), ("extended", 150)])
def test_extender_already_added_gives_the_same_doses_wherever_it_was_drawn(drawn_from, counted):
    details = {"extender_added_ml": 250, "drawn_from": drawn_from}
    made = record(result=result(concentration=counted), details=details)
    assert (made.doses.count, made.doses.extender_ml) == (24, 1420)
    assert made.values["concentration_m_per_ml"].value == 300
    assert made.values["total_cells_millions"].value == 75_000


def test_extended_semen_of_unknown_volume_has_no_concentration_of_its_own():
    made = record(details={"extender_added_ml": 250, "drawn_from": "extended", "volume_ml": None})
    assert made.values["concentration_m_per_ml"].value is None
    assert made.values["extended_concentration_m_per_ml"].value == 300
    assert [notice.code.value for notice in made.warnings] == ["no_volume"]


@pytest.mark.parametrize(
    ("rule", "count"),
    [
        ({"counts": "all"}, 75),
        ({"counts": "progressive"}, 45),
        ({"counts": "progressive", "normal_only": True}, 36),
        ({"counts": "motile", "freeze_survival_pct": 50}, 30),
    ],
)
def test_the_protocol_says_which_fractions_count(rule, count):
    chosen = protocol(dose={"cells_millions": 1000, "volume_ml": 80} | rule)
    entries = {"tally": {"normal": 80, "bent_tail": 20}}
    assert record(protocol=chosen, entries=entries).doses.count == count


def pool_of(*parts, **details):
    return pool_ejaculates(parts, blank(9, details={"animal": "Pool", "volume_ml": None} | details))


def test_a_pool_weighs_by_cells_and_names_its_parts():
    thin = record(2, 3, result=result(motile=90, concentration=100), details={"volume_ml": 100})
    made = pool_of(record(1), thin, extender_added_ml=50, drawn_from="raw")
    assert [(part.sample, part.revision) for part in made.pooled_from] == [(1, 1), (2, 3)]
    values = {name: value.value for name, value in made.values.items()}
    assert (values["volume_ml"], values["total_cells_millions"]) == (350, 85_000)
    assert (values["concentration_m_per_ml"], values["total_motility_pct"]) == (242.9, 81.2)
    assert (made.doses.count, made.doses.extender_ml) == (27, 27 * 80 - 350 - 50)
    assert made.verdict.outcome == "pass"


def test_a_pool_may_be_larger_than_any_ejaculate():
    limited = protocol(limits={"volume_ml": {"maximum": 500}})
    made = pool_of(*(record(n, protocol=limited, details={"volume_ml": 400}) for n in range(1, 7)))
    assert (made.verdict.outcome, made.values["volume_ml"].value) == ("pass", 2400)
    assert Record.model_validate_json(made.model_dump_json()) == made


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"result": result(motile=65)}, r"not passed \(hold"),
        ({"result": result(fields=1)}, r"not passed \(incomplete"),
        ({"protocol": protocol("generic")}, "no limits"),
        ({"sample": 1}, "twice"),
        ({"details": {"retest_of": 1}}, "retest"),
        ({"details": {"state": "thawed"}}, "differs"),
        ({"protocol": protocol("bull")}, "differs"),
        ({"protocol": protocol("boar-stored")}, "cannot be weighed"),
    ],
)
def test_a_pool_refuses(second, cause):
    with pytest.raises(InputError, match=cause):
        pool_of(record(1, details={"ejaculate": "E"}), record(**{"sample": 2} | second))
