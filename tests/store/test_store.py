import sqlite3
from datetime import timedelta

import numpy as np
import pytest

from tests.release.records import NOON, record, swimming
from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.store import Store, database, outbox


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


def add(store, **fields):
    return store.add(record(store.new_sample(), **fields))


def test_a_result_comes_back_whole_and_cannot_be_edited(store):
    made = add(store)
    assert store.get(1) == made
    for query in (
        "UPDATE revisions SET record = ''",
        "INSERT INTO revisions SELECT NULL, 1, 1, '', '', ''",
    ):
        with pytest.raises(sqlite3.IntegrityError):
            store.database.rows(query)
    for missing in ((2,), (1, 2), (1, 0), (10**30,)):
        with pytest.raises(InputError):
            store.get(*missing)


def test_a_search_takes_any_text_as_text(store):
    names = ["Ærø 100%", "O'Brien; DROP TABLE samples", "a_b", "axb", "БЫК", "Ame\u0301lie"]
    for name in names:
        add(store, details={"animal": name})
    wanted = {"ærø": [1], "%": [1], "'": [2], "_": [3], "бык": [5], "AMÉLIE": [6], "zz": []}
    assert {text: [s.sample for s in store.search(text)] for text in wanted} == wanted
    assert [s.animal for s in store.search(animal="бык ")] == ["БЫК"]
    add(store, details={"animal": "NL\xa0 7"})
    assert [s.animal for s in store.search(animal="nl\u202f7")] == ["NL 7"]
    assert [s.sample for s in store.search(before=4, limit=2)] == [3, 2]


def test_a_list_shows_the_latest_revision_and_so_does_the_day_of_its_collection(store):
    add(store)
    later = NOON + timedelta(days=1)
    store.new_sample()
    store.add(second := record(1, 2, finished_at=later, details={"animal": "renamed"}))
    assert [(s.revision, s.animal) for s in store.search(day=NOON.date())] == [(2, "renamed")]
    assert (store.day(NOON.date()), store.day(later.date())) == ([second], [])


def test_an_outbox_repeats_until_told_and_never_skips(tmp_path):
    with Store(tmp_path) as store:
        add(store)
        store.outbox("serial")
        second, third = add(store), add(store)
    with Store(tmp_path) as store:
        outbox = store.outbox("serial")
        outbox.done(third)
        assert (outbox.next(), outbox.next(), outbox.waiting()) == (second, second, 2)
        outbox.done(second)
        outbox.done(second)
        assert outbox.next() == third
        outbox.done(third)
        assert outbox.next(0.01) is None


def test_a_field_s_measures_come_back_exactly(store):
    field = swimming(20, 10)
    store.analyses.add(store.new_sample(), 1, 1, field)
    kept, made_for = store.analyses.get(1, 1, 3)
    assert kept.motility.windows.tobytes() == field.motility.windows.tobytes()
    assert np.array_equal(kept.observation.times_s, field.observation.times_s)
    assert (kept.observation.size_px, kept.notices, made_for) == ((1200, 900), field.notices, 1)


def test_a_migration_is_whole_or_not_at_all(tmp_path, monkeypatch):
    with Store(tmp_path) as store:
        made = add(store)
    released, step = database.MIGRATIONS, "ALTER TABLE samples ADD COLUMN breed TEXT"
    monkeypatch.setattr(database, "MIGRATIONS", [*released, f"{step}; SELECT nothing"])
    with pytest.raises(UnavailableError):
        Store(tmp_path)
    monkeypatch.setattr(database, "MIGRATIONS", [*released, step])
    with Store(tmp_path) as store:
        assert store.get(1) == made and store.database.rows("SELECT breed FROM samples")
    monkeypatch.undo()
    with pytest.raises(InputError, match="later vetcasa"):
        Store(tmp_path)


def test_a_damaged_database_is_named_and_left_alone(tmp_path):
    (path := tmp_path / database.FILE_NAME).write_bytes(content := b"not a database" * 100)
    with pytest.raises(InputError, match="samples recover --data-dir"):
        Store(tmp_path)
    assert path.read_bytes() == content


def test_a_host_gets_a_result_after_its_file_unless_files_are_stuck(store, monkeypatch):
    files, serial = store.outbox("files"), store.outbox("serial")
    first, second = add(store).sample, add(store).sample
    monkeypatch.setattr(outbox, "FILES_LEAD_S", 1e9)
    assert serial.next_filed() is None
    files.done(files.next())
    serial.done(sent := serial.next_filed())
    assert sent.sample == first and serial.next_filed() is None
    monkeypatch.setattr(outbox, "FILES_LEAD_S", 0)
    assert serial.next_filed().sample == second
