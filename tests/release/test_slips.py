"""Ordinary slips at the bench, none of which may end in a pass with the wrong doses."""

import re

import pytest

from tests.release.records import protocol, record, result
from vetcasa.core.notices import Code, Notice
from vetcasa.profiles import Protocol, load_protocol, load_species, protocol_names
from vetcasa.reporting.wording import warnings
from vetcasa.results.sample import Assay
from vetcasa.results.values import form_values

EXTENDED = {"extender_added_ml": 250, "drawn_from": "extended"}


def told(made):
    return made.verdict.outcome, made.released_doses


def bull(**details):
    counted = result(concentration=1000, species="bull")
    return record(result=counted, protocol=protocol("bull"), details=details)


@pytest.mark.parametrize(
    ("tally", "expected"),
    [
        ({}, ("pass", 24)),
        ({"normal": 85, "bent_tail": 15}, ("pass", 24)),
        ({"normal": 55, "bent_tail": 45}, ("fail", None)),
        ({"normal": 82, "distal_droplet": 18}, ("hold", None)),
        ({"normal": 11, "bent_tail": 9}, ("incomplete", None)),
    ],
)
def test_a_boars_forms_count_whenever_they_were_measured(tally, expected):
    assert told(record(entries={"tally": tally})) == expected


@pytest.mark.parametrize("name", protocol_names())
def test_every_built_in_protocol_limits_forms_and_holds_a_crowded_field(name):
    built_in = load_protocol(name)
    assert Code.TOO_DENSE in built_in.hold_on
    assert "normal_forms_pct" in built_in.limits or not built_in.limits


def test_a_laboratorys_own_protocol_stays_as_it_is():
    limits = {"total_motility_pct": {"minimum": 70}}
    own = Protocol(name="boar", species="boar", limits=limits, dose=protocol().dose)
    crowded = Notice(Code.TOO_DENSE, "Dilute and reload.", field=1)
    made = record(
        protocol=own, entries={"tally": {"normal": 55, "abnormal": 45}}, warnings=[crowded]
    )
    assert told(made) == ("pass", 24)
    assert told(record(warnings=[crowded])) == ("hold", None)


def test_a_volume_that_no_bull_gives_needs_confirming():
    assert told(bull(volume_ml=6.5)) == ("pass", 260)
    slip = bull(volume_ml=650)
    assert told(slip) == ("incomplete", None) and slip.values["total_cells_millions"].value is None
    assert "650 mL is outside" in warnings(slip)[0]
    assert told(bull(volume_ml=650, volume_confirmed=True)) == ("pass", 26_000)


def test_a_copy_of_a_species_without_a_range_takes_the_built_in_one():
    own = load_species("boar").model_copy(update={"ejaculate_ml": None})
    typed = {"concentration_m_per_ml": 300}
    made = record(result=None, species=own, entries=typed, details={"volume_ml": 1900})
    assert made.values["volume_ml"].value is None


def test_extended_semen_needs_the_amount_of_extender():
    slide = result(concentration=150)
    assert told(record(result=slide, details=EXTENDED)) == ("pass", 24)
    made = record(result=slide, details={"drawn_from": "extended"})
    assert told(made) == ("incomplete", None) and "how much extender" in warnings(made)[0]


@pytest.mark.parametrize(("slide", "filmed"), [("raw", 300), ("extended", 150)])
@pytest.mark.parametrize(("source", "reading"), [("raw", 300), ("extended", 150), (None, 300)])
def test_each_count_has_its_own_source(slide, filmed, source, reading):
    made = record(
        result=result(concentration=filmed),
        details=EXTENDED | {"drawn_from": slide},
        entries={"concentration_m_per_ml": reading, "concentration_drawn_from": source},
    )
    assert told(made) == (("pass", 24) if source else ("incomplete", None))
    assert [w.code for w in made.warnings] == ([] if source else [Code.NO_COUNT_SOURCE])


def test_a_count_that_is_too_high_is_withheld_without_the_volume_too():
    made = record(result=result(concentration=59_000), details=EXTENDED | {"volume_ml": None})
    assert made.values["extended_concentration_m_per_ml"].value is None
    assert made.result.concentration_m_per_ml is None


@pytest.mark.parametrize(("keyed", "cells"), [(1, 122), (99, 122), (100, 100)])
def test_a_stray_key_in_the_tally_leaves_the_confirmed_cells(keyed, cells):
    values = form_values({"normal": 100, "bent_tail": 22}, protocol(), "confirmed")
    made = record(assays=[Assay(name="heads", values=values)], entries={"tally": {"normal": keyed}})
    assert made.values["normal_forms_pct"].cells == cells and told(made) == ("pass", 24)
    assert (Code.SHORT_TALLY in [w.code for w in made.warnings]) == (cells == 122)


def test_dose_steps_have_no_idle_digits():
    made = record(result=result(motile=77.7, concentration=312.3), details={"volume_ml": 233.3})
    assert made.doses.steps[1] == (
        "Doses: 56,611 million ÷ 2,500 million a dose = 22.64, rounded down to 22"
    )
    assert not re.search(r"\d{3}\.\d\d", " ".join(made.doses.steps))
