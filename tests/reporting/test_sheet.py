import io
import re
import subprocess

import cv2
import numpy as np
import pytest
from pypdf import PdfReader

from tests.release.records import blank, protocol, record, result
from vetcasa.core.notices import Code, Notice
from vetcasa.release.pools import pool_ejaculates
from vetcasa.release.record import Standing
from vetcasa.reporting.label import label_pdf
from vetcasa.reporting.sheet import sample_pdf

PICTURE = cv2.imencode(".jpg", np.full((480, 640, 3), 90, np.uint8))[1].tobytes()


def only_page(pdf):
    (page,) = PdfReader(io.BytesIO(pdf)).pages
    return page


def words(pdf):
    return " ".join(only_page(pdf).extract_text().split())


def sheet(made, lab_name="Lab 1"):
    return sample_pdf(made, lab_name=lab_name, picture=PICTURE)


def test_the_sheet_holds_the_result_the_settings_and_a_line_to_sign():
    made = record(12, entries={"concentration_m_per_ml": 300, "concentration_source": "photometer"})
    pdf = sheet(made.model_copy(update={"histograms": {"vap_um_s": (25, 75)}}))
    for expected in (
        *("Lab 1", "Sample 12, revision 1", "PASS", "starting values", "Concentration (entered)"),
        *("photometer", "24 doses", "1,670 mL", "plain-20", "1+9", "VAP of motile", "Signature"),
    ):
        assert expected in words(pdf)
    assert len(only_page(pdf).images) == 1


@pytest.mark.parametrize(
    "name", ["Łącki Ørn Nguyễn", "Δίας Ἀχιλλεύς", "Жук Ґазда Қ", "<b>&amp; </para> (\\) %s {x}"]
)
def test_names_print_as_typed_in_embedded_fonts(name):
    made = record(details={"animal": name})
    assert words(sheet(made, name)).count(name) == 2
    for pdf in (sheet(made), label_pdf(made)):
        assert name in words(pdf)
        for font in only_page(pdf)["/Resources"]["/Font"].values():
            assert "/FontFile2" in font.get_object()["/FontDescriptor"]


def test_another_script_is_given_by_number():
    text = words(sheet(record(details={"animal": "牛 א"})))
    assert "[U+725B] [U+05D0]" in text and "font lacks" in text


def test_the_longest_record_stays_on_its_page(program, tmp_path):
    details = dict.fromkeys(["animal", "ejaculate", "batch", "operator"], "W" * 80)
    warnings = tuple(Notice(code, f"{code.value} " * 25) for code in Code)
    pdf = sheet(record(details=details | {"note": "n" * 400}, warnings=warnings), "Lab " * 40)
    assert all(part in words(pdf) for part in ("corrected corrected", "STR ≥ 45%", "Signature"))
    drawn = subprocess.run(
        [program("pdftoppm"), "-gray", "-r", "50"], input=pdf, capture_output=True, check=True
    )
    page = cv2.imdecode(np.frombuffer(drawn.stdout, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert (page < 200).sum() == (page[20:-20, 20:-20] < 200).sum() > 0


def test_a_withheld_value_and_a_doubtful_clock_are_said():
    text = words(sheet(record(result=result(concentration=None), clock="unset")))
    assert "Concentration withheld" in text and "clock was not set" in text


def test_a_soundness_certificate():
    exam = {"owner": "Farm 3", "age_months": 20, "scrotal_cm": 34, "physical": "normal"}
    entries = {"exam": exam | {"findings": "Sound feet"}, "tally": {"normal": 90, "dag_defect": 10}}
    made = record(protocol=protocol("bull-soundness"), entries=entries)
    text = words(sample_pdf(made, lab_name=""))
    for expected in ("SATISFACTORY", "Farm 3", "34 cm", "Sound feet", "Dag defect 10"):
        assert expected in text


@pytest.mark.parametrize("concentration", [300, None])
def test_a_certificate_leads_with_what_its_verdict_needs(concentration):
    unknown = Notice(Code.NO_DILUTION, "No dilution was given.", ("concentration_m_per_ml",))
    made = record(
        protocol=protocol("bull-soundness"),
        result=result(concentration=concentration),
        entries={"tally": {"normal": 100}},
        warnings=[unknown],
    )
    values = words(sheet(made)).partition("95% interval Cells ")[2]
    assert values.startswith("Progressive motility 60.0") and "No dilution" not in values
    assert ("Concentration" in values) == bool(concentration)


def test_a_pools_label_traces_its_parts():
    pool = pool_ejaculates([record(1), record(2)], blank(3, details={"batch": "P-7"}))
    text = words(label_pdf(pool.with_standing(Standing(state="for_release"))))
    for expected in ("48 doses", "batch P-7", "B1 (sample 1)", "B2 (sample 2)", "Pool 3"):
        assert expected in text
    assert "DO NOT RELEASE" not in text


@pytest.mark.parametrize(
    "changes",
    [
        {"result": result(motile=65)},
        {"result": result(motile=30)},
        {"result": result(fields=1)},
        {"revision": 0},
        {"protocol": protocol(limits={})},
    ],
)
def test_what_has_not_passed_does_not_look_releasable(changes):
    made = record(**changes)
    label = words(label_pdf(made))
    assert label.startswith("DO NOT RELEASE") and "dose" not in label and "Passed" not in label
    assert not re.search(r"Add [\d,.]+ mL", words(sheet(made)))
