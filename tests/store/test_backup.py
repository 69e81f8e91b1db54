import zipfile
from datetime import datetime, timedelta, timezone

import pytest

from vetcasa.store import Store, clock
from vetcasa.store.backup import back_up, restore


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "old") as store:
        yield store


def restored(store):
    back_up(store, path := store.folder.with_name("backup.zip"))
    restore(path, folder := store.folder.with_name("new"))
    return Store(folder)


def test_a_backup_from_before_the_first_sample_reuses_no_number(store):
    with restored(store) as new:
        assert new.new_sample() > 100_000


def test_one_machine_s_clock_error_is_not_corrected_on_another(store, monkeypatch):
    now = datetime(2030, 6, 1, 12, tzinfo=timezone(timedelta(hours=5, minutes=45)))
    monkeypatch.setattr(clock, "system_s", (now - timedelta(days=400)).timestamp)
    store.clock.set(now)
    monkeypatch.setattr(clock, "system_s", (now + timedelta(days=1)).timestamp)
    monkeypatch.setattr(clock, "uptime", lambda: ("another boot", 20.0))
    with restored(store) as new:
        moment, state = new.clock.read()
        assert (moment.isoformat(), state) == ("2030-06-02T12:00:00+05:45", "unset")
        new.clock.set(moment)
        assert new.clock.read() == (moment, "ok")


def test_a_backup_without_footage_leaves_the_inbox_s_clips_out_too(store, tmp_path):
    store.own_name(), store.new_sample()
    for name in ("inbox/done/sample-1/a.avi", "footage/1/field-1/clip.avi", "results/a.json"):
        (store.folder / name).parent.mkdir(parents=True)
        (store.folder / name).touch()
    back_up(store, tmp_path / "backup.zip", with_footage=False)
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        assert archive.namelist() == ["vetcasa.sqlite", "results/a.json"]
