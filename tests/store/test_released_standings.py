"""What version 0.1.0 released twice gets its standing. Never make that backup again.

Every sample but 3 passed. 3 is a retest of 2, a retest of 1. 4 and 5 are one ejaculate, and 6 was
revised a month later. On that later day, 7 and 10 are one ejaculate, which went into the pools 9
and 12 under one name; 13 and 14 are two of one animal; and 15 is reopened.
"""

from datetime import date
from pathlib import Path

from tests.station.benches import analyzer
from vetcasa.store import Store
from vetcasa.store.backup import restore

STATES = [
    *("recalled", "test_only", "test_only", "superseded", "for_release", "for_release"),
    *("pooled", "pooled", "for_release", "pooled", "pooled", "held"),
    *("for_release", "for_release", "under_correction"),
]


def states(store):
    return [row.standing.state for row in reversed(store.search())]


def test_the_standings_are_right_before_and_after_the_first_start(tmp_path):
    assert restore(Path(__file__).with_name("released-standings.zip"), tmp_path) == 15
    with Store(tmp_path) as store:
        assert states(store) == STATES and store.get(6, 1).standing.state == "superseded"
        doses = [record.released_doses for record in store.day(date(2026, 5, 4))]
        assert doses == [None] * 4 + [200, 200]
    for _ in range(2):
        with analyzer(tmp_path, analyzer="VC-1") as running:
            store = running.station.store
            assert states(store) == STATES
            assert store.outbox("serial").waiting() == 7  # 1, 15, the four parts and pool 12
    with analyzer(tmp_path, analyzer="VC-1") as running:
        running.station.unpool(9, "it was not mixed")
        running.station.cancel(15)
        now = states(running.station.store)
    assert [now[sample - 1] for sample in (7, 8, 12, 15)] == ["pooled", *["for_release"] * 3]
