"""Kills at random moments, among other faults. Afterwards the host's notes must match the disk."""

import csv
import json
import random
import shutil
import time
import zipfile
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from tests.appliance.disks import SizeLimit, SmallDisk
from tests.appliance.service import FRAMES
from tests.appliance.workload import MOMENTS, Workload
from tests.conftest import missing
from tests.waiting import until
from vetcasa.capture.lossless import read_lossless
from vetcasa.release.record import Record
from vetcasa.serial_link.report import report
from vetcasa.store import Store

FAULTS = ("unplug", "noise", "silence", "full_disk", "camera_loss")


class Run:
    def __init__(self, service, cable, disk, seed):
        self._service, self._cable, self._disk = service, cable, disk
        self._random, self._seen = random.Random(seed), set()
        self.host, self.counts = Workload(cable.host, seed), Counter()

    def go(self, faults):
        """One kill for each of `faults`, during or after it. None is a kill alone."""
        self.host.start()
        self._start()
        try:
            for fault in faults:
                with self._during(fault):
                    self._kill()
                    self._start()
                if self._random.random() < 0.1:
                    time.sleep(self._random.uniform(0, 1.5))
                    self._kill("kills soon after a start")
                    self._start()
        finally:
            self.host.stopping.set()
        self._wait(lambda: not self.host.is_alive())
        files = self._disk.data / "results"
        self._wait(lambda: len(_rows(files)) >= len(self.host.finished))
        self._service.stop()

    @contextmanager
    def _during(self, fault):
        self._service.wait_ready()
        self._random_moment()
        if fault is None:
            yield
            return
        self.counts[fault] += 1
        lasts_over_the_kill = self._random.random() < 0.5
        with getattr(self, f"_{fault}")():
            if lasts_over_the_kill:
                yield
                self._service.wait_ready()
        if not lasts_over_the_kill:
            self._random_moment()
            yield

    def _random_moment(self):
        """Soon after a random command, on a log scale: a commit takes a thousandth of a field."""
        reached = self.host.reached[self._random.choice(MOMENTS)]
        reached.clear()
        self._wait(lambda: reached.wait(0.05), pause_s=0)
        time.sleep(10 ** self._random.uniform(-3.5, 0))

    @contextmanager
    def _unplug(self):
        self._cable.unplug()
        time.sleep(self._random.uniform(0, 0.5))
        yield
        self._cable.plug()

    @contextmanager
    def _noise(self):
        self._cable.noise, before = 0.01, self._cable.damaged_bytes
        self._wait(lambda: self._cable.damaged_bytes > before + 10)
        yield
        self._cable.noise = 0

    @contextmanager
    def _silence(self):
        self._cable.is_host_silent = True
        time.sleep(self._random.uniform(0, 3))
        yield
        self._cable.is_host_silent = False

    @contextmanager
    def _full_disk(self):
        self._disk.fill()
        refused = self.host.refusals["disk"]
        self._wait(lambda: self.host.refusals["disk"] > refused)
        yield
        self._disk.free()

    @contextmanager
    def _camera_loss(self):
        clip, refused = self._service.clips[0], self.host.refusals["camera"]
        hidden = clip.rename(clip.with_suffix(".gone"))
        self._wait(lambda: self.host.refusals["camera"] > refused)
        yield
        hidden.rename(clip)

    def _start(self):
        self._service.start(*self._disk.wrapper)

    def _kill(self, kind="kills"):
        assert self._service.process.poll() is None, self._service.log[-20:]
        self._service.kill()
        self.counts[kind] += 1
        files = self._disk.data / "results"
        for path in set(files.glob("*/*.json")) - self._seen:
            Record.model_validate_json(path.read_bytes())
            self._seen.add(path)
        assert all(None not in row.values() for row in _rows(files))

    def _wait(self, condition, **options):
        until(lambda: self.host.error or condition(), **options)
        if self.host.error:
            raise self.host.error


def _rows(folder):
    texts = [path.read_text("utf-8-sig") for path in sorted(folder.glob("*.csv"))]
    assert all(text.endswith("\n") for text in texts)
    return [row for text in texts for row in csv.DictReader(text.splitlines())]


def check(host, data):
    with Store(data) as store:
        assert store.database.value("PRAGMA integrity_check") == "ok"
        records = {each.sample: store.get(each.sample) for each in store.search(limit=10_000)}
        changes = store.standings.since(0, limit=-1)
    told = {
        sample: (
            record.details.animal,
            [field.stage_c for field in record.fields],
            record.values["concentration_m_per_ml"].value,
        )
        for sample, record in records.items()
    }
    assert told == host.finished
    numbers = sorted([*host.finished, *host.cancelled])
    assert numbers == list(range(1, len(numbers) + 1))

    assert sorted(host.results) == [(sample, 1) for sample in sorted(records)]
    heard = [result for copies in host.results.values() for result in copies]
    for change in changes:  # one animal comes again, which supersedes its earlier sample
        edition = change.sample, change.standing.update
        copies = [each for each in heard if (each["sample"], each["standing_update"]) == edition]
        sent = report(records[change.sample].with_standing(change.standing))
        assert copies == [json.loads(json.dumps(sent))] * max(len(copies), 1)
    assert len({(each["sample"], each["standing_update"]) for each in heard}) == len(changes)

    files = sorted(data.glob("results/*/*"))
    assert [Record.model_validate_json(path.read_bytes()) for path in files] == [
        records[sample] for sample in sorted(records)
    ]
    assert [(int(row["sample"]), row["animal"]) for row in _rows(data / "results")] == [
        (sample, told[sample][0]) for sample in sorted(records)
    ]
    assert not [*data.rglob("*.part*"), *data.glob("scratch/*")]
    for path in data.glob("footage/*/*/*"):
        if path.stem == "clip":
            assert sum(1 for _ in read_lossless(path)) == FRAMES
        elif path.suffix == ".npz":
            with zipfile.ZipFile(path) as tracks:
                assert tracks.testzip() is None


def test_a_short_fault_run(service, cable):
    run = Run(service, cable, SizeLimit(service), seed=1)
    run.go([None, *FAULTS])
    check(run.host, service.data)
    assert run.host.finished and run.host.refusals.keys() == {"camera", "disk"}


@pytest.mark.slow
def test_200_kills(service, cable, program, tmp_path):
    program("unshare"), program("nsenter")
    faults = [*FAULTS * 16, *[None] * 120]
    random.Random(2).shuffle(faults)
    with closing(SmallDisk(service)) as disk:
        if not disk.is_mounted:
            missing("this user may not make a mount namespace")
        run = Run(service, cable, disk, seed=2)
        try:
            run.go(faults)
        finally:
            service.kill()
            shutil.copytree(disk.data, tmp_path / "copy", ignore=shutil.ignore_patterns("filler"))
    host = run.host
    repeats = sum(len(copies) - 1 for copies in host.results.values())
    print(f"\n{dict(run.counts)}; {cable.damaged_bytes} bytes damaged")
    print(f"{len(host.finished)} samples finished, {len(host.cancelled)} cancelled")
    print(f"{host.commands} commands, refused {dict(host.refusals)}; {repeats} results repeated")
    check(host, tmp_path / "copy")
    assert run.counts["kills"] == 200 and repeats and host.refusals.keys() == {"camera", "disk"}
