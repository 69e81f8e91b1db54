"""From a proposal that holds a sample, through confirming, to a laboratory's own model."""

import io
import zipfile

import pytest

from tests.cli.running import run
from tests.station.benches import analyzer
from vetcasa.core.errors import InputError, StateError
from vetcasa.inference import load_bundle
from vetcasa.inference.bundle import BUILT_IN_FOLDER
from vetcasa.inference.manifest import Validation
from vetcasa.profiles import Protocol
from vetcasa.reporting.slip import slip_lines
from vetcasa.results.entered import Details, Entries
from vetcasa.simulation import simulate_field
from vetcasa.station.assays.tails import LOOP_FRAMES, LOOP_PX

LIMITS = {
    "droplets_pct": {"maximum": 15, "if_measured": True},
    "normal_forms_pct": {"minimum": 70, "if_measured": True},
}
STUD = {"name": "stud", "species": "boar", "chamber": "plain-20", "dilution": "1+9", "field_s": 0.4}
STUD |= {"min_cells": 30, "min_tally_cells": 30, "limits": LIMITS}


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stud")
    bench = {"um_per_px": 0.7, "size_px": (560, 420), "contrast": "negative-phase", "fps": 50}
    field = simulate_field(
        "boar", cells=100, duration_s=0.4, defects={"distal_droplet": 0.45}, seed=4, **bench
    )
    field.write_video(folder / "field.mp4")
    camera, scales = (
        {"kind": "replay", "files": [folder / "field.mp4"]},
        [{"objective": "10x", "um_per_px": 0.7}],
    )
    with analyzer(folder / "data", camera=camera, scales=scales) as service:
        assert service.station.camera.wait_connected(30)
        yield service.station


@pytest.fixture
def captured(station):
    def capture(**changes):
        station.setup.save(Protocol.model_validate(STUD | changes))
        sample = station.start(Details(animal="P1", protocol="stud", volume_ml=250))
        station.capture(sample).result(60)
        return sample

    yield capture
    if draft := station.draft():
        station.cancel(draft.sample)


def confirm(station, sample, form=None):
    while station.draft().result.forms.answers_wanted:
        asked = station.tails.questions(sample)
        station.tails.answer(sample, [(q.field, q.track, form or q.proposed) for q in asked])
    return station.draft()


def test_a_proposal_holds_the_sample_until_someone_has_looked(station, captured):
    sample = captured()
    draft = station.draft()
    assert draft.verdict.outcome == "hold"
    assert "droplets_pct" in draft.proposals.keys() - draft.values.keys()
    assert "Distal droplets (proposed)" in "".join(slip_lines(draft, 60))
    asked = station.tails.questions(sample)
    sheet = station.tails.loops(sample, [(q.field, q.track) for q in asked])
    assert sheet.shape == (len(asked) * LOOP_PX, LOOP_FRAMES * LOOP_PX)
    assert sheet[LOOP_PX // 2 :: LOOP_PX, LOOP_PX // 2 :: LOOP_PX].mean() > 180  # the heads

    station.tails.answer(sample, [(q.field, q.track, "normal") for q in asked])
    assert station.draft().verdict.outcome == "hold"
    draft = confirm(station, sample, "normal")
    assert (draft.verdict.outcome, draft.values["droplets_pct"].origin) == ("pass", "confirmed")
    assert "normal_forms_pct" not in draft.values


def test_confirmed_bent_tails_fail_the_limit_on_normal_forms(station, captured):
    draft = confirm(station, captured(), "bent_tail")
    assert {c.name: c.outcome for c in draft.verdict.checks} == {
        "droplets_pct": "pass",
        "normal_forms_pct": "fail",
    }


def test_a_defect_that_counts_as_normal_holds_no_sample(station, captured):
    captured(
        limits={"normal_forms_pct": LIMITS["normal_forms_pct"]}, counted_normal=["distal_droplet"]
    )
    draft = station.draft()
    assert draft.verdict.outcome == "pass"
    assert draft.proposals["sound_tails_pct"].value < 70


def test_a_tally_takes_the_place_of_the_proposal(station, captured):
    sample = captured(limits=LIMITS | {"bent_tails_pct": {"maximum": 5}})
    station.enter(sample, Entries(tally={"normal": 96, "bent_tail": 4}))
    draft = station.draft()
    assert (draft.verdict.outcome, draft.values["bent_tails_pct"].value) == ("pass", 4)
    assert "distal_droplets_pct" not in draft.proposals


def test_doses_of_sound_swimmers_wait_for_the_confirmation(station, captured):
    rule = {"cells_millions": 1500, "volume_ml": 80, "counts": "motile", "sound_tails_only": True}
    sample = captured(dose=rule)
    assert "only proposed" in station.draft().doses.problem
    draft = confirm(station, sample)
    sound = draft.values["motile_sound_tails_pct"].value
    assert f"{sound:g}% motile with a sound tail" in draft.doses.steps[0]


def test_only_cells_that_were_asked_about_are_answered(station, captured):
    sample = captured()
    asked = station.tails.questions(sample)
    other = min(set(range(1, 99)) - {question.track for question in asked})
    with pytest.raises(StateError, match="not among"):
        station.tails.answer(sample, [(1, asked[0].track, "normal"), (1, other, "normal")])
    with pytest.raises(InputError, match="not a form"):
        station.tails.answer(sample, [(1, asked[0].track, "vacuoles")])
    assert station.draft().result.forms.answers == 0


def test_answers_outlast_a_new_analysis_and_teach_a_model(station, captured, tmp_path):
    sample = captured()
    confirm(station, sample)
    before = station.finish(sample)
    after = station.reanalyse(sample, "a check")
    assert before.verdict.outcome == after.verdict.outcome == "fail"
    assert after.result.forms == before.result.forms

    zipfile.ZipFile(io.BytesIO(station.training_sets())).extractall(tmp_path)
    confirmed = tmp_path / "forms-boar-0.7um"
    assert len(list(confirmed.glob(f"distal_droplet/{sample}/*.png"))) >= 5
    assert (
        run(
            "train", "--recipe", "forms", "--data", confirmed, "--steps", 2, "--out", tmp_path / "m"
        )
        == 0
    )
    assert (
        load_bundle(tmp_path / "m").manifest.classes
        == load_bundle(BUILT_IN_FOLDER / "forms").manifest.classes
    )
    assert (
        run("explain", "forms", confirmed, "--species", "boar", "--out", tmp_path / "why.png") == 0
    )


def test_a_validated_model_reports_by_itself(station, captured):
    from vetcasa_export.bundling import publish
    from vetcasa_export.classifying.run import with_validation

    bundle, own = (
        load_bundle(BUILT_IN_FOLDER / "forms"),
        station.store.folder / "classifiers" / "ours",
    )
    figures = {"sensitivity": 1, "specificity": 1, "mean_error_points": 0, "worst_error_points": 0}
    passed = Validation(species="boar", stain="", um_per_px=0.7, crops=300, samples=3, **figures)
    publish(
        with_validation(bundle.manifest, passed),
        {n: bundle.read(n) for n in bundle.manifest.checksums},
        own,
    )
    captured()
    own.rename(own.with_name(".retired"))
    draft = station.draft()
    assert (draft.verdict.outcome, draft.values["droplets_pct"].origin) == ("fail", "measured")
