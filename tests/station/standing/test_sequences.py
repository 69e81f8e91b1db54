"""Random work at the bench and over serial. The test alone knows which semen is which."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from tests.station.standing.laboratory import MORNING, Laboratory, entries, words
from vetcasa.core.errors import InputError
from vetcasa.reporting.label import label_pdf
from vetcasa.reporting.sheet import sample_pdf
from vetcasa.reporting.slip import slip_lines
from vetcasa.results.entered import Entries
from vetcasa.serial_link.astm_records import records

OUTCOMES = ["pass"] * 6 + ["hold", "fail"]
STEPS = {
    **{"finish": 6, "remeasure": 3, "label": 2, "revise": 2, "reopen": 1},
    **{"pool": 5, "unpool": 2, "retest": 3, "restart": 0.5, "midnight": 1.5},
}


@dataclass(eq=False)
class Ejaculate:
    animal: str
    name: str
    night: int
    volume_ml: int
    samples: list = field(default_factory=list)
    retests: list = field(default_factory=list)


class Work:
    """The clock stands shortly before or after a midnight, so that remeasuring crosses it."""

    def __init__(self, laboratory, seed):
        self.lab, self.random = laboratory, random.Random(seed)
        self.ejaculates, self.pools, self.taken = [], {}, Counter()
        self.semen, self.outcome, self.day, self.printed = {}, {}, {}, {}
        self.open, self.night = None, 0
        self.now = MORNING.replace(hour=23, minute=30)
        laboratory.station.set_clock(self.now)

    def step(self):
        (name,) = self.random.choices(list(STEPS), STEPS.values())
        if self.open and name in ("finish", "remeasure", "revise", "reopen", "retest"):
            name = "close"
        if getattr(self, name)() is not False:
            self.taken[name] += 1

    def ask(self, verb, act, **content):
        return self.lab.host.ask(verb, **content) if self.random.random() < 0.5 else act()

    def measured(self, semen, **details):
        outcome, by_host = self.random.choice(OUTCOMES), self.random.random() < 0.5
        sample = self.lab.measure(semen[0].animal, outcome, by_host=by_host, **details)
        self.semen[sample], self.outcome[sample], self.day[sample] = semen, outcome, self.now.date()
        return sample

    def finish(self):
        animal = f"B{self.random.randrange(3)}"
        # After a midnight, the numbers go on from the evening's. They start again the next night.
        earlier = [e for e in self.ejaculates if e.animal == animal and e.night >= self.night - 1]
        name = min(set(range(1, 99)) - {int(each.name) for each in earlier})
        self.ejaculates.append(Ejaculate(animal, str(name), self.night, self.random.randint(2, 9)))
        self.remeasure(self.ejaculates[-1])

    def remeasure(self, ejaculate=None):
        recent = [each for each in self.ejaculates if each.night == self.night]
        if not recent:
            return False
        ejaculate = ejaculate or self.random.choice(recent)
        last = max(
            (e for e in recent if e.animal == ejaculate.animal), key=lambda e: e.samples[-1:]
        )
        is_unnamed = last is ejaculate and ejaculate.samples and self.random.random() < 0.5
        details = {"ejaculate": "" if is_unnamed else ejaculate.name}
        ejaculate.samples.append(
            self.measured([ejaculate], volume_ml=ejaculate.volume_ml, **details)
        )
        return None

    def retest(self):
        if not self.semen:
            return False
        tested = self.random.choice(list(self.semen))
        sample = self.measured(self.semen[tested], retest_of=tested, state="thawed")
        for ejaculate in self.semen[tested]:
            ejaculate.retests.append(sample)
        return None

    def label(self):
        if not self.semen:
            return False
        record = self.lab.station.label(self.random.choice(list(self.semen)))
        if record.is_for_release:
            self.printed[record.sample, record.revision] = record.doses.count
        return None

    def reopen(self):
        with suppress(InputError, IndexError):
            sample = self.random.choice(list(self.semen))
            station = self.lab.station
            self.ask("REOPEN", lambda: station.reopen(sample, "why"), sample=sample, reason="why")
            self.open = sample
            return None
        return False

    def revise(self):
        return self.reopen() is not False and self.close(cancels=False)

    def close(self, cancels=None):
        sample, station, self.open = self.open, self.lab.station, None
        if cancels is None and self.random.random() < 0.5:
            return self.ask("CANCEL", lambda: station.cancel(sample), sample=sample)
        self.outcome[sample] = self.random.choice(OUTCOMES)
        station.enter(sample, Entries(**entries(self.outcome[sample])))
        return self.ask("FINISH", lambda: station.finish(sample), sample=sample)

    def pool(self):
        free = [n for n in self.expected() if n not in self.pools]
        choices = free if self.random.random() < 0.75 else list(self.semen)
        if len(choices) < 2:
            return False
        parts = self.random.sample(choices, self.random.randint(2, min(3, len(choices))))
        batch = f"L-{len(self.semen)}"
        try:
            act = lambda: {"sample": self.lab.pool(*parts, batch=batch)}  # noqa: E731
            pool = self.ask("POOL", act, samples=parts, animal=batch, batch=batch)["sample"]
        except InputError:
            assert not set(parts) <= set(free)
            return False
        assert set(parts) <= set(free)
        self.pools[pool], self.outcome[pool] = True, "pass"
        self.semen[pool] = [self.semen[part][0] for part in parts]
        self.day[pool] = min(self.day[part] for part in parts)
        return None

    def unpool(self):
        if not (standing := [pool for pool, stands in self.pools.items() if stands]):
            return False
        pool, station = self.random.choice(standing), self.lab.station
        self.ask("UNPOOL", lambda: station.unpool(pool, "why"), sample=pool, reason="why")
        self.pools[pool] = False
        return None

    def restart(self):
        self.lab.restart()

    def midnight(self):
        if self.now.hour == 0:
            self.now, self.night = self.now.replace(hour=23, minute=30), self.night + 1
        else:
            self.now += timedelta(minutes=40)
        self.lab.station.set_clock(self.now)

    def is_sound(self, ejaculate):
        retests = [self.outcome[sample] for sample in ejaculate.retests]
        last = [self.outcome[ejaculate.samples[-1]], *retests[-1:]]
        return "fail" not in retests and set(last) == {"pass"}

    def expected(self):
        """The doses that may leave, by sample."""
        pools = [pool for pool, stands in self.pools.items() if stands]
        pooled = {ejaculate for pool in pools for ejaculate in self.semen[pool]}
        own = [each.samples[-1] for each in self.ejaculates if each not in pooled]
        return {
            sample: 50 * sum(each.volume_ml for each in self.semen[sample])
            for sample in (*own, *pools)
            if sample != self.open and all(map(self.is_sound, self.semen[sample]))
        }


class Inspector:
    def __init__(self, work):
        self.work, self.lab = work, work.lab
        self.held, self.read, self.seen, self.states = {}, 0, set(), set()

    def check(self):
        lab, expected = self.lab, self.work.expected()
        lab.deliver()
        self.follow_the_host()
        listed = {row.sample: row for row in lab.store.search(limit=-1)}
        in_tables = [(int(r["sample"]), day, r) for day, rows in lab.tables().items() for r in rows]
        assert sorted(sample for sample, *_ in in_tables) == sorted(self.work.semen)
        files = lab.files()
        for sample, table_day, row in in_tables:
            record = lab.store.get(sample)
            day, doses = str(self.work.day[sample]), expected.get(sample)
            told = record.standing.state, day, doses
            summary, (folder, filed) = listed[sample], files[sample, record.revision]
            assert told == (record.standing.state, str(record.day), record.released_doses)
            assert told == (summary.standing.state, str(summary.day), summary.released_doses)
            assert told == (row["standing"], table_day, int(row["doses"] or 0) or None)
            assert told == (filed.standing.state, folder, filed.released_doses)
            assert told == from_host(self.held[sample, record.revision])
            self.states.add(told[0])
            if record.edition not in self.seen:
                self.seen.add(record.edition)
                assert told == from_host(lab.host.ask("GET", sample=sample))
                check_papers(record, *told)
        for (sample, revision), (_, filed) in files.items():
            if revision < listed[sample].revision:
                assert filed.standing.state == self.held[sample, revision]["standing"]
                assert filed.standing.state == "superseded"
        for (sample, revision), doses in self.work.printed.items():
            record = lab.store.get(sample, revision)
            assert (record.released_doses == doses) != (revision in record.standing.void_labels)

    def follow_the_host(self):
        """Between any two messages too, the host holds no semen for release twice."""
        for result in self.lab.heard[self.read :]:
            self.held[result["sample"], result["revision"]] = result
            released = [n for (n, _), held in self.held.items() if from_host(held)[2]]
            semen = [ejaculate for sample in released for ejaculate in self.work.semen[sample]]
            assert len(semen) == len(set(semen))
        self.read = len(self.lab.heard)


def from_host(result):
    doses = result["doses"] or {"for_release": False}
    count = doses["count"] if doses["for_release"] else None
    return result["standing"], result["collected_at"][:10], count


def check_papers(record, state, day, doses):
    name = state.replace("_", " ")
    label, sheet = words(label_pdf(record)), words(sample_pdf(record, lab_name=""))
    slip = " ".join(" ".join(slip_lines(record, 96)).split())
    assert all(day in paper for paper in (label, sheet, slip))
    assert f"Standing {name}" in sheet and f"Standing {name.upper()}" in slip
    assert f"STANDING|{state}|".encode() in b"".join(records(record, "ascii"))
    assert label.startswith("DO NOT RELEASE") == (doses is None)
    for paper in (sheet, slip):
        assert (f"{doses:,} doses of" in paper) if doses else ("doses of" not in paper)
    assert not doses or f"{doses:,} doses" in label


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 8))]
)
def test_no_semen_is_for_release_twice_and_every_output_agrees(tmp_path, seed):
    with Laboratory(tmp_path) as laboratory:
        inspector = Inspector(work := Work(laboratory, seed))
        while work.taken.total() < 60 or not STEPS.keys() <= work.taken.keys():
            work.step()
            inspector.check()
    assert len(inspector.states) >= 6
