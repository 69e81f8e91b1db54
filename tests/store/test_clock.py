from datetime import datetime, timedelta, timezone

import pytest

from vetcasa.core.errors import InputError
from vetcasa.store import Store, clock

NOON = datetime(2030, 6, 1, 12, tzinfo=timezone.utc)


@pytest.fixture
def boot(tmp_path, monkeypatch):
    """Switches the analyzer on, with its system clock at some time."""
    stores = []

    def boot(system_time):
        monkeypatch.setattr(clock, "system_s", system_time.timestamp)
        monkeypatch.setattr(clock, "uptime", lambda: (str(len(stores)), 20.0))
        stores.append(Store(tmp_path))
        return stores[-1]

    yield boot
    for store in stores:
        store.database.close()


def test_an_unset_clock_is_told_until_set_and_again_after_a_boot(boot):
    epoch = datetime(1970, 1, 2, tzinfo=timezone.utc)
    store = boot(epoch)
    assert store.clock.read()[1] == "unset"
    store.clock.set(NOON)
    assert store.clock.read() == (NOON, "ok")
    assert boot(epoch).clock.read()[1] == "unset"
    assert boot(later := NOON + timedelta(days=1)).clock.read() == (later, "ok")


def test_a_clock_that_went_back_is_not_trusted_for_catching_up(boot):
    boot(NOON).clock.remember()
    store = boot(NOON - timedelta(minutes=5))
    assert (store.clock.read()[1], store.new_sample()) == ("backward", 1)
    store.clock.remember()
    store = boot(NOON + timedelta(hours=1))
    assert (store.clock.read()[1], store.new_sample()) == ("backward", 2)
    store.clock.set(NOON - timedelta(days=1))
    assert store.clock.read()[1] == "ok"


def test_a_correction_and_its_zone_last_across_boots(boot):
    zone = timezone(timedelta(hours=5, minutes=45))
    boot(NOON).clock.set((NOON + timedelta(minutes=7)).astimezone(zone))
    store = boot(NOON + timedelta(days=1))
    assert store.clock.read()[0].isoformat() == "2030-06-02T17:52:00+05:45"
    store.clock.set(datetime(2030, 6, 2, 18))
    assert store.clock.read()[0].isoformat() == "2030-06-02T18:00:00+05:45"


def test_once_set_it_ignores_steps_of_the_system_clock(boot, monkeypatch):
    store = boot(NOON)
    store.clock.set(NOON)
    monkeypatch.setattr(clock, "system_s", lambda: NOON.timestamp() - 3600)
    assert store.clock.read() == (NOON, "ok")


@pytest.mark.parametrize("year", [1, 1999, 2100, 9999])
def test_an_absurd_time_is_refused(boot, year):
    with pytest.raises(InputError, match="present date"):
        boot(NOON).clock.set(NOON.replace(year=year))
