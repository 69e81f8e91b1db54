import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.core.errors import InputError
from vetcasa.formats.worklist import read_worklist
from vetcasa.results.entered import Details
from vetcasa.station.sample.worklist import Worklist
from vetcasa.station.setup.setup import Setup
from vetcasa.store import Store

EXPECTED = [
    Details(animal="007", ejaculate="1-2", volume_ml=250.5, dilution="1+9"),
    Details(animal="Ж, Jr", volume_ml=180),
]


@pytest.fixture
def journal(tmp_path):
    with Store(tmp_path) as store:
        yield store.journal


@pytest.fixture
def worklist(journal):
    return Worklist(journal, Setup(journal).check)


@pytest.mark.parametrize(
    "text",
    [
        'animal,ejaculate,volume_ml,dilution\n007,1-2,250.5,1+9\n"Ж, Jr",,180,\n',
        "\ufeffAnimal;Ejaculate;Volume (mL);Dilution\r\n007;1-2;250,5;1+9\r\n"
        "Ж, Jr;;1,8E+02;\r\n;;;\r\nTotal;;430,5;\r\n",
        "sep=;\nBoar;;;\n\nSire ID;Ejaculate No.;Vol;Dilution;\n"
        "'007;'1-2;250,5 ml;1+9;\nЖ, Jr;;180",
        '"DILUTION"\t"Ear tag"\tejaculate\tvolume\r1+9\t="007"\t 1-2 \t250.5\r\tЖ, Jr\t\t180\r',
    ],
)
def test_as_spreadsheets_save_it(worklist, text):
    assert worklist.load(text.encode()) == EXPECTED


def test_other_columns_join_the_note(worklist):
    (row,) = worklist.load(b"animal,Breed,State,notes\nA,Duroc,Cooled,lame")
    assert (row.note, row.state) == ("Breed: Duroc; lame", "cooled")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,volume\nA,1", "no column headed animal"),
        (b"animal,volume\n", "no samples"),
        (b"animal,dilutoin\nA,1+9", "head it dilution"),
        (b"animal,volume,vol\nA,1,2", "two columns"),
        (b"animal,volume\nA,250,5", "line 2: has a cell with no heading"),
        (b"animal;volume\nA;1.250", "thousands"),
        (b"animal,volume\nA,nan", "plain number"),
        (b"animal,volume\n\nA,-5", "line 3: volume_ml"),
        (b"animal,volume\n,5", "line 2: animal"),
        (b"animal\n2.76E+14", "format the column as text"),
        (b'animal,volume\n"A,1\nB,2', "quotation"),
        (b"animal,dilution\nA,1:10", "line 2: .*two ways"),
        (b"animal,protocol\nA,pig", "line 2: .*not set up"),
        (b"animal\nM\xfcller", "UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (b"animal\n" + b"A\n" * 2001, "over 2,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_whole(worklist, content, cause):
    worklist.load(b"animal\nkept")
    with pytest.raises(InputError, match=cause):
        worklist.load(content)
    assert worklist.waiting() == [Details(animal="kept")]


@given(st.sampled_from(["animal", "x\nanimal;vol", '"animal",']), st.text(",;\t\r\n\"'=a1. \0"))
def test_any_text_is_read_or_refused(header, text):
    with contextlib.suppress(InputError):
        assert read_worklist((header + text).encode())


def test_rows_are_struck_off_one_at_a_time_and_stay_so(worklist, journal):
    def waiting():
        return [row.animal + row.ejaculate for row in Worklist(journal).waiting()]

    worklist.load(b"animal,ejaculate\nA,1\nA,2\nB,\nB,")
    for details in ({"animal": "a", "ejaculate": "2"}, {"animal": "B", "ejaculate": "9"}):
        worklist.started(Details(**details))
    assert waiting() == ["A1", "B"]
    worklist.cancelled(Details(animal="B"))
    assert waiting() == ["A1", "B", "B"]
    for note in (worklist.started, worklist.started, worklist.cancelled):
        note(Details(animal="A", ejaculate="1"))  # the second is a repeat, with no row of its own
    assert waiting() == ["B", "B"]
    worklist.load(b"animal\nX\nY")
    assert waiting() == ["X", "Y"]
    worklist.clear()
    assert waiting() == []
