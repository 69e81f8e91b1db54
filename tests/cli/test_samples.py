import csv
import json

import pytest
from pypdf import PdfReader

from tests.cli.running import refusal, run
from tests.station.benches import analyzer, started, with_fields
from vetcasa.store import Store

HOSTILE = '=1+1,"../<b>'


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    with analyzer(tmp_path_factory.mktemp("data"), lab_name="Γενετική") as running:
        station = running.station
        for animal in ("B1", HOSTILE):
            station.finish(with_fields(station, animal=animal))
        yield station


def samples(station, *arguments):
    return ["samples", *arguments, "--data-dir", station.store.folder]


def test_list_and_show_while_the_service_runs(serving, capfd):
    assert run(*samples(serving, "list")) == 0
    _, second, first = capfd.readouterr().out.splitlines()
    assert second.endswith(HOSTILE) and first.split()[:2] == ["1", "1"]
    assert run(*samples(serving, "show", 2, "--json")) == 0
    shown = json.loads(capfd.readouterr().out)
    assert shown == serving.store.get(2).model_dump(mode="json")
    assert run(*samples(serving, "show", 2)) == 0
    assert f"{shown['values']['total_motility_pct']['value']:.1f}" in capfd.readouterr().out
    assert "no stored result" in refusal(capfd, *samples(serving, "show", 3))


def test_export_in_each_format(serving, tmp_path, capfd):
    assert run(*samples(serving, "export", "--out", tmp_path / "all.CSV", "--decimal-comma")) == 0
    with (tmp_path / "all.CSV").open(encoding="utf-8-sig", newline="") as file:
        assert [row["sample"] for row in csv.DictReader(file, delimiter=";")] == ["1", "2"]
    assert run(*samples(serving, "export", "--search", "b1", "--out", tmp_path / "b.json")) == 0
    assert [each["sample"] for each in json.loads((tmp_path / "b.json").read_text())] == [1]
    assert run(*samples(serving, "export", 2, "--out", tmp_path / "2.pdf")) == 0
    (page,) = PdfReader(tmp_path / "2.pdf").pages
    assert "Γενετική" in page.extract_text() and len(page.images) == 1
    assert "2 samples" in refusal(capfd, *samples(serving, "export", "--out", tmp_path / "x.pdf"))


def test_a_restored_backup_is_whole_and_reuses_no_number(serving, tmp_path, capfd):
    backup, restored = tmp_path / "backup.zip", tmp_path / "restored"
    assert run(*samples(serving, "backup", "--out", backup)) == 0
    assert "in use" in refusal(capfd, *samples(serving, "restore", backup))
    (cut := tmp_path / "cut.zip").write_bytes(backup.read_bytes()[:-50])
    assert "not a whole" in refusal(capfd, "samples", "restore", cut, "--data-dir", restored)
    assert run("samples", "restore", backup, "--data-dir", restored) == 0
    assert "not empty" in refusal(capfd, "samples", "restore", backup, "--data-dir", restored)
    with Store(restored) as store:
        assert store.get(2) == serving.store.get(2) and store.own_name() == store.get(2).analyzer
    with analyzer(restored) as running:
        assert running.station.reanalyse(1, "check").result == serving.store.get(1).result
        assert started(running.station) > 100_000


def test_a_folder_with_no_store_is_refused_and_not_made(tmp_path, capfd):
    assert "no samples" in refusal(capfd, "samples", "list", "--data-dir", tmp_path / "typo")
    assert not (tmp_path / "typo").exists()
