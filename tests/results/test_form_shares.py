"""Shares of defects: proposed, corrected by answers, and held against limits."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.forms import coverage, looks_needed
from vetcasa.core.forms import FIELD_FORMS
from vetcasa.core.quantities import DEFECT_SHARES, MOTILE_SOUND, PROGRESSIVE_SOUND, SOUND_TAILS
from vetcasa.profiles import load_protocol
from vetcasa.results.forms.confirming import MOST_ANSWERS, next_questions
from vetcasa.results.forms.counting import JudgedField
from vetcasa.results.forms.finding import form_shares

BOAR = load_protocol("boar")


def field_of(static=None, progressive=None):
    """A field with these counts by proposed form, each cell in view throughout."""
    cells = np.array(
        [[(of or {}).get(f, 0) for f in FIELD_FORMS] for of in (static, {}, progressive)]
    )
    forms = np.repeat(np.arange(len(FIELD_FORMS)), cells.sum(axis=0))
    return JudgedField(1, np.arange(len(forms)), forms, np.ones(len(forms)), 1.0 * cells, {})


def shares_of(field, protocol=BOAR, is_moving=True, between_fields=None):
    percent = 100 * field.cells[2].sum() / field.cells.sum() if is_moving else None
    names = "total_motility_pct", "progressive_motility_pct"
    intervals = dict.fromkeys(names, between_fields)
    motility = SimpleNamespace(**dict.fromkeys(names, percent), intervals_95=intervals)
    return form_shares([field], protocol, motility)


def answered(field, say):
    while shares_of(field).answers_wanted:
        page = {question.track: say(question) for question in next_questions([field], 1)}
        field = replace(field, answers=field.answers | page)
    return shares_of(field)


def test_sound_swimmers_are_no_surer_than_the_motility():
    field = field_of({"normal": 200}, {"normal": 100, "bent_tail": 100})
    alone = shares_of(field)
    assert shares_of(field, between_fields=(49, 51)) == alone
    wide = shares_of(field, between_fields=(10, 90))
    assert wide.intervals_95[MOTILE_SOUND] == wide.intervals_95[PROGRESSIVE_SOUND] == (5, 45)
    assert wide.intervals_95[SOUND_TAILS] == alone.intervals_95[SOUND_TAILS]


def test_unclear_cells_are_taken_to_be_like_those_that_move_as_they_do():
    field = field_of({"normal": 50, "bent_tail": 50}, {"normal": 150, "unclear": 150})
    found = shares_of(field).shares_pct
    assert found["bent_tails_pct"] == pytest.approx(12.5, abs=0.01)
    assert found[MOTILE_SOUND] == found[PROGRESSIVE_SOUND] == pytest.approx(75, abs=0.01)
    assert shares_of(field, is_moving=False).shares_pct[MOTILE_SOUND] is None


@pytest.mark.parametrize(
    ("static", "progressive", "cause"),
    [
        ({"normal": 10}, {}, "Fewer than"),
        ({"normal": 100, "unclear": 100}, {}, "Too many"),
        ({"normal": 300}, {"normal": 20, "unclear": 80}, "of motile cells"),
        ({"normal": 20, "unclear": 80}, {"normal": 300}, "of static cells"),
    ],
)
def test_shares_are_withheld_when_the_judged_cells_would_not_represent_all(
    static, progressive, cause
):
    found = shares_of(field_of(static, progressive))
    assert cause in found.reason
    assert set(found.shares_pct.values()) == {None}


def test_answers_correct_the_whole_sample():
    field = field_of({"normal": 240, "proximal_droplet": 160})
    found = answered(field, lambda question: question.proposed.replace("proximal", "distal"))
    assert (found.origin, found.answers) == ("confirmed", 24)
    assert (found.shares_pct["distal_droplets_pct"], found.shares_pct["proximal_droplets_pct"]) == (
        40,
        0,
    )
    assert found.uncorrected_pct["proximal_droplets_pct"] == 40


def test_a_share_at_its_limit_is_asked_about_until_the_cap():
    found = answered(field_of({"normal": 340, "distal_droplet": 60}), lambda asked: asked.proposed)
    assert (found.origin, found.answers) == ("confirmed", MOST_ANSWERS)


def test_an_operator_who_cannot_tell_confirms_nothing():
    found = answered(field_of({"normal": 400}), lambda _: "unclear")
    assert (found.origin, found.shares_pct["droplets_pct"]) == ("proposed", None)


def test_a_cell_is_asked_about_in_proportion_to_its_time_in_view():
    field = replace(field_of({"normal": 200}), weights=np.repeat([0.1, 0.9], 100))
    tracks = [question.track for seed in range(60) for question in next_questions([field], seed)]
    assert np.mean(np.array(tracks) >= 100) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("seed", range(20))
def test_any_answers_give_shares_that_add_up_and_lie_in_their_intervals(seed):
    rng = np.random.default_rng(seed)
    counts = [
        dict(zip(FIELD_FORMS, rng.integers(0, 30, 8) * rng.integers(0, 2, 8), strict=True))
        for _ in "ab"
    ]
    field = field_of(counts[0] | {"normal": 60}, counts[1] | {"unclear": 0})
    said = {track: rng.choice(FIELD_FORMS) for track in range(0, len(field.tracks), 9 + seed)}
    found = shares_of(replace(field, answers=said if seed % 4 else {}))
    parts = [found.shares_pct[name] for name in (SOUND_TAILS, *DEFECT_SHARES.values())]
    assert sum(parts) == pytest.approx(100, abs=0.01)
    for name, (low, high) in found.intervals_95.items():
        assert 0 <= low <= found.shares_pct[name] <= high <= 100


def test_a_sample_well_inside_its_limits_needs_24_cells():
    assert np.mean(np.array(looks_needed(0.02, 20)) == 24) >= 0.8


@pytest.mark.slow
def test_the_corrected_interval_covers_the_truth_under_a_biased_model():
    assert 0.92 <= coverage(600, seed=1)["droplets_pct"] <= 0.98
