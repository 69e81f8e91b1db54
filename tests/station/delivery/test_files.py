import csv
import errno
import io
import os
import re
from datetime import timedelta

import pytest

from tests.release.records import NOON, record, result
from tests.waiting import until
from vetcasa.release.record import Record
from vetcasa.reporting.daily import CsvSettings, daily_csv
from vetcasa.reporting.file_names import record_stem
from vetcasa.station.delivery import files
from vetcasa.station.delivery.files import FileDelivery, FileSettings
from vetcasa.store import Store

DAY = "VC-1_2026-03-04.csv"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "RETRY_S", 0.01)
    monkeypatch.setattr(files, "POLL_S", 0.01)
    with Store(tmp_path / "data") as store:
        yield store


def add(store, **fields):
    store.add(made := record(store.new_sample(), **fields))
    return made


def delivered(store, channel="files"):
    until(lambda: not store.outbox(channel).waiting())


def rows(content, delimiter=","):
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig")), delimiter=delimiter))


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("comma", "delimiter", "motile"), [(False, ",", "72.5"), (True, ";", "72,5")]
)
def test_the_table_in_both_locales(comma, delimiter, motile):
    details = {"animal": "007", "ejaculate": "1-2", "batch": "=1+1", "note": 'Жук; a, "b"'}
    made = record(result=result(motile=72.5, concentration=None), details=details)
    (row,) = rows(daily_csv([made], CsvSettings(decimal_comma=comma)), delimiter)
    assert [row[name] for name in details] == ["'007", "'1-2", "'=1+1", 'Жук; a, "b"']
    assert (row["total_motility_pct"], row["dilution"]) == (motile, "1+9")
    assert (row["concentration_m_per_ml"], row["doses"], row["verdict"]) == ("", "", "incomplete")


@pytest.mark.parametrize(
    ("name", "written"), [("1. Mai", "'1. Mai"), ("Wahr", "'Wahr"), ("Marcus 3", "Marcus 3")]
)
def test_names_that_another_language_reads_as_values_stay_text(name, written):
    (row,) = rows(daily_csv([record(details={"animal": name})], CsvSettings()))
    assert row["animal"] == written


def test_each_revision_has_a_file_and_the_table_only_the_latest(store):
    with FileDelivery(store, FileSettings()):
        add(store)
        add(store)
        delivered(store)
        store.add(record(1, 2, result=result(motile=20)))
        add(store, started_at=NOON + timedelta(days=1))
        delivered(store)
    folder = store.folder / "results"
    assert listing(folder) == [
        *(f"2026-03-04/VC-1_00000{name}.json" for name in ("1_r1_B1", "1_r2_B1", "2_r1_B2")),
        *("2026-03-05/VC-1_000003_r1_B3.json", DAY, "VC-1_2026-03-05.csv"),
    ]
    assert Record.model_validate_json((folder / listing(folder)[0]).read_bytes()) == store.get(1, 1)
    table = [(row["sample"], row["verdict"]) for row in rows((folder / DAY).read_bytes())]
    assert table == [("1", "fail"), ("2", "pass")]


@pytest.mark.parametrize("name", ["../../x", 'a:b*?"<>|\\', "CON", "Жук", "x.", "É" * 80])
def test_file_names_suit_fat(name):
    stem = record_stem(record(7, details={"animal": name}, analyzer=name))
    assert re.fullmatch(r"([\w-]{1,40}_)?000007_r1(_[\w-]{1,40})?", stem, re.A)


def test_an_empty_mount_point_is_an_absent_stick_and_is_caught_up(store, tmp_path, monkeypatch):
    (stick := tmp_path / "usb").mkdir()
    with FileDelivery(store, FileSettings(usb=stick)) as delivery:
        add(store)
        add(store)
        delivered(store)
        until(lambda: delivery.problem)
        assert "stick named VETCASA" in delivery.problem and not any(stick.iterdir())
    with FileDelivery(store, FileSettings(usb=stick)) as delivery:
        monkeypatch.setattr(os.path, "ismount", lambda path: path == stick)
        delivered(store, "usb")
        until(lambda: delivery.problem is None)
    assert listing(stick / "vetcasa") == listing(store.folder / "results")
    assert len(rows((stick / "vetcasa" / DAY).read_bytes())) == 2


def test_a_stick_pulled_during_the_write_has_not_had_the_result(store, tmp_path, monkeypatch):
    (stick := tmp_path / "usb").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda _: not (stick / "vetcasa").exists())
    with FileDelivery(store, FileSettings(usb=stick)) as delivery:
        add(store)
        until(lambda: delivery.problem)
    assert store.outbox("usb").waiting() == 1


def test_a_full_disk_leaves_the_old_table_whole_and_nothing_partial(store, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder = store.folder / "results"
    with FileDelivery(store, FileSettings()) as delivery:
        add(store)
        delivered(store)
        before = {name: (folder / name).read_bytes() for name in listing(folder)}
        monkeypatch.setattr(os, "fsync", full)
        add(store)
        until(lambda: "No space" in (delivery.problem or ""))
    assert {name: (folder / name).read_bytes() for name in listing(folder)} == before
    monkeypatch.undo()

    # What a kill would leave behind goes when the result is written again.
    (folder / f".{DAY}.part").write_text("sample,rev")
    with FileDelivery(store, FileSettings()):
        delivered(store)
    assert len(listing(folder)) == 3 and len(rows((folder / DAY).read_bytes())) == 2
