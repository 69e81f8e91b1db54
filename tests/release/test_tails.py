"""What the fields' droplets and tails do to a verdict and to doses."""

from dataclasses import replace

import pytest

from tests.release.records import blank, protocol, record, result
from tests.results.test_form_shares import answered, field_of, shares_of
from vetcasa.core.quantities import MOTILE_SOUND
from vetcasa.release.assessment import assess_result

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
