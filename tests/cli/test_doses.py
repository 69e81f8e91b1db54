from dataclasses import replace

import pytest

from tests.cli.running import refusal, run
from tests.release.records import blank, protocol, record, result
from vetcasa.core.notices import Code, Notice
from vetcasa.profiles.files import SPECIES_FOLDER
from vetcasa.release.assessment import assess_result
from vetcasa.release.pools import pool_ejaculates
from vetcasa.release.record import Record, Standing
from vetcasa.results.sample import Sample

DOSE = ["--dose-millions", 2500, "--dose-ml", 80]
NUMBERS = ["--volume-ml", 250, "--concentration", 300]
ANSWER = "24 doses of 2,500 million motile cells in 80 mL. Add 1,670 mL of extender."


@pytest.fixture
def doses(capfd):
    return lambda *arguments: (run("doses", *arguments), capfd.readouterr().out)


@pytest.mark.parametrize("rule", [DOSE, ["--protocol", "boar"]])
def test_from_numbers(doses, rule):
    code, text = doses(*NUMBERS, "--motility", 80, *rule)
    assert code == 0 and ANSWER in text


def test_too_dilute(doses):
    code, text = doses("--volume-ml", 250, "--concentration", 30, "--motility", 80, *DOSE)
    assert code == 1 and "Too dilute" in text and "Add" not in text


def test_from_a_result_folder(doses, tmp_path):
    (tmp_path / "result.json").write_text(result().to_json())
    code, text = doses(tmp_path, "--volume-ml", 250)
    assert code == 0 and ANSWER in text and "starting values" in text
    code, text = doses(tmp_path)
    assert code == 1 and "Volume is missing" in text


@pytest.mark.parametrize(
    ("counted", "said"),
    [
        (result(fields=1), "162 cells"),
        (result(concentration=None), "withheld"),
        (result(motile=40, progressive=10), "Not for release"),
    ],
)
def test_a_poor_result_releases_nothing(doses, tmp_path, counted, said):
    (tmp_path / "result.json").write_text(counted.to_json())
    code, text = doses(tmp_path / "result.json", "--volume-ml", 250)
    assert code == 1 and said in text and "doses of" not in text


def test_from_a_samples_file_with_another_dose(doses, tmp_path):
    path = tmp_path / "sample.json"
    path.write_text(record().model_dump_json())
    assert ANSWER in doses(path)[1]
    assert "40 doses" in doses(path, "--dose-millions", 1500)[1]


def test_a_samples_confirmation_does_not_cover_another_concentration(doses, tmp_path):
    path = tmp_path / "sample.json"
    path.write_text(record(details={"dilution_confirmed": True}).model_dump_json())
    code, text = doses(path, "--concentration", 9000)
    assert code == 1 and "implausible" in text
    assert doses(path, "--concentration", 9000, "--confirm-dilution")[0] == 0


def test_a_pool_is_shown_but_not_changed(doses, capfd, tmp_path):
    path = tmp_path / "pool.json"
    path.write_text(pool_ejaculates([record(1), record(2)], blank(3)).model_dump_json())
    assert "48 doses" in doses(path)[1]
    for change in (["--dose-ml", 50], ["--volume-ml", 100]):
        assert "is a pool" in refusal(capfd, "doses", path, *change)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--motility", 0.8], "write 80"),
        (["--motility", 180], "--motility"),
        (["--motility", "nan"], "--motility"),
        (["--motility", 80, "--progressive", 60], "--counts"),
        (["--motility", 50, "--progressive", 60], "--progressive"),
        (["--extender-added-ml", 100], "--drawn-from"),
        (["--volume-ml", -1], "--volume-ml"),
        ([__file__], "not a motility result"),
    ],
)
def test_refusals(capfd, arguments, said):
    assert said in refusal(capfd, "doses", *NUMBERS, *DOSE, *arguments)


@pytest.mark.parametrize("rule", [[], ["--protocol", "generic", "--counts", "motile", *DOSE]])
def test_a_field_that_is_to_be_diluted_and_reloaded_is_held(doses, tmp_path, rule):
    crowded = Notice(Code.TOO_DENSE, "Dilute a further 1+2 and reload.", field=1)
    (tmp_path / "result.json").write_text(replace(result(), warnings=(crowded,)).to_json())
    code, text = doses(tmp_path, "--volume-ml", 250, *rule)
    assert code == 1 and "Not for release" in text and "'too dense'" in text


def test_an_unusual_volume_needs_confirming(doses):
    numbers = ["--protocol", "bull", "--volume-ml", 650, "--concentration", 900, "--motility", 80]
    assert (doses(*numbers)[0], doses(*numbers, "--confirm-volume")[0]) == (1, 0)


def test_a_samples_file_keeps_its_standing_and_its_hold(doses, tmp_path):
    path, recalled = tmp_path / "sample.json", Standing(state="recalled", reason="It failed.")
    path.write_text(record().with_standing(recalled).model_dump_json())
    code, text = doses(path)
    assert code == 1 and "Standing: recalled" in text and "doses of" not in text
    held = record(
        protocol=protocol(hold_on=["counts_disagree"]),
        result=result(concentration=59_000),
        entries={"concentration_m_per_ml": 300},
    )
    path.write_text(held.model_dump_json())
    assert held.verdict.outcome == "hold" and "Verdict: hold" in doses(path)[1]


def test_a_typed_count_has_its_own_source(doses, tmp_path):
    path, details = tmp_path / "sample.json", {"extender_added_ml": 250, "drawn_from": "extended"}
    path.write_text(record(result=result(concentration=150), details=details).model_dump_json())
    assert doses(path, "--concentration", 300)[0] == 1
    code, text = doses(path, "--concentration", 300, "--drawn-from", "raw")
    assert code == 0 and "24 doses" in text and "Warning" not in text


def test_a_count_that_was_withheld_for_a_wrong_detail_can_be_put_right(doses, tmp_path):
    path = tmp_path / "sample.json"
    path.write_text(record(result=result(concentration=60)).model_dump_json())
    assert "60.0 million/mL, outside the usual" in doses(path)[1]
    for remedy in (
        ["--drawn-from", "extended", "--extender-added-ml", 100],
        ["--state", "cooled"],
        ["--confirm-dilution"],
    ):
        text = doses(path, *remedy)[1]
        assert "× 80% motile" in text and "outside the usual" not in text


@pytest.mark.parametrize("typed", [None, 60, 300, 5000])
@pytest.mark.parametrize("counted", [None, 0, 60, 300, 5000])
@pytest.mark.parametrize(
    "details",
    [
        {},
        {"state": "thawed"},
        {"dilution_confirmed": True},
        {"drawn_from": "extended", "extender_added_ml": 100},
        {"drawn_from": "extended", "extender_added_ml": 100, "volume_ml": None},
    ],
)
def test_a_record_has_one_list_of_warnings_and_is_assessed_alike_again(typed, counted, details):
    entries = {"concentration_m_per_ml": typed}
    made = record(result=result(concentration=counted), details=details, entries=entries)
    assert made.warnings[: len(made.result.warnings)] == made.result.warnings
    stored = Record.model_validate_json(made.model_dump_json())
    again = assess_result(Sample(**stored.facts(), species=stored.species), stored.result)
    assert again.with_standing(made.standing).model_dump_json() == made.model_dump_json()


def test_a_laboratorys_species_is_named_or_said_to_be_unchecked(doses, tmp_path):
    path, profile = tmp_path / "sample.json", tmp_path / "bison.toml"
    typed = record(result=None, protocol=protocol(species="bison"))
    path.write_text(typed.model_dump_json(exclude={"species"}))  # as version 0.1.0 stored it
    profile.write_text((SPECIES_FOLDER / "bull.toml").read_text().replace('"bull"', '"bison"'))
    numbers = path, "--concentration", 9000, "--motility", 80
    assert "not checked against its ranges" in doses(*numbers)[1]
    code, text = doses(*numbers, "--species", profile)
    assert code == 1 and "outside the usual 200 to 3000" in text and "not checked" not in text
