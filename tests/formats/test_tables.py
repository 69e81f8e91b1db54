import io
from datetime import datetime

import openpyxl
import pytest

from vetcasa.core.errors import InputError
from vetcasa.formats.worklist import read_worklist


def workbook(*rows, styles=(), **sheets):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, style in dict(styles).items():
        book.active[place].number_format = style
    for name, others in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in others:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_a_workbook_reads_as_it_is_shown():
    content = workbook(
        ["Collections"],
        [],
        ["Ear tag", "Ejaculate", "Volume (mL)", "Dilution", "Motility"],
        [7, datetime(2030, 1, 2), 4.125, "1+9", 0.655],
        [276000123456789, 2.0, "180,5 ml"],
        ["Total", None, 184.625],
        styles={"A4": "000", "B4": "dd/mm/yyyy", "E4": "0%"},
        legend=[["Codes"]],
        hidden=[["animal"], ["old"]],
    )
    first = {"animal": "007", "ejaculate": "2030-01-02", "volume_ml": 4.125, "dilution": "1+9"}
    assert read_worklist(content) == {
        4: first | {"note": "Motility: 65.5%"},
        5: {"animal": "276000123456789", "ejaculate": "2", "volume_ml": 180.5},
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook(["animal"], [datetime(2030, 1, 2)], styles={"A2": "d-mmm"}), "line 2: .*as text"),
        (workbook(["animal"], [2760001234567890000]), "as text"),
        (workbook(["animal", "volume"], ["A", "=2*3"]), "B2 has not been worked out"),
        (workbook(["animal", "volume"], ["A", "#REF!"]), "plain number"),
        (workbook(["animal"], ["A"], tuesday=[["animal"], ["B"]]), "sheets Sheet, tuesday"),
        (workbook(["name"], ["A"]), "no column headed animal"),
        (workbook(["animal"], ["A"])[:-30], "not a workbook"),
        (b"\xd0\xcf\x11\xe0 of Excel 97", "save it as .xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_workbook_in_doubt_is_refused_by_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_worklist(content)
