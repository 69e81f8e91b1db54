"""One life of the analyzer, in a forked process that meets one fault and reports what it gave out.

All but the screen is the service's own wiring. The host is a reader of the serial outbox.
"""

import json
import logging
import os
import resource
import shutil
import signal
import sys
import threading
import traceback
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from tests.waiting import PATIENCE_S, until
from vetcasa.core.errors import InputError
from vetcasa.profiles import Protocol
from vetcasa.results.entered import Details, Entries
from vetcasa.service import running
from vetcasa.service.configuration import Configuration
from vetcasa.service.inbox import job, watching
from vetcasa.station.delivery import files
from vetcasa.station.sample import analysing
from vetcasa.store import database
from vetcasa.store.safekeeping import rotation

SHEET = 'animal = "{}"\nspecies = "bull"\num_per_px = 1\n'
TIMED = ("kill", "stick_pulled", "full_disk")
INBOX = ("clip_overwritten", "clip_twins", "clip_withdrawn", "pipe", "hung_analysis")


@dataclass(frozen=True)
class Box:
    """An analyzer's places. Results and the inbox lie outside the data folder."""

    root: Path

    def __getattr__(self, name):
        if name in ("data", "results", "usb", "inbox"):
            return self.root / name
        raise AttributeError(name)


class Life:
    def __init__(self, box, fault, chance, clips, networks, name):
        self._box, self._fault, self._chance, self._clips = box, fault, chance, clips
        self._networks, self._name, self._named = networks, name, 0
        self._has_stick, self._in_analysis = True, None
        self._countdown = None

    def live(self):
        """Return what it told, as (kind, content) pairs."""
        reader, self._writer = os.pipe()
        if not (pid := os.fork()):
            try:
                signal.alarm(int(2 * PATIENCE_S))
                self._run()
            except BaseException:
                self._tell("crash", traceback.format_exc())
            os._exit(0)
        os.close(self._writer)
        with os.fdopen(reader) as lines:
            told = [json.loads(line) for line in lines if line.endswith("\n")]
        status = os.waitpid(pid, 0)[1]
        assert status == 0 or told[-1][0] == "killed", status
        return told

    def _tell(self, kind, content=None):
        with self._telling:
            os.write(self._writer, f"{json.dumps([kind, content])}\n".encode())

    def _run(self):
        self._telling = threading.Lock()
        self._stand_in()
        box = self._box
        configuration = Configuration.model_validate(
            {
                "analyzer": "VC-1",
                "camera": {"kind": "replay", "files": self._clips[:1]},
                "scales": [{"objective": "10x", "um_per_px": 1}],
                "files": {"folder": box.results, "usb": box.usb},
                "inbox": {"folder": box.inbox, "settle_s": 0.1},
            }
        )
        if self._fault in TIMED:
            self._countdown = int(2 ** self._chance.uniform(1, 6.7))
        try:
            analyzer = (service := running.running(configuration, box.data)).__enter__()
        except (InputError, OSError) as error:
            self._tell("refused", str(error))
            return
        station = self._station = analyzer.station
        steps = [self._entered, self._entered, self._revised, self._pooled, self._retested]
        steps += [self._undone, self._captured, self._dropped, self._reanalysed]
        steps = self._chance.sample(steps, 2)
        if self._fault in INBOX:
            steps[0] = getattr(self, f"_{self._fault}")
        elif self._fault in TIMED and self._chance.random() < 0.4:
            steps[0] = self._dropped
        for step in (self._finish_open, *steps):
            self._try(step)
        while self._countdown is not None:
            self._try(self._entered)
        self._set_file_limit(resource.RLIM_INFINITY)
        if self._chance.random() < 0.3:
            self._try(self._start)
        self._try(self._hear)
        if self._fault == "log_deleted":
            self._kill()
        self._until(self._is_idle)
        self._try(self._hear)
        self._tell("problems", station.status().problems)
        service.__exit__(None, None, None)
        self._tell("stopped")

    def _stand_in(self):
        logging.disable()
        running.open_networks = lambda *_: nullcontext(self._networks)
        running.Screen = lambda *_: nullcontext(SimpleNamespace())
        running._test = lambda _: None
        watching.POLL_S = files.POLL_S = files.RETRY_S = 0.02
        watching.RETRY_S = 0.2
        rotation.EVERY_S = self._chance.choice([0, 1e9, 1e9])
        os.path.ismount = lambda _: self._has_stick
        observe, rows = analysing.observe_clip, database.Database.rows

        def observe_clip(observer, clip, progress):
            if (
                self._in_analysis
                and self._box.inbox in clip.path.parents
                and "cap" in clip.path.name
            ):
                act, self._in_analysis = self._in_analysis, None
                act(clip.path)
            return observe(observer, clip, progress)

        def counting_commits(connection, query, *values):
            if query == "COMMIT":
                self._moment()
            found = rows(connection, query, *values)
            if query == "COMMIT":
                self._moment()
            return found

        analysing.observe_clip, database.Database.rows = observe_clip, counting_commits
        changes = "os.rename", "os.remove", "os.mkdir", "os.rmdir"
        sys.addaudithook(lambda event, _: event in changes and self._moment())

    def _moment(self):
        """The fault strikes at one change of the disk, chosen by the seed."""
        if (left := self._countdown) is None:
            return
        self._countdown = left - 1 or None
        if left > 1:
            return
        if self._fault == "kill":
            self._kill()
        elif self._fault == "stick_pulled":
            self._has_stick = False
        else:
            self._set_file_limit(0)

    def _kill(self):
        self._tell("killed")
        os.kill(os.getpid(), signal.SIGKILL)

    def _set_file_limit(self, size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def _try(self, step):
        with suppress(InputError):  # a refusal gives nothing out
            step()
        with suppress(InputError):
            self._finish_open() if step != self._start and step != self._hear else None

    def _until(self, condition):
        try:
            until(condition)
        except AssertionError as error:
            raise AssertionError(self._station.status()) from error

    def _is_idle(self):
        store, inbox = self._station.store, self._box.inbox
        if store.database.damage:
            return True
        channels = ["files", "usb"][: 1 + self._has_stick]
        unsettled = [
            path for path in inbox.glob("*.nut") if not any(inbox.glob(f"{path.stem}.held.txt"))
        ]
        is_taken = not unsettled and not any(inbox.glob(".taken/*.json"))
        return is_taken and not any(store.outbox(each).waiting() for each in channels)

    def _gave(self, record, kind="answer"):
        self._tell(kind, record.model_dump_json())

    def _hear(self):
        outbox = self._station.store.outbox("serial")
        while self._fault != "host_unplugged" and (record := outbox.next_filed()):
            self._gave(record, "host")
            outbox.done(record)

    def _animal(self, clip=None):
        """A name that ends in the number of its clip's frames shows any mislabelling."""
        self._named += 1
        return f"{self._name}-{self._named}" + (f" {clip.stem}" if clip else "")

    def _some(self, count=1, test=lambda _: True):
        found = [each.sample for each in self._station.store.search(limit=20) if test(each)]
        if len(found) < count:
            raise InputError("sample", "there is none", "")
        return self._chance.sample(found, count)

    def _start(self, **details):
        station = self._station
        if "quick" not in station.setup.protocol_names():
            limits = {"concentration_m_per_ml": {"minimum": 100}}
            dose = {"cells_millions": 20, "volume_ml": 0.25, "counts": "all"}
            made = {"name": "quick", "species": "bull", "field_s": 0.3, "limits": limits}
            station.setup.save(Protocol.model_validate(made | {"dose": dose}))
        details = Details(animal=self._animal(), protocol="quick", volume_ml=5, **details)
        self._tell("started", [sample := station.start(details), details.animal])
        return sample

    def _finish_open(self, concentration=900):
        if sample := self._station.status().sample:
            self._station.enter(sample, Entries(concentration_m_per_ml=concentration))
            self._gave(self._station.finish(sample))

    def _entered(self):
        self._start()

    def _captured(self):
        self._station.capture(self._start()).result()

    def _retested(self):
        self._start(retest_of=self._some()[0])
        self._finish_open(self._chance.choice([60, 900]))

    def _revised(self):
        self._station.reopen(self._some()[0], self._animal())

    def _reanalysed(self):
        (sample,) = self._some(test=lambda each: " " in each.animal)
        self._gave(self._station.reanalyse(sample, self._animal()))

    def _pooled(self):
        parts = self._some(2, lambda each: each.standing.state == "for_release")
        self._gave(self._station.pool(parts, Details(animal=self._animal(), protocol="quick")))

    def _undone(self):
        self._station.unpool(self._some(test=lambda each: each.pooled_from)[0], "not mixed")

    def _drop(self, name, clip, sheet=True):
        inbox = self._box.inbox
        with suppress(OSError):
            shutil.copyfile(clip, part := inbox / f"{name}.part")
            os.utime(part, (0, 0))
            part.rename(inbox / f"{name}.nut")
            if sheet:
                (inbox / f"{name}.toml").write_text(SHEET.format(self._animal(clip)))

    def _dropped(self):
        self._drop(self._animal(), self._chance.choice(self._clips))
        with suppress(OSError):
            self._until(lambda: self._countdown is None or self._is_idle())

    def _clip_overwritten(self):
        first, second = self._chance.sample(self._clips, 2)
        name = f"cap{self._animal()}"
        self._in_analysis = lambda _: self._drop(name, second, sheet=False)
        self._drop(name, first)
        self._until(lambda: self._in_analysis is None and self._is_idle())
        (self._box.inbox / f"{name}.toml").write_text(SHEET.format(animal := self._animal(second)))
        self._until(lambda: self._station.store.matching(animal=animal))

    def _clip_twins(self):
        for clip in self._chance.sample(self._clips, 2):
            self._drop("twin", clip)
            animal = f"{self._name}-{self._named} {clip.stem}"
            self._until(lambda: self._station.store.matching(animal=animal) and self._is_idle())  # noqa: B023

    def _clip_withdrawn(self):
        self._in_analysis = Path.unlink
        self._drop(f"cap{self._animal()}", self._clips[0])
        self._until(lambda: self._in_analysis is None and self._is_idle())

    def _pipe(self):
        os.mkfifo(self._box.inbox / f"{(name := self._animal())}.toml")
        self._drop(name, self._clips[0], sheet=False)
        self._clear_when_held(name)

    def _hung_analysis(self):
        self._until(self._is_idle)
        job.HANG_S, self._in_analysis = 0.3, lambda _: threading.Event().wait()
        self._drop(name := f"cap{self._animal()}", self._clips[0])
        self._clear_when_held(name)
        job.HANG_S = 30

    def _clear_when_held(self, name):
        self._until(lambda: any(name in each for each in self._station.status().problems))
        for path in self._box.inbox.glob(f"{name}.*"):
            path.unlink(missing_ok=True)
