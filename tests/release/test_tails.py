"""What the fields' droplets and tails do to a verdict and to doses."""

from dataclasses import replace

import pytest

from tests.release.records import blank, protocol, record, result
from tests.results.test_form_shares import answered, field_of, shares_of
from vetcasa.core.quantities import MOTILE_SOUND
from vetcasa.release.assessment import assess_result
from vetcasa.reporting.wording import remarks

NORMAL_ONLY = protocol(limits={"normal_forms_pct": {"minimum": 70, "if_measured": True}})


def with_forms(forms, **fields):
    return record(result=replace(result(), forms=forms), **fields)


def confirmed(field):
    return answered(field, lambda question: question.proposed)


@pytest.mark.parametrize(
    ("normal", "bent", "outcome"), [(40, 40, "incomplete"), (200, 200, "fail"), (80, 0, "pass")]
)
def test_confirming_that_defects_are_real_never_passes_a_held_sample(normal, bent, outcome):
    forms = confirmed(field_of({"normal": normal, "bent_tail": bent}))
    assert with_forms(forms, protocol=NORMAL_ONLY).verdict.outcome == outcome


@pytest.mark.parametrize("limits", [protocol(), NORMAL_ONLY])
@pytest.mark.parametrize("is_blurred", [False, True])
def test_shares_that_are_withheld_after_a_look_hold_the_sample_for_a_tally(limits, is_blurred):
    field = field_of({"normal": 200, "distal_droplet": 200, "unclear": 400 * is_blurred})
    said = dict.fromkeys(range(200, 224), "distal_droplet" if is_blurred else "unclear")
    forms = shares_of(replace(field, answers=said))
    assert forms.reason
    assert with_forms(forms, protocol=limits).verdict.outcome == "hold"
    tallied = with_forms(forms, protocol=limits, entries={"tally": {"normal": 100}})
    assert tallied.verdict.outcome == "pass"


def test_shares_that_were_never_proposed_hold_no_sample():
    forms = shares_of(field_of({"distal_droplet": 200, "unclear": 400}))
    assert with_forms(forms).verdict.outcome == "pass"
    assert forms.reason in remarks(with_forms(forms))["Tails"]


@pytest.mark.parametrize(("months", "outcome"), [(12, "deferred"), (36, "unsatisfactory")])
def test_an_immature_bull_is_deferred_on_his_tails_as_on_a_tally(months, outcome):
    exam = {"age_months": months, "scrotal_cm": 40, "physical": "normal"}
    rules = protocol("bull-soundness", limits=NORMAL_ONLY.model_dump()["limits"])
    forms = confirmed(field_of({"normal": 200, "bent_tail": 200}))
    assert with_forms(forms, protocol=rules, entries={"exam": exam}).verdict.outcome == outcome


def sound_doses(counts):
    rule = {"cells_millions": 2500, "volume_ml": 80, "counts": counts, "sound_tails_only": True}
    return protocol(dose=rule)


def test_a_tally_gives_the_sound_tails_that_a_dose_counts():
    tally = {"normal": 90, "bent_tail": 10}
    forms = confirmed(field_of({"normal": 400}))
    made = with_forms(forms, protocol=sound_doses("all"), entries={"tally": tally})
    assert made.doses.count == 250 * 300 * 0.9 / 2500


def test_doses_of_sound_swimmers_follow_a_typed_motility():
    forms = confirmed(field_of({"normal": 100}, {"normal": 300, "bent_tail": 100}))
    sample = blank(protocol=sound_doses("motile"), details={"dilution": "1+9"})
    made = assess_result(sample, replace(result(), forms=forms), {"total_motility_pct": 40})
    assert made.values[MOTILE_SOUND].value == 30
    assert made.doses.count == 250 * 300 * 0.3 / 2500


@pytest.mark.parametrize(
    ("group", "form"),
    [
        ("tail_defects_pct", "coiled_tail"),
        ("midpiece_defects_pct", "midpiece_reflex"),
        ("head_defects_pct", "detached_head"),
    ],
)
def test_a_form_counts_against_the_limit_on_its_group(group, form):
    rules = protocol(limits={group: {"maximum": 20, "if_measured": True}})

    def outcome(forms):
        return with_forms(forms, protocol=rules).verdict.outcome

    field = field_of({"normal": 240, form: 160})
    assert (outcome(shares_of(field)), outcome(confirmed(field))) == ("hold", "fail")
    assert outcome(confirmed(field_of({"normal": 240, "distal_droplet": 160}))) == "pass"

    near = field_of({"normal": 320, form: 80})
    said = dict.fromkeys(range(18), "normal") | dict.fromkeys(range(320, 326), form)
    assert shares_of(replace(near, answers=said), rules).answers_wanted
