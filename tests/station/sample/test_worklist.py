import contextlib
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.station.benches import analyzer, started
from vetcasa.core.errors import InputError
from vetcasa.formats.worklist import read_worklist
from vetcasa.results.entered import Details, Entries
from vetcasa.serial_link.verbs import Amend, Start
from vetcasa.station.sample.worklist import Imported, Worklist
from vetcasa.station.setup.setup import Setup
from vetcasa.store import Store

EXPECTED = [
    Details(animal="007", ejaculate="1-2", volume_ml=250.5, dilution="1+9"),
    Details(animal="Ж, Jr", volume_ml=180),
]


@pytest.fixture
def worklist(tmp_path):
    with Store(tmp_path) as store:
        yield Worklist(store, Setup(store.journal).checked)


@pytest.fixture
def station(tmp_path):
    with analyzer(tmp_path) as running:
        running.station.cancel(started(running.station))
        yield running.station


def loaded(worklist, content):
    worklist.load(content)
    return [*worklist.waiting().values()]


def names(station):
    return [row.animal + row.ejaculate for row in station.worklist.waiting().values()]


def run(station, **details):
    sample = started(station, **details)
    station.enter(sample, Entries(concentration_m_per_ml=500))
    return station.finish(sample)


@pytest.mark.parametrize(
    "text",
    [
        'animal,ejaculate,volume_ml,dilution\n007,1-2,250.5,1+9\n"Ж, Jr",,180,\n',
        "\ufeffAnimal;Ejaculate;Volume (mL);Dilution\r\n007;1-2;250,5;1+9\r\n"
        "Ж, Jr;;1,8E+02;\r\n;;;\r\nTotal;3;430,5;\r\n",
        "sep=;\nBoar;;;\n\nSire ID;Ejaculate No.;Vol;Dilution;\n"
        "'007;'1-2;250,5 ml;1+9;\nЖ, Jr;;180",
        '"DILUTION"\t"Ear tag"\tejaculate\tvolume\r1+9\t="007"\t 1-2 \t250.5\r\tЖ, Jr\t\t180\r',
    ],
)
def test_as_spreadsheets_save_it(worklist, text):
    assert loaded(worklist, text.encode()) == EXPECTED


def test_other_columns_join_the_note(worklist):
    (row,) = loaded(worklist, b"animal,Line,State,notes\nA,Duroc,Cooled,lame")
    assert (row.note, row.state) == ("Line: Duroc; lame", "cooled")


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
    assert worklist.waiting() == {0: Details(animal="kept")}


@given(st.sampled_from(["animal", "x\nanimal;vol", '"animal",']), st.text(",;\t\r\n\"'=a1. \0"))
def test_any_text_is_read_or_refused(header, text):
    with contextlib.suppress(InputError):
        assert read_worklist((header + text).encode())


def test_a_host_s_sample_gets_its_row_s_values_wherever_it_gives_none(station):
    station.worklist.load(b"animal,protocol,volume,dilution,batch\nA,Quick,7,1+29,L1")
    Start(animal="a", batch="L2").run(station, "key")
    details = station.draft().details
    assert (details.volume_ml, details.dilution, details.batch) == (7, "1+29", "L2")
    assert names(station) == []


def test_a_value_that_the_operator_saw_and_emptied_stays_empty(station):
    station.worklist.load(b"animal,volume\nB,7\nB,8")
    station.start(Details(animal="B", protocol="quick"), row=1)
    assert station.draft().details.volume_ml is None
    assert [row.volume_ml for row in station.worklist.waiting().values()] == [7]


def test_the_row_that_is_struck_off_follows_the_sample_s_names(station):
    def correct(row=None, **changes):
        station.amend(sample, lambda old: old.model_copy(update=changes), row=row)
        return names(station)

    station.worklist.load(b"animal,ejaculate,volume\nA,1,7\nA,2,8\nB,,9")
    sample = started(station, animal="A", ejaculate="2")
    assert correct(volume_ml=8.5) == ["A1", "B"]
    assert correct(animal="B") == ["A1", "A2", "B"]  # the sample has not had B's volume
    assert correct(animal="A", ejaculate="1", row=0) == ["A2", "B"]
    assert correct(animal="B", volume_ml=9.0) == ["A1", "A2"]
    station.cancel(sample)
    assert names(station) == ["A1", "A2", "B"]


def test_a_host_that_corrects_the_animal_keeps_no_value_of_the_wrong_row(station):
    station.worklist.load(b"animal,protocol,volume\nA,quick,7\nB,quick,3")
    sample = Start(animal="A").run(station, "start")["sample"]
    Amend(sample=sample, ejaculate="2").run(station, "the same row")
    with pytest.raises(InputError, match="has the volume_ml of A's row"):
        Amend(sample=sample, animal="B").run(station, "slip")
    Amend(sample=sample, animal="B", volume_ml=3).run(station, "right")
    assert (station.draft().details.volume_ml, names(station)) == (3, ["A"])


def test_a_fresh_ejaculate_takes_its_own_row_before_a_retest_s(station):
    tested = run(station, animal="A").sample
    station.worklist.load(f"animal,volume,retest_of\nA,,{tested}\nA,7,".encode())
    details = run(station, animal="A").details
    assert (details.retest_of, details.volume_ml) == (None, 7)


def test_a_retest_takes_no_fresh_ejaculate_s_row(station):
    tested = run(station, animal="A").sample
    station.worklist.load(b"animal,volume\nA,7")
    assert run(station, animal="A", retest_of=tested, state="thawed").details.volume_ml is None
    assert names(station) == ["A"]


def test_a_second_import_adds_to_the_list_and_brings_back_only_another_day_s_rows(station):
    worklist, clock = station.worklist, station.store.clock
    worklist.load(b"animal,volume\nA,1\nB,2\nC,3")
    run(station, animal="A")
    assert worklist.load(b"animal,volume\nA,1\nB,5\nD,4") == Imported(1, 1, 1)
    assert [row.volume_ml for row in worklist.waiting().values()] == [5, 3, 4]
    worklist.clear()
    assert worklist.load(b"animal\nA") == Imported(0, 0, 1)
    clock.set(clock.read()[0] + timedelta(days=1))
    assert worklist.load(b"animal\nA") == Imported(1, 0, 0)


def test_a_protocol_that_a_row_waits_for_is_not_removed(station):
    station.worklist.load(b"animal,protocol\nA,quick")
    with pytest.raises(InputError, match="used by A on the worklist"):
        station.setup.remove("protocol", "quick")
