"""A seeded run of faults in storage and the inbox, among kills and unplugs.

python -m tests.appliance.storage_faults FAULTS [SEED]

It is a program of its own because it forks. The seed fixes the faults and the work; the threads'
timing, and the numbers that are drawn after a restore, vary.
"""

import csv
import importlib
import json
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

import cv2

from tests.appliance.lives import INBOX, Box, Life
from tests.store.harm import PAGE, lose_database, zero_page
from vetcasa.capture.lossless import write_lossless
from vetcasa.core.errors import InputError
from vetcasa.pipeline.networks import open_networks
from vetcasa.release.record import Record
from vetcasa.simulation import simulate_field
from vetcasa.store import Store
from vetcasa.store.backup import back_up, restore
from vetcasa.store.database import FILE_NAME
from vetcasa.store.safekeeping.checking import check_whole
from vetcasa.store.safekeeping.delivered import list_delivered
from vetcasa.store.safekeeping.recovery import recover

FAULTS_A_LAB = 40
LABS_AT_ONCE = 9
"""A lab mostly waits, for its camera and its inbox."""
RUNNING = (*["kill"] * 8, "stick_pulled", "host_unplugged", "full_disk", "log_deleted", *INBOX)
STOPPED = ("emptied", "older_database", "page_zeroed", "page_zeroed", "backup_damaged")
STOPPED += ("restored", "second_box", "clip_cut", "tracks_cut", "result_file_cut")


class Lab:
    """One analyzer's history, and all that it ever gave out."""

    def __init__(self, root, chance, clips, networks, counts):
        self._box, self._root = Box(root / "box"), root
        self._chance, self._clips, self._networks, self._counts = chance, clips, networks, counts
        self._facts, self._standings, self._animals = {}, {}, {}
        self._filed, self._heard, self._editions, self._read = set(), set(), {}, {}
        self._lives, self._is_drained = 0, False

    def run(self, faults):
        while not self._filed:  # with no result yet, there is nothing to recover from
            self._live(self._box, None)
        self._keep_copies()
        for fault in faults:
            self._counts[fault] += 1
            if fault in STOPPED:
                if self._is_damaged():
                    self._recover()
                getattr(self, f"_{fault}")()
            self._live(self._box, fault)
            if fault == "log_deleted":
                (self._box.data / f"{FILE_NAME}-wal").unlink(missing_ok=True)
            elif self._is_drained and self._chance.random() < 0.2:
                self._keep_copies()
        self._live(self._box, None)
        self._check_all_is_stored()
        lose_database(self._box.data)
        self._recover()
        with Store(self._box.data) as store:
            assert all(revision in store.revisions(sample) for sample, revision in self._heard)
        self._counts.update(f"standing {each.state}" for each in self._standings.values())
        self._counts["results"] += len(self._filed)

    def _live(self, box, fault):
        for place in (box.usb, box.inbox):
            place.mkdir(parents=True, exist_ok=True)
        is_unnoticed = fault == "page_zeroed" and self._chance.random() < 0.7
        if box == self._box and self._lives and not is_unnoticed and self._is_damaged():
            self._recover()
        self._lives += 1
        chance = random.Random(self._chance.random())
        told = Life(box, fault, chance, self._clips, self._networks, f"a{self._lives}").live()
        for kind, content in told:
            assert kind != "crash", content
            if kind == "started":
                assert self._animals.setdefault(content[0], content[1]) == content[1]
            elif kind in ("answer", "host"):
                record = self._note(Record.model_validate_json(content))
                self._heard |= (
                    {record.edition[:2]} if kind == "host" and box == self._box else set()
                )
        self._check_files(box)
        kind, content = told[-1]
        self._counts["processes killed"] += kind == "killed"
        if box == self._box:
            self._is_drained = kind == "stopped" and fault != "page_zeroed"
        if kind == "refused" and fault != "full_disk":
            assert "vetcasa samples recover" in content, content
            self._counts["starts refused"] += 1
            self._recover()
            self._live(box, None)

    def _is_damaged(self):
        """Stands for an operator who reads the status."""
        try:
            with suppress(FileNotFoundError):
                if (self._box.data / FILE_NAME).stat().st_size:
                    with tempfile.TemporaryDirectory() as copy:
                        for path in self._box.data.glob(f"{FILE_NAME}*"):
                            shutil.copy(path, copy)
                        with Store(Path(copy)) as store:
                            check_whole(store)
        except InputError:
            return True
        return False

    def _recover(self):
        box = self._box
        folders = [each for each in (box.results, box.usb / "vetcasa") if each.is_dir()]
        recover(box.data, results=folders)
        self._counts["recoveries"] += 1
        self._check_all_is_stored()

    def _note(self, record):
        """No identity names two things, and a clip's result is under its own animal."""
        (sample, revision, update), animal = record.edition, record.details.animal
        facts = record.with_standing(None)
        assert self._animals.setdefault(sample, animal) == animal
        assert self._facts.setdefault((sample, revision), facts) == facts, record.edition
        known = self._standings.setdefault((sample, revision, update), record.standing)
        assert known == record.standing, (record.edition, known, record.standing)
        if " " in animal:
            assert record.result.fields[0].frames == int(animal.split()[1]), animal
        return record

    def _check_files(self, box):
        """No delivered file goes, or is replaced by one that knows less."""
        editions = {}
        for folder in (box.results, box.usb / "vetcasa"):
            for file in list_delivered(folder):
                content = file.path.read_bytes()
                if self._read.get(file.path, [None])[0] != content:
                    record = self._note(Record.model_validate_json(content))
                    self._read[file.path] = content, record
                editions[file.path] = self._read[file.path][1].edition
                self._filed |= {(file.sample, file.revision)} if box == self._box else set()
            for path in folder.glob("*.csv"):
                for row in csv.DictReader(path.read_text("utf-8-sig").splitlines()):
                    assert row["animal"] == self._animals[int(row["sample"])]
                    editions[path, row["sample"]] = (
                        int(row["revision"]),
                        int(row["standing_update"]),
                    )
        for name, edition in self._editions.get(box, {}).items():
            assert editions[name] >= edition, name
        self._editions[box] = editions

    def _check_all_is_stored(self):
        """Every result in a file is in the store, with no older a standing than its file has."""
        with Store(self._box.data) as store:
            for key in self._filed:
                assert self._note(store.get(*key)).with_standing(None) == self._facts[key]
            for name, edition in self._editions[self._box].items():
                if isinstance(name, Path):
                    now, filed = store.get(*edition[:2]), self._read[name][1]
                    assert now.edition >= edition
                    if self._is_drained and self._box.results in name.parents:
                        states = {now.standing.state, filed.standing.state}
                        assert len(states) == 1 or "under_correction" in states, edition

    def _keep_copies(self):
        with suppress(InputError), Store(self._box.data) as store:
            back_up(store, self._root / "backup.zip")
            shutil.copy(self._box.data / FILE_NAME, self._root / "older.sqlite")

    def _emptied(self):
        lose_database(self._box.data)
        (self._box.data / FILE_NAME).touch()

    def _older_database(self):
        lose_database(self._box.data)
        shutil.copy(self._root / "older.sqlite", self._box.data / FILE_NAME)

    def _page_zeroed(self):
        pages = (self._box.data / FILE_NAME).stat().st_size // PAGE
        zero_page(self._box.data, self._chance.randrange(pages))

    def _backup_damaged(self):
        for path in sorted(self._box.data.glob("backups/*.zip"))[-1:]:
            with path.open("r+b") as file:
                file.seek(200)
                file.write(bytes(100))
        self._emptied()

    def _restored(self):
        shutil.rmtree(self._box.data)
        restore(self._root / "backup.zip", self._box.data)

    def _second_box(self):
        box = Box(self._root / f"second-{self._lives}")
        restore(self._root / "backup.zip", box.data)
        self._live(box, None)

    def _cut(self, paths):
        for path in self._chance.sample(paths := sorted(paths), min(len(paths), 1)):
            os.truncate(path, path.stat().st_size // 2)
            return path

    def _clip_cut(self):
        self._cut(self._box.data.glob("footage/*/*/clip*"))

    def _tracks_cut(self):
        self._cut(self._box.data.glob("footage/*/*/tracks*"))

    def _result_file_cut(self):
        """One of its two copies, with the database lost too. The recovery must use the other."""
        box = self._box
        twins = (
            box.usb / "vetcasa" / path.relative_to(box.results)
            for path in box.results.glob("*/*.json")
        )
        whole = {path: path.read_bytes() for path in twins if path.exists()}
        cut = self._cut(whole)
        self._emptied()
        self._recover()
        if cut:
            cut.write_bytes(whole[cut])


def film(folder):
    """Three tiny clips, each named by its number of frames."""
    for frames in (16, 18, 20):
        field = simulate_field(
            cells=5, duration_s=frames / 50, fps=50, size_px=(96, 80), seed=frames
        )
        write_lossless(folder / f"{frames}.nut", field.frames(), 50)
    return sorted(folder.glob("*.nut"))


def run_lab(faults, seed, clips):
    counts = Counter()
    with tempfile.TemporaryDirectory() as root, open_networks(None, "cpu") as networks:
        try:
            Lab(Path(root), random.Random(seed), clips, networks, counts).run(faults)
        except Exception:
            print(traceback.format_exc(), file=sys.stderr)
            counts["labs that failed"] += 1
    print(f"lab {seed}: {dict(counts)}", file=sys.stderr)
    return counts


def main(count, seed=1):
    cv2.setNumThreads(0)
    for module in ("capture.cameras.replay", "capture.video"):  # once, and not in every life
        importlib.import_module(f"vetcasa.{module}")
    kinds = [*RUNNING, *STOPPED]
    faults = (kinds * (count // len(kinds) + 1))[:count]
    random.Random(seed).shuffle(faults)
    with tempfile.TemporaryDirectory() as folder:
        clips = film(Path(folder))
        firsts = range(0, count, FAULTS_A_LAB)
        labs = [(faults[at : at + FAULTS_A_LAB], f"{seed}.{at}", clips) for at in firsts]
        with multiprocessing.get_context("fork").Pool(min(len(labs), LABS_AT_ONCE)) as pool:
            counts = sum(pool.starmap(run_lab, labs, chunksize=1), Counter())
            pool.close()
            pool.join()
    print(json.dumps({**dict(sorted(counts.items())), "cpu_s": round(sum(os.times()[:4]))}))
    sys.exit(counts["labs that failed"] > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
