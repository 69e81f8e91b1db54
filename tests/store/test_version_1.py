"""A backup from the first version must always restore. Never make that file again.

Its footage is simulated: two fields of 112 by 96 µm, half a second each.
"""

from pathlib import Path

import pytest

from tests.station.benches import analyzer
from vetcasa.reporting.sheet import sample_pdf
from vetcasa.results.entered import Details, Entries
from vetcasa.store.backup import restore

NAMES = ("concentration_m_per_ml", "total_motility_pct", "vcl_um_s", "normal_forms_pct")


@pytest.fixture
def station(tmp_path):
    assert restore(Path(__file__).with_name("version-1.zip"), tmp_path) == 3
    with analyzer(tmp_path, scales=[], analyzer="VC-1") as running:
        yield running.station


def told(record):
    values = [record.values[name].value if name in record.values else None for name in NAMES]
    return [*values, record.verdict.outcome, record.doses.count, record.doses.extender_ml]


def test_the_results_and_their_footage(station):
    store = station.store
    assert told(store.get(1, 1)) == [743.4, 51.8, 118.6, None, "incomplete", 185, 41.25]
    assert told(revised := store.get(1)) == [794.6, 54.9, 118.6, 80, "pass", 198, 44.5]
    assert told(store.get(2)) == [1000, None, None, 90, "pass", 200, 46]
    assert told(pool := store.get(3)) == [885.9, None, None, 85, "pass", 398, 90.5]
    assert [(part.sample, part.revision) for part in pool.pooled_from] == [(1, 2), (2, 1)]
    assert (revised.reason, store.pool_of(1)) == ("corrected", 3)
    assert [mark.kind for mark in revised.fields[0].marks] == ["false", "missed", "missed"]
    assert revised.entries.tally == {"normal": 80, "bent_tail": 15, "proximal_droplet": 5}
    assert [found.animal for found in store.search()] == ["Pool", "B2", "Ærø 1"]

    field = station.review.field(1, 1)
    assert field.motility.cells_per_frame == pytest.approx(14.533, abs=0.001)
    assert len(field.observation.tracks.points) == 218
    assert sum(int(frame.pixels.sum()) for frame in station.review.clip(1, 1)) == 20_210_638
    assert b"/DCTDecode" in sample_pdf(revised, lab_name="", picture=station.review.picture(1))


def test_the_set_up_and_the_work_in_hand(station):
    changes = [(change.kind, change.name) for change in station.setup.changes()]
    assert changes == [
        *(("reference", "lot 4"), ("protocol", "stud")),
        *(("chamber", "own-20"), ("scale", "10x")),
    ]
    assert station.setup.chamber("own-20").correction_factor == 1.1
    assert station.setup.protocol("stud").dose.cells_millions == 20
    assert [each.targets for each in station.daily_check.references()] == [{NAMES[0]: 35}]
    assert [row.animal for row in station.worklist.waiting().values()] == ["B4"]
    outbox = station.store.outbox("serial")
    sent = []
    while record := outbox.next():
        sent.append((*record.edition, record.standing.state))
        outbox.done(record)
    waiting = [(1, 2, 0, "pooled"), (2, 1, 0, "pooled"), (3, 1, 0, "for_release")]
    update = station.store.numbers.unused(1, 1)
    assert sorted(sent[3:]) == [(1, 2, update, "pooled"), (2, 1, update, "pooled")]
    assert sent[:3] == waiting and update > 0

    assert told(station.draft()) == [610.4, 58.1, 128.3, None, "incomplete", 183, 39.75]
    station.enter(4, Entries(tally={"normal": 100}))
    assert station.finish(4).verdict.outcome == "pass"
    assert station.reanalyse(4, "check").result.frames == 15
    next_one = Details(animal="B4", protocol="stud")
    assert station.start(next_one, key="start 1") == 1 and station.start(next_one) >= 100_005


def test_an_old_result_is_sent_again_only_when_its_standing_changes(station):
    def sent_after(act):
        cursor = station.store.standings.since(0)[-1].cursor
        act()
        changes = station.store.standings.since(cursor)
        return [(each.sample, each.standing.state) for each in changes if each.sample <= 3]

    def retest():
        sample = station.start(Details(animal="Pool", protocol="stud", retest_of=3, state="thawed"))
        station.enter(sample, Entries(tally={"normal": 100}))
        assert station.finish(sample).verdict.outcome == "pass"

    station.cancel(4)
    assert sent_after(retest) == []
    undone = sent_after(lambda: station.unpool(3, "not mixed"))
    assert undone == [(3, "superseded"), (1, "for_release"), (2, "for_release")]
