import json
import subprocess
import sys

import numpy as np
import openpyxl
import pypdf
import pytest
from pytest import approx

import vetcasa
from tests.cli.running import refusal, run
from tests.studies import semen
from vetcasa.profiles import Chamber, Gate, load_chamber, load_species

TOTAL, PROGRESSIVE = "total_motility_pct", "progressive_motility_pct"
CONCENTRATION = "concentration_m_per_ml"
OURS = f"""sample,{TOTAL},{CONCENTRATION},species
A,72.125,800.5,bull
B,68.375,950.125,bull
C,81.25,1210,bull
D,55.5,,bull
E,90,400,bull
"""
THEIRS = [("a", 69, 760.5), ("B", 71.5, 1000), ("C", 78, 1150), ("D", 50.5, 700), ("Z", 1, 900)]


@pytest.fixture
def ours(tmp_path):
    (tmp_path / "ours.csv").write_text(OURS)
    return tmp_path / "ours.csv"


def table(path, rows, head=f"sample,{TOTAL},{CONCENTRATION}"):
    path.write_text(head + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def test_the_command_writes_the_figures_the_report_and_who_had_no_partner(ours, tmp_path, capfd):
    out = tmp_path / "out"
    assert run("compare", ours, table(tmp_path / "lab.csv", THEIRS), "--out", out) == 0
    found = json.loads((out / "comparison.json").read_text())
    differences, motility = np.array([3.125, -3.125, 3.25, 5]), found["values"][TOTAL]
    reach = 1.96 * differences.std(ddof=1)
    assert (motility["n"], motility["bias"]) == (4, differences.mean())
    assert motility["limits_of_agreement"] == approx(differences.mean() + np.array([-reach, reach]))
    assert found["values"][CONCENTRATION]["n"] == 3
    assert found["unpaired"] == {
        "ours": [{"sample": "E", "line": 6}],
        "reference": [{"sample": "Z", "line": 6}],
    }
    verdicts = found["verdicts"]
    assert (verdicts["only_ours_passes"], verdicts["only_reference_passes"]) == (["A"], ["B"])
    assert "Concentration is not in both tables for D." in found["warnings"]
    text = "".join(page.extract_text() for page in pypdf.PdfReader(out / "comparison.pdf").pages)
    assert "Reference: Z" in text and "differ for 2 of 4" in capfd.readouterr().out


def test_a_plain_install_lacks_only_the_plots(ours, tmp_path):
    theirs, out = table(tmp_path / "lab.csv", THEIRS), tmp_path / "out"
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['scipy', 'matplotlib', 'sklearn'])); "
        "from vetcasa.cli import main; main()"
    )
    arguments = ["compare", ours, theirs, "--out", out]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)
    found = json.loads((out / "comparison.json").read_text())
    assert found["values"] == vetcasa.compare(ours, theirs)["values"]
    text = "".join(page.extract_text() for page in pypdf.PdfReader(out / "comparison.pdf").pages)
    assert "No plots" in text and "4 samples. Bias" in text


def test_the_labs_table_gives_the_same_however_it_is_saved(ours, tmp_path):
    def values(path, **options):
        return vetcasa.compare(ours, path, **options)["values"]

    expected = values(table(tmp_path / "plain.csv", THEIRS))
    own = {"Ejakulat-Nr.": "sample", "Motilität (%)": TOTAL, "Dichte": CONCENTRATION}
    rows = [f"{name};{motile} %;{count};x".replace(".", ",") for name, motile, count in THEIRS]
    text = "\r\n".join(["Labor Nord;;;", "", ";".join([*own, "Wer"]), ";%;Mio./ml;", *rows, ";;;"])
    (tmp_path / "german.csv").write_text(text, encoding="utf-8-sig")
    assert values(tmp_path / "german.csv", columns=own) == expected
    book = openpyxl.Workbook()
    book.active.append(["May"])
    book.active.append(["Sample", "Total motility (%)", "Concentration (million/mL)"])
    for name, motile, count in THEIRS:
        book.active.append([name, motile / 100, count])
        book.active.cell(book.active.max_row, 2).number_format = "0.0%"
    book.save(tmp_path / "lab.xlsx")
    assert values(tmp_path / "lab.xlsx") == expected


def test_replicates_are_averaged_and_stated_verdicts_are_taken(ours, tmp_path):
    rows = [("A", 70, "pass"), ("A", 74, "pass"), ("B", 60, "OK"), ("B", 62, ""), ("C", "n/a", "")]
    found = vetcasa.compare(ours, table(tmp_path / "lab.csv", rows, f"sample,{TOTAL},verdict"))
    motility = found["values"][TOTAL]
    assert (motility["n"], motility["bias"]) == (2, 3.75)
    assert motility["repeatability"]["reference"]["sd"] == approx(5**0.5)
    assert motility["single_reading_limits"][1] > motility["limits_of_agreement"][1]
    assert motility["passing_bablok"] is None
    assert (found["verdicts"]["n"], found["verdicts"]["only_reference_passes"]) == (2, ["B"])


@pytest.mark.parametrize(
    ("rows", "flags", "said"),
    [
        ([(n, m / 100, c) for n, m, c in THEIRS], [], "give it in %"),
        ([(n, m, c * 1e6) for n, m, c in THEIRS], [], "give it in million/mL"),
        ([("A", 170, 800)], [], "line 2: total_motility_pct cannot be 170"),
        ([("A", 70, "1.250")], [], "thousands or decimals"),
        ([("X", 70, 800)], [], "none of its samples (X)"),
        (THEIRS, ["--column=Speed=vcl_um_s"], "no column headed Speed"),
        (THEIRS, ["--column=sample=speed"], "not the name of a value"),
    ],
)
def test_a_table_that_would_mislead_is_refused(rows, flags, said, ours, tmp_path, capfd):
    theirs = table(tmp_path / "lab.csv", rows)
    assert said in refusal(capfd, "compare", ours, theirs, *flags, "--out", tmp_path / "out")


def test_the_benchs_revisions_and_retests_are_no_replicates(tmp_path):
    head = f"sample,revision,ejaculate,retest_of,{TOTAL}"
    rows = [(1, 2, "E1", "", 70), (1, 1, "E1", "", 20), (2, 1, "E1", "", 74)]
    theirs = table(tmp_path / "lab.csv", [("E1", 71)], f"sample,{TOTAL}")
    found = vetcasa.compare(table(tmp_path / "day.csv", rows, head), theirs, pair_by="ejaculate")
    assert found["values"][TOTAL]["bias"] == 1
    ours = table(tmp_path / "day.csv", [*rows, (3, 1, "E1", 2, 40)], head)
    with pytest.raises(vetcasa.InputError, match="both E1, and differ in retest_of"):
        vetcasa.compare(ours, theirs, pair_by="ejaculate")


def test_one_mistyped_dilution_is_named_and_gives_no_factor(ours, tmp_path):
    theirs = table(tmp_path / "lab.csv", [*THEIRS, ("E", 88, 4000)])
    fit = vetcasa.compare(ours, theirs, chamber="leja-20")["fits"]["chamber"]
    assert fit["profile"] is None and "sample E" in fit["reason"]


def test_hidden_cut_offs_and_a_hidden_factor_are_recovered(tmp_path):
    rng = np.random.default_rng(1)
    gates = {"motile": Gate(vap_um_s=31.5), "progressive": Gate(vap_um_s=63.5, str_pct=84.5)}
    hidden = load_species("bull").model_copy(update=gates | {"motile_in_place": Gate(vcl_um_s=90)})
    counter = Chamber(name="hidden", depth_um=20, correction_factor=1.17)
    samples = {f"B{number}": semen.ejaculate(rng) for number in range(30)}
    rows = []
    for name, paths in samples.items():
        truth, errors = semen.analysed(paths, hidden, counter), rng.normal(size=3)
        shares = truth.total_motility_pct, truth.progressive_motility_pct
        count = truth.concentration_m_per_ml * (1 + 0.05 * errors[2])
        rows.append((name, *(shares + 2 * errors[:2]).round(1).clip(0, 100), round(count)))
    theirs = table(tmp_path / "lab.csv", rows, f"sample,{TOTAL},{PROGRESSIVE},{CONCENTRATION}")
    ours, out = semen.write_batch(tmp_path / "batch", samples).table, tmp_path / "out"
    fits = vetcasa.compare(ours, theirs, out=out)["fits"]

    fitted, chamber = out / "fitted-species.toml", out / "fitted-chamber.toml"
    assert load_chamber(chamber).correction_factor == approx(1.17, rel=0.03)
    errors = []
    for paths in (semen.ejaculate(rng) for _ in range(15)):
        found, truth = (semen.analysed(paths, species) for species in (fitted, hidden))
        errors.append(
            [getattr(found, name) - getattr(truth, name) for name in (TOTAL, PROGRESSIVE)]
        )
    print("worst errors", np.abs(errors).max(axis=0), "factor", fits["chamber"]["factor"])
    assert np.abs(errors).max() < 2
    claim = fits["species"][PROGRESSIVE]
    assert claim["error_before_points"] > 8 and 1.3 < claim["cross_validated_error_points"] < 3

    flags = ["--species", fitted, "--chamber", chamber, "--out", tmp_path / "adopted"]
    assert run("regrade", ours.parent, *flags) == 0
    after = vetcasa.compare(tmp_path / "adopted" / "samples.csv", theirs)
    assert abs(after["values"][PROGRESSIVE]["bias"]) < 0.7
    assert after["fits"]["chamber"]["multiplier"] == approx(1, abs=0.001)
    assert after["fits"]["species"]["profile"] is None
