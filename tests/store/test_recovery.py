import csv
import os
import shlex
import shutil
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from datetime import datetime

import pytest

from tests.cli.running import PROGRAM, refusal, run
from tests.conftest import missing
from tests.release.records import blank, record, result
from tests.station.benches import analyzer, with_fields
from tests.store.harm import lose_database, zero_page_with
from tests.waiting import until
from vetcasa.core.errors import InputError
from vetcasa.core.notices import Code, Notice
from vetcasa.release.pools import pool_ejaculates
from vetcasa.service.configuration import Configuration
from vetcasa.service.opening import open_store
from vetcasa.station.delivery import files
from vetcasa.station.delivery.backups import Backups
from vetcasa.station.delivery.files import FileDelivery, FileSettings
from vetcasa.store import Store
from vetcasa.store.backup import back_up, restore
from vetcasa.store.database import FILE_NAME
from vetcasa.store.safekeeping import rotation
from vetcasa.store.safekeeping.checking import find_damage
from vetcasa.store.safekeeping.recovery import recover


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "POLL_S", 0.01)
    return tmp_path / "data"


@contextmanager
def delivering(data, **settings):
    with Store(data) as store, FileDelivery(store, FileSettings(**settings)):
        yield store
        until(lambda: not store.outbox("files").waiting())


def add(store, **fields):
    """Its long warning gives the record pages of its own, which can be found by their text."""
    sample = store.new_sample()
    warning = Notice(next(iter(Code)), f"<{sample}>" * 3000)
    return store.add(record(sample, warnings=[warning], **fields))


def table(folder):
    rows = (csv.DictReader(p.read_text("utf-8-sig").splitlines()) for p in folder.glob("*.csv"))
    return {int(row["sample"]): row for day in rows for row in day}


def everything(data):
    with Store(data) as store:
        samples = store.matching(limit=-1)
        return [store.get(n, revision) for n in samples for revision in store.revisions(n)]


def backups(store, **settings):
    return Backups(store, FileSettings(**settings), "VC-1", set)


def samples(data, *arguments):
    return ["samples", *arguments, "--data-dir", data]


@pytest.mark.parametrize("fault", ["emptied", "deleted", "older"])
def test_a_store_that_is_behind_its_results_is_refused_and_then_recovered(data, fault, capfd):
    with analyzer(data) as running:
        running.station.finish(with_fields(running.station, animal="A"))
        older = (data / FILE_NAME).read_bytes()
        last = running.station.finish(with_fields(running.station, animal="B"))
        until(lambda: len(table(data / "results")) == 2)
    before, clip = everything(data), next(data.glob("footage/2/*/clip*")).read_bytes()
    lose_database(data)
    if fault != "deleted":
        (data / FILE_NAME).write_bytes(older if fault == "older" else b"")
        assert "samples recover" in refusal(
            capfd, *samples(data, "backup", "--out", data.parent / "b")
        )
    for _ in range(2):
        with pytest.raises(InputError, match="vetcasa samples recover"), analyzer(data):
            pass
    assert run(*samples(data, "recover")) == 0 and run(*samples(data, "verify")) == 0
    assert everything(data) == before
    with analyzer(data) as running:
        station = running.station
        with pytest.raises(InputError, match="analyse it again"):
            station.reopen(2, "check")
        again = station.reanalyse(2, "check")
        assert (again.result, again.analyzer) == (last.result, last.analyzer) and again.revision > 2
        assert station.finish(with_fields(station, animal="C")).sample > 100_000
        until(lambda: len(table(data / "results")) == 3)
    assert next(data.glob("footage/2/*/clip*")).read_bytes() == clip


def test_no_result_lives_in_the_log_alone(data, tmp_path):
    with Store(data) as store:
        made = [add(store) for _ in range(6)]
        (killed := tmp_path / "killed").mkdir()
        shutil.copy(data / FILE_NAME, killed)
    assert everything(killed) == made[::-1]


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_reader_leaves_no_result_in_the_log_alone(data, tmp_path, monkeypatch, is_slow):
    monkeypatch.setattr("vetcasa.store.database.READER_WAIT_MS", 1 if is_slow else 60_000)
    with Store(data) as store, Store(data, create=False) as reader:
        add(store), (keeper := backups(store)).look()
        reader.database.rows("BEGIN"), reader.get(1)
        ending = threading.Timer(0.2, reader.database.rows, ["ROLLBACK"])
        if is_slow:
            add(store), ending.start(), ending.join(), keeper.look()
        else:
            ending.start(), add(store)
        (killed := tmp_path / "killed").mkdir()
        shutil.copy(data / FILE_NAME, killed)
        ending.join()
    assert len(everything(killed)) == 2


def test_a_recovery_restores_every_standing_and_tells_no_passing_one(data):
    def pool(store, *parts):
        whole = blank(store.new_sample(), details={"volume_ml": None})
        return store.add(pool_ejaculates([store.get(part) for part in parts], whole, [])).sample

    with delivering(data) as store:
        store.outbox("serial")
        for _ in range(3):
            add(store)
        undone = pool(store, 1, 2)
        backups(store).look()
        store.standings.note_label(store.get(3))
        store.standings.undo_pool(undone, "never mixed")
        pool(store, 1, 3)
        add(store, details={"retest_of": 2}, result=result(motile=5))
        store.add(record(add(store).sample, 2))
    before = everything(data)
    states = {each.standing.state for each in before}
    assert states == {"for_release", "pooled", "recalled", "superseded", "test_only"}
    for has_backup in (True, False):
        lose_database(data)
        done = recover(data)
        assert bool(done.backup) == has_backup and not done.notes
        assert everything(data) == before
        with Store(data) as store:
            told = store.standings.since(0)[-3:]
            assert all(
                each.standing == store.standings.of(each.sample, each.revision) for each in told
            )
        shutil.rmtree(data / "backups", ignore_errors=True)


def test_a_damaged_record_is_named_and_work_goes_on(data, tmp_path, capfd):
    with delivering(data) as store:
        made = [add(store) for _ in range(3)]
        back_up(store, tmp_path / "good.zip")
    with Store(data) as store:
        made.append(add(store))  # it has not been delivered, and is in no backup
    zero_page_with(data, b"<2><2>")
    with delivering(data) as store:
        made.append(add(store))
        (keeper := backups(store)).look()
        assert "sample 2, revision 1: its record is damaged" in keeper.problem
    assert sorted(table(data / "results")) == [1, 2, 3, 4, 5] and not (data / "backups").exists()
    for arguments in (["verify"], ["show", 2], ["backup", "--out", tmp_path / "bad.zip"]):
        assert run(*samples(data, *arguments)) == 2
        assert "sample 2, revision 1" in capfd.readouterr().err
    assert "sample 2," in refusal(capfd, *samples(data, "export", "--out", tmp_path / "all.csv"))
    assert sorted(table(tmp_path)) == [1, 3, 4, 5] and not (tmp_path / "bad.zip").exists()
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.write(data / FILE_NAME, FILE_NAME)
    assert "sample 2," in refusal(
        capfd, *samples(tmp_path / "new", "restore", tmp_path / "bad.zip")
    )
    next(data.glob("results/*/*000004*")).unlink()
    done = recover(data, backup=tmp_path / "good.zip")
    assert [each.with_standing(None) for each in everything(data)[::-1]] == [
        each.with_standing(None) for each in made
    ]
    assert (done.set_aside / FILE_NAME).exists() and run(*samples(data, "verify")) == 0


def test_a_damaged_record_that_waits_holds_up_no_other(data):
    with Store(data) as store:
        store.outbox("files"), add(store), add(store)
    zero_page_with(data, b"<1><1>")
    with delivering(data):
        pass
    assert list(table(data / "results")) == [2]
    assert recover(data).notes == ["sample 1, revision 1 is damaged, and no copy was found"]


def test_two_restores_of_one_backup_share_no_identity(data, tmp_path):
    with analyzer(data) as running:
        station = running.station
        station.finish(with_fields(station, animal="A"))
        still_open = with_fields(station, animal="B")
        back_up(station.store, backup := tmp_path / "backup.zip")
    given = []
    for folder in (data, tmp_path / "one", tmp_path / "two"):
        if folder != data:
            restore(backup, folder)
        with analyzer(folder) as running:
            station = running.station
            given += [station.finish(still_open), station.reanalyse(1, "check")]
            given += [station.store.get(1, 1), station.finish(with_fields(station, animal="C"))]
    assert len({each.edition for each in given}) == len(given)


def test_results_that_were_delivered_after_the_backup_stay_and_are_taken_in(data, tmp_path):
    options = {"analyzer": "VC-1", "files": {"folder": (outside := tmp_path / "outside")}}
    with analyzer(data, **options) as running:
        station = running.station
        sample = with_fields(station, animal="A")
        back_up(station.store, backup := tmp_path / "backup.zip")
        later = [station.finish(sample), station.finish(with_fields(station, animal="B"))]
        until(lambda: len(table(outside)) == 2)
    with (
        pytest.raises(InputError, match=f"--results {outside}"),
        analyzer(tmp_path / "x", **options),
    ):
        pass
    restore(backup, restored := tmp_path / "restored")
    with analyzer(restored, **options) as running:
        station = running.station
        assert station.status().sample is None and everything(restored) == later[::-1]
        station.finish(with_fields(station, animal="C"))
        until(lambda: len(table(outside)) == 3)


@pytest.mark.parametrize("comma", [False, True])
def test_a_file_is_not_replaced_by_one_that_knows_less(tmp_path, data, comma):
    with delivering(data, folder=(stick := tmp_path / "stick")) as store:
        add(store), add(store, result=result(motile=72.5))
        add(store, details={"retest_of": 1}, result=result(motile=5))
    before, rows = {path: path.read_bytes() for path in stick.glob("*/*")}, table(stick)
    with delivering(tmp_path / "older", folder=stick, decimal_comma=comma) as store:
        add(store)
        store.add(record(store.new_sample(), details={"note": "another analyzer of that name"}))
    assert {path: path.read_bytes() for path in before} == before
    assert len(list(stick.glob("*/*"))) == 4
    with delivering(tmp_path / "older", folder=stick) as store:
        store.numbers.skip()
        new = add(store).sample
    after = table(stick)
    assert after.keys() == {1, 2, 3, new} and (after[1], after[3]) == (rows[1], rows[3])


def test_backups_rotate_go_to_the_stick_and_are_enough(data, tmp_path, monkeypatch):
    (stick := tmp_path / "usb").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: path == stick)
    with Store(data) as store:
        keeper = backups(store, usb=stick)
        for _ in range(2):
            add(store), keeper.look()
        assert len(list(data.glob("backups/*"))) == 1
        monkeypatch.setattr(rotation, "EVERY_S", 0)
        for _ in range(rotation.KEPT):
            add(store), keeper.look(), keeper.look()
    for folder in (data, stick / "vetcasa"):
        names = sorted(path.name for path in folder.glob("backups/*"))
        assert names == [f"VC-1_00000{number}.zip" for number in range(2, 7)]
    newest = stick / "vetcasa/backups/VC-1_000006.zip"
    newest.write_bytes(newest.read_bytes().replace(newest.read_bytes()[200:240], bytes(40)))
    done = recover(tmp_path / "new box", results=[stick / "vetcasa"])
    assert (done.backup.name, done.samples) == (
        "VC-1_000005.zip",
        6,
    ) and "passed over" in done.notes[0]


def test_a_read_only_folder_is_listed_and_backed_up(data, tmp_path, program):
    with Store(data) as store:
        add(store)
    mounted = [program("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    mount = 'mount --bind -o ro "$1" "$1"'
    if subprocess.run([*mounted, mount, "sh", data]).returncode:
        missing("this user may not make a mount namespace")
    script = f'{mount} && "$0" samples list --data-dir "$1"'
    script += ' && "$0" samples backup --out "$2" --data-dir "$1"'
    backup = tmp_path / "backup.zip"
    assert b"B1" in subprocess.check_output([*mounted, script, PROGRAM, data, backup])
    assert restore(backup, tmp_path / "new") == 1


@pytest.mark.parametrize("thorough", [False, True])
def test_a_sample_that_is_cancelled_during_a_check_is_no_damage(data, thorough):
    with Store(data) as store:
        for _ in range(2):
            store.database.rows("INSERT INTO analyses VALUES (?, 1, 1, x'00')", store.new_sample())
        damage = find_damage(store, thorough=thorough)
        assert next(damage).source == "sample 1, field 1"
        store.analyses.discard(2, after=0)
        assert not list(damage)


def test_a_new_store_does_not_number_over_its_namesake_s_stick(data, tmp_path, monkeypatch):
    (stick := tmp_path / "usb").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: path == stick)
    monkeypatch.setattr(rotation, "EVERY_S", 0)
    with delivering(tmp_path / "lost", folder=stick / "vetcasa") as store:
        made = [add(store, analyzer="VC-1") for _ in range(2)]
        backups(store, usb=stick).look()
    options = {"camera": {"kind": "replay", "files": [__file__]}, "files": {"usb": stick}}
    with (
        pytest.raises(InputError, match=f"a name of its own.*--results {stick}"),
        open_store(Configuration(analyzer="VC-1", **options), data),
    ):
        pass
    with open_store(Configuration(analyzer="VC-2", **options), data) as store:
        add(store, analyzer="VC-1", details={"animal": "another"})
        (keeper := backups(store, usb=stick)).look()
        assert f"{made[1].sample:06}_r1" in keeper.problem
    assert len(list(stick.glob("vetcasa/backups/*"))) == 1


def test_a_backup_of_another_store_does_not_replace_its_results(data, tmp_path):
    with Store(other := tmp_path / "other") as store:
        add(store, analyzer="VC-1"), add(store, analyzer="VC-1")
        backups(store).look()
    with Store(data) as store:
        made = add(store, analyzer="VC-1", details={"animal": "another"})
    with pytest.raises(InputError, match="another store"):
        recover(data, backup=next(other.glob("backups/*")))
    done = recover(data, results=[other])
    assert "another store" in done.notes[0]
    assert [each.with_standing(None) for each in everything(data)] == [made.with_standing(None)]


def test_a_recovery_keeps_what_came_after_the_backup_and_reached_no_file(data):
    with Store(data) as store:
        parts, whole = (
            [add(store), add(store)],
            blank(store.new_sample(), details={"volume_ml": None}),
        )
        pool = store.add(pool_ejaculates(parts, whole, [])).sample
        backups(store).look()
        store.standings.undo_pool(pool, "never mixed")
        store.clock.set(datetime(2090, 6, 1))
    before = everything(data)
    recover(data)
    assert everything(data) == before
    with Store(data) as store:
        assert store.clock.read()[0].year == 2090
        backups(store).look()
    lose_database(data)
    recover(data)
    with Store(data) as store:
        assert store.clock.read()[1] == "unset"


def test_the_clip_of_a_lost_sample_is_no_longer_known(data):
    with Store(data) as store:
        for key in ("inbox a", "inbox b"):
            store.answered(key, add(store).sample)
    zero_page_with(data, b"<1><1>")
    recover(data)
    with Store(data) as store:
        assert (store.answer("inbox a"), store.answer("inbox b")) == (None, 2)


def test_a_log_whose_database_is_gone_is_kept(data):
    with delivering(data) as store:
        add(store)
    lose_database(data)
    (data / f"{FILE_NAME}-wal").write_bytes(b"pages")
    assert (recover(data).set_aside / f"{FILE_NAME}-wal").read_bytes() == b"pages"


def test_a_backup_does_not_fill_the_stick_and_waits_after_a_failure(data, tmp_path, monkeypatch):
    (stick := tmp_path / "usb").mkdir()
    mounted, usage, free = [stick], shutil.disk_usage, {stick: 1000}
    monkeypatch.setattr(os.path, "ismount", mounted.__contains__)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: usage(path)._replace(free=free.get(path, 10**12))
    )
    with Store(data) as store:
        add(store)
        (keeper := backups(store, usb=stick)).look()
        free.clear(), keeper.look()
        assert "the stick has no room" in keeper.problem and not list(stick.iterdir())
        mounted.clear(), keeper.look(), mounted.append(stick), keeper.look()
        assert keeper.problem is None and list(stick.glob("vetcasa/backups/*.zip"))


@pytest.mark.parametrize("fault", ["cut", "deleted"])
@pytest.mark.parametrize("command", ["list", "verify", "restore"])
def test_the_command_in_a_refusal_brings_every_sample_back(data, fault, command, capfd):
    data, backup = data.with_name("lab data"), data.with_name("early.zip")
    with delivering(data) as store:
        add(store)
        back_up(store, backup)
        add(store)
    before = everything(data)
    if fault == "cut":
        os.truncate(data / FILE_NAME, 10_000)
    else:
        (data / FILE_NAME).unlink()
    said = refusal(capfd, *samples(data, command, *[backup] * (command == "restore")))
    subprocess.run([PROGRAM, *shlex.split(said.partition("run: vetcasa ")[2])], check=True)
    assert everything(data) == before


def test_recovering_a_mistyped_folder_does_not_make_it(data, capfd):
    assert "--data-dir" in refusal(capfd, *samples(data, "recover"))
    assert not data.exists()


def test_verify_tells_of_footage_that_was_deleted_by_hand(data, capfd):
    with delivering(data) as store:
        add(store)
        (data / "footage/1/field-1").mkdir(parents=True)
        store.footage.recount()
        assert store.footage.missing() == []
    shutil.rmtree(data / "footage")
    said = subprocess.check_output([PROGRAM, *samples(data, "verify")], text=True)
    assert "the footage of 1 sample has been deleted" in said


@pytest.mark.parametrize("cut", [0, 1])
def test_one_whole_copy_is_enough_to_learn_the_analyzers_name(data, tmp_path, cut):
    copies = [tmp_path / "disk", tmp_path / "stick"]
    with delivering(data, folder=copies[0]) as store:
        made = add(store)
    shutil.copytree(*copies, ignore=shutil.ignore_patterns("backups"))
    shutil.rmtree(copies[0] / "backups", ignore_errors=True)
    (damaged,) = copies[cut].glob("*/*.json")
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert recover(tmp_path / "new", results=copies).results == 1
    assert everything(tmp_path / "new") == [made]
