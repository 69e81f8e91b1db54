"""Sperm for each straw or dose, the least extender, and what the laboratory states."""

from datetime import date, datetime, time, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.cli.running import run
from tests.release.records import blank, protocol, record, result
from vetcasa.core.quantities import PER_DOSE
from vetcasa.release.pools import pool_ejaculates
from vetcasa.results.entered import Details, Entries

MOTILE, PROGRESSIVE = PER_DOSE


def per_dose(made):
    return tuple(made.values[name].value for name in PER_DOSE if name in made.values)


def shipped(progressive=45, concentration=40, **details):
    return record(
        protocol=protocol("stallion-cooled"),
        result=result(60, progressive, concentration, species="stallion"),
        details={"state": "cooled", "volume_ml": None} | details,
    )


def test_doses_that_are_made_share_the_cells():
    """250 mL at 300 million/mL make 24 doses."""
    assert per_dose(record()) == (2500, 1875)
    rule = protocol().dose.model_dump() | {"freeze_survival_pct": 50}
    assert per_dose(record(protocol=protocol(dose=rule))) == (2500, 1875)
    limits = {PROGRESSIVE: {"minimum": 1900}}
    assert record(protocol=protocol(limits=limits)).verdict.outcome == "fail"


@given(st.integers(100, 400), st.integers(150, 600), st.integers(70, 100))
def test_a_dose_never_holds_less_than_its_rule_asks_in_a_pool_either(volume, count, motile):
    part = record(details={"volume_ml": volume}, result=result(motile, 60, count))
    for made in (part, pool_ejaculates([part, record(2)], blank(3))):
        assert 2500 <= made.values[MOTILE].value <= 2500 * (1 + 1 / made.doses.count)


@pytest.mark.parametrize(
    ("dose_ml", "values", "outcome"),
    [(40, (960, 720), "pass"), (25, (600, 450), "hold"), (10, (240, 180), "fail")],
)
def test_a_cooled_dose_is_judged_by_what_it_holds(dose_ml, values, outcome):
    made = shipped(dose_ml=dose_ml)
    assert (per_dose(made), made.verdict.outcome) == (values, outcome)


def test_extender_that_was_added_is_part_of_the_dose():
    mixed = {"dose_ml": 40, "volume_ml": 10, "extender_added_ml": 30}
    assert per_dose(shipped(drawn_from="extended", **mixed)) == (960, 720)
    assert per_dose(shipped(concentration=160, drawn_from="raw", **mixed)) == (960, 720)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({}, "needs the volume of the straw or dose"),
        ({"dose_ml": 40, "concentration": 900}, "Concentration is implausible"),
        ({"dose_ml": 40, "extender_added_ml": 30, "drawn_from": "raw"}, "Volume is missing"),
    ],
)
def test_a_dose_whose_content_is_not_known_does_not_pass(changes, reason):
    made = shipped(**changes)
    assert not any(per_dose(made)) and made.verdict.outcome == "incomplete"
    assert any(reason in check.reason for check in made.verdict.checks)


@pytest.mark.parametrize(
    ("volume_ml", "concentration", "code", "words"),
    [
        (40, 50, 1, "room for 0 mL of extender, and 40 mL of semen needs 40 mL (1+1)"),
        (21, 100, 1, "Too dilute"),
        (20, 100, 0, "Add 20 mL"),
    ],
)
def test_a_dose_needs_its_share_of_extender(capfd, volume_ml, concentration, code, words):
    numbers = ["--volume-ml", volume_ml, "--concentration", concentration, "--progressive", 50]
    assert run("doses", "--protocol", "stallion", *numbers) == code
    assert words in capfd.readouterr().out
    assert run("doses", "--protocol", "stallion", *numbers, "--min-extender-ratio", 0) == 0


def test_an_entered_viability_meets_a_limit():
    limited = protocol(limits={"viable_pct": {"minimum": 50}})
    made = record(protocol=limited, entries={"viable_pct": 49})
    assert (made.values["viable_pct"].origin, made.verdict.outcome) == ("entered", "fail")
    assert record(protocol=limited).verdict.outcome == "incomplete"
    with pytest.raises(ValidationError, match="in percent"):
        Entries(viable_pct=0.8)


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        *((" 8:30 ", "08:30"), ("2:05 pm", "14:05"), (time(8, 30), "08:30"), ("", "")),
        *(("4.3.2026 8:30", "2026-03-04 08:30"), (date(2026, 3, 4), "2026-03-04")),
        ("2026-03-04T08:30:12.250", "2026-03-04 08:30"),
        (
            "2026-03-04T08:30:00Z",
            f"{datetime(2026, 3, 4, 8, 30, tzinfo=timezone.utc).astimezone():%Y-%m-%d %H:%M}",
        ),
    ],
)
def test_a_collection_time_as_it_is_written(typed, kept):
    for given_as in (typed, kept):
        assert Details(animal="B", collection_time=given_as).collection_time == kept


@pytest.mark.parametrize(
    ("typed", "cause"), [("3/4/2026 8:30", "which is the day"), ("25:00", "08:30"), (0.35, "08:30")]
)
def test_a_collection_time_is_never_guessed(typed, cause):
    with pytest.raises(ValidationError, match=cause):
        Details(animal="B", collection_time=typed)
