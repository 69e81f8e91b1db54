import pytest

from tests.cli.running import refusal, run
from tests.release.records import blank, record, result
from vetcasa.release.pools import pool_ejaculates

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
