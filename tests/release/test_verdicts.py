from dataclasses import replace

import pytest

from tests.release.records import measured, protocol, record, result
from vetcasa.core.notices import CONCENTRATION, TOTAL_MOTILITY, Code, Notice
from vetcasa.release.record import Record
from vetcasa.results.sample import Assay
from vetcasa.results.values import form_values, reported

FORMS_LIMIT = protocol(limits={"normal_forms_pct": {"minimum": 75}}, dose=None)


def codes(made):
    return [notice.code.value for notice in made.warnings]


def reasons(made):
    return " ".join(check.reason for check in made.verdict.checks)


@pytest.mark.parametrize(
    ("motile", "outcome"),
    [(70, "pass"), (69.95, "pass"), (69.94, "hold"), (60, "hold"), (59.9, "fail"), (0, "fail")],
)
def test_a_limit_judges_the_value_as_printed(motile, outcome):
    made = record(result=result(motile=motile, progressive=0))
    assert made.verdict.outcome == outcome
    assert made.is_for_release == (outcome == "pass")


def test_a_margin_is_exact():
    limits = {TOTAL_MOTILITY: {"maximum": 79.8, "hold_margin": 0.2}}  # 80 - 79.8 > 0.2 in floats
    assert record(protocol=protocol(limits=limits)).verdict.outcome == "hold"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"result": None}, "Total motility is missing"),
        ({"result": result(fields=1)}, "rests on 162 cells, and needs 200"),
        ({"details": {"volume_ml": None}}, "Volume is missing"),
        (
            {
                "result": result(motile=None),
                "warnings": (Notice(Code.OUT_OF_FOCUS, "Focus.", (TOTAL_MOTILITY,), 1),),
            },
            "Total motility is withheld (out of focus)",
        ),
    ],
)
def test_what_is_not_known_neither_passes_nor_makes_doses(changes, reason):
    made = record(**changes)
    assert made.verdict.outcome == "incomplete"
    assert reason in reasons(made)
    assert (made.doses.count, made.doses.extender_ml) == (None, None)
    assert reason in made.doses.problem


def test_progressive_motility_rests_only_on_the_fields_that_gave_it():
    whole = result()
    fields = [replace(field, progressive_motility_pct=None) for field in whole.fields[1:]]
    made = record(
        result=replace(whole, fields=(whole.fields[0], *fields)), protocol=protocol("boar-stored")
    )
    assert made.values["progressive_motility_pct"].cells == 162
    assert made.values[TOTAL_MOTILITY].cells == 810


def test_a_clear_failure_outranks_a_gap_and_a_gap_outranks_a_hold():
    no_volume = {"volume_ml": None}
    assert record(result=result(motile=20), details=no_volume).verdict.outcome == "fail"
    assert record(result=result(motile=65), details=no_volume).verdict.outcome == "incomplete"


def test_neither_a_draft_nor_a_sample_without_limits_has_passed():
    assert not record(revision=0).is_for_release
    unjudged = record(protocol=protocol("generic"))
    assert unjudged.verdict is None and not unjudged.is_for_release


def test_a_field_counted_twice_holds_the_sample():
    assert record(warnings=(Notice(Code.SAME_FIELD, "Move."),)).verdict.outcome == "hold"


@pytest.mark.parametrize(
    ("name", "withheld", "outcome"),
    [
        ("progressive_motility_pct", (CONCENTRATION,), "hold"),
        ("progressive_motility_pct", (), "pass"),
        (TOTAL_MOTILITY, (CONCENTRATION,), "pass"),
    ],
)
def test_no_straw_passes_on_speeds_from_a_wrong_scale(name, withheld, outcome):
    rules = protocol(limits={name: {"minimum": 30}}, dose=None)
    notice = Notice(Code.WRONG_SCALE, "Measure it.", withheld)
    assert record(protocol=rules, warnings=(notice,)).verdict.outcome == outcome


def test_normal_heads_are_not_normal_forms():
    values = {"normal_heads_pct": reported("normal_heads_pct", 99, "confirmed", cells=500)}
    made = record(protocol=FORMS_LIMIT, assays=(Assay(name="heads", values=values),))
    assert made.values["normal_heads_pct"].value == 99
    assert made.verdict.outcome == "incomplete"
    assert "whole cells" in reasons(made)


@pytest.mark.parametrize(("origin", "outcome"), [("proposed", "incomplete"), ("confirmed", "pass")])
def test_a_proposal_is_not_reported(origin, outcome):
    values = form_values({"normal": 180, "bent_tail": 20}, FORMS_LIMIT, origin)
    made = record(protocol=FORMS_LIMIT, assays=(Assay(name="heads", values=values),))
    assert made.verdict.outcome == outcome
    assert ("normal_forms_pct" in made.values) == ("unconfirmed" not in codes(made))
    assert ("normal_forms_pct" in made.values) == (origin == "confirmed")


@pytest.mark.parametrize(("species", "normal"), [("boar", 80), ("bull", 90)])
def test_a_tally_is_marked_as_entered_and_droplets_count_by_protocol(species, normal):
    tally = {"normal": 80, "distal_droplet": 10, "proximal_droplet": 4, "coiled_tail": 6}
    values = record(protocol=protocol(species), entries={"tally": tally}).values
    forms = values["normal_forms_pct"]
    assert (forms.value, forms.origin, forms.cells) == (normal, "entered", 100)
    assert (values["droplets_pct"].value, values["tail_defects_pct"].value) == (14, 6)


def test_a_short_tally_is_incomplete():
    made = record(protocol=FORMS_LIMIT, entries={"tally": {"normal": 99}})
    assert made.verdict.outcome == "incomplete"


def test_unsorted_defects_meet_no_limit_on_droplets_even_beside_an_assay():
    limited = protocol(limits={"droplets_pct": {"maximum": 15}})
    assay = Assay(name="heads", values=form_values({"normal": 200}, limited, "confirmed"))
    tally = {"normal": 60, "abnormal": 40}
    made = record(protocol=limited, entries={"tally": tally}, assays=(assay,))
    assert made.values["normal_forms_pct"].value == 60
    assert made.verdict.outcome == "incomplete"


def test_an_entered_concentration_wins_unrounded():
    made = record(entries={"concentration_m_per_ml": 312.55})
    value = made.values[CONCENTRATION]
    assert (value.value, value.origin, value.interval_95) == (312.55, "entered", None)
    assert made.result.concentration_m_per_ml == 300
    assert (made.doses.count, codes(made)) == (25, [])
    assert codes(record(entries={"concentration_m_per_ml": 600})) == ["counts_disagree"]


def test_an_entered_concentration_needs_no_chamber():
    warnings = (Notice(Code.NO_CHAMBER, "Give it.", (CONCENTRATION,)),)
    entries = {"concentration_m_per_ml": 300}
    made = record(result=result(concentration=None), warnings=warnings, entries=entries)
    assert (made.verdict.outcome, codes(made)) == ("pass", [])


@pytest.mark.parametrize("dilution", ["1+0", "1+99"])
def test_an_implausible_dilution_waits_for_confirmation(dilution):
    counted = measured(dilution=dilution)
    asked = record(result=counted)
    assert codes(asked) == ["implausible_dilution"]
    assert dilution in asked.warnings[0].message
    assert asked.values[CONCENTRATION].value is asked.values["total_cells_millions"].value is None
    assert (asked.verdict.outcome, asked.doses.count) == ("incomplete", None)
    assert {each.concentration_m_per_ml for each in (asked.result, *asked.result.fields)} == {None}
    assert (asked.doses.status, len(asked.doses.missing)) == ("incomplete", 1)

    recounted = record(result=counted, entries={"concentration_m_per_ml": 300})
    assert (codes(recounted), recounted.result.concentration_m_per_ml) == (
        ["counts_disagree"],
        None,
    )

    confirmed = record(result=counted, details={"dilution_confirmed": True})
    assert confirmed.values[CONCENTRATION].value == pytest.approx(counted.concentration_m_per_ml)
    assert "implausible_dilution" not in codes(confirmed)


def test_a_retested_dose_is_not_held_to_an_ejaculates_concentration_and_makes_no_doses():
    made = record(2, result=measured(dilution="1+0"), details={"retest_of": 1, "volume_ml": 80})
    assert (made.verdict.outcome, made.doses, codes(made)) == ("pass", None, [])


def test_the_record_survives_json():
    for details in ({}, {"dilution_confirmed": True}):
        made = record(result=measured(dilution="1+0"), details=details)
        assert made.warnings
        assert made == Record.model_validate_json(made.model_dump_json())


def examined(progressive=60, normal=80, **exam):
    exam = {"age_months": 30, "scrotal_cm": 36, "physical": "normal"} | exam
    entries = {"exam": exam, "tally": {"normal": normal, "bent_tail": 100 - normal}}
    counted = result(progressive=progressive, species="bull")
    return record(protocol=protocol("bull-soundness"), result=counted, entries=entries)


@pytest.mark.parametrize(
    ("findings", "outcome"),
    [
        ({"progressive": 30, "normal": 70, "scrotal_cm": 34}, "satisfactory"),
        ({"progressive": 29.9}, "deferred"),
        ({"normal": 69}, "deferred"),
        ({"normal": 49}, "unsatisfactory"),
        ({"normal": 49, "age_months": 12}, "deferred"),
        ({"physical": "may_recover"}, "deferred"),
        ({"physical": "unsound", "age_months": 12}, "unsatisfactory"),
        ({"physical": None}, "incomplete"),
        ({"scrotal_cm": None}, "incomplete"),
        ({"age_months": None}, "incomplete"),
        ({"progressive": None}, "incomplete"),
    ],
)
def test_soundness(findings, outcome):
    assert examined(**findings).verdict.outcome == outcome


@pytest.mark.parametrize(
    ("months", "cm"), [(12, 30), (15, 30), (15.5, 31), (18, 31), (21, 32), (24, 33), (24.5, 34)]
)
def test_the_scrotal_minimum_rises_with_age(months, cm):
    assert examined(age_months=months, scrotal_cm=cm).verdict.outcome == "satisfactory"
    missed = "deferred" if months <= 15 else "unsatisfactory"
    assert examined(age_months=months, scrotal_cm=cm - 0.1).verdict.outcome == missed


@pytest.mark.parametrize("is_state_known", [False, True])
def test_an_empty_chamber_is_not_blamed_on_the_dilution(is_state_known):
    made = record(result=result(None, None, 0), is_state_known=is_state_known)
    assert not any("dilution" in notice.message for notice in made.warnings)
    assert (made.verdict.outcome, made.doses.count) == ("incomplete", None)
    assert made.values[CONCENTRATION].value == (None if is_state_known else 0)
