"""An analyzer with a host on its serial line, on typed counts and tallies, so with no filming."""

import csv
import io
from contextlib import ExitStack
from datetime import datetime, timezone

from pypdf import PdfReader

from tests.serial_link.cable import Cable
from tests.station.benches import analyzer
from tests.waiting import until
from vetcasa.profiles import Protocol
from vetcasa.release.record import Record
from vetcasa.results.entered import Details, Entries
from vetcasa.serial_link import Host

TYPED = Protocol(
    name="typed",
    species="bull",
    limits={"normal_forms_pct": {"minimum": 70, "hold_margin": 10}},
    dose={"cells_millions": 20, "volume_ml": 0.25, "counts": "all"},
)
NORMAL = {"pass": 80, "hold": 65, "fail": 30}
MORNING = datetime(2031, 5, 4, 8, tzinfo=timezone.utc)


def entries(outcome="pass"):
    """With these, each mL makes 50 doses."""
    tally = {"normal": NORMAL[outcome], "bent_tail": 100 - NORMAL[outcome]}
    return {"concentration_m_per_ml": 1000, "tally": tally}


def words(pdf):
    return " ".join(PdfReader(io.BytesIO(pdf)).pages[0].extract_text().split())


def rows(content):
    return list(csv.DictReader(content.decode("utf-8-sig").splitlines()))


class Laboratory:
    def __init__(self, folder):
        self.folder, self.heard = folder, []

    def __enter__(self):
        self._stack, self._service = ExitStack(), ExitStack()
        self._cable = self._stack.enter_context(Cable(self.folder))
        self._stack.enter_context(self._service)
        self.restart()
        self.host = self._stack.enter_context(Host(self._cable.host, on_result=self.heard.append))
        self.station.setup.save(TYPED)
        self.station.set_clock(MORNING)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def restart(self):
        self._service.close()
        serial = {"port": self._cable.analyzer, "baud": 115_200}
        service = analyzer(self.folder / "data", serial=serial, analyzer="VC-1")
        self.station = self._service.enter_context(service).station
        self.store = self.station.store

    def measure(self, animal, outcome="pass", *, by_host=False, **details):
        details = {"animal": animal, "protocol": "typed", "volume_ml": 4} | details
        if by_host:
            sample = self.host.ask("START", **details)["sample"]
            self.host.ask("ENTER", sample=sample, **entries(outcome))
            return self.host.ask("FINISH", sample=sample)["sample"]
        sample = self.station.start(Details(**details))
        self.station.enter(sample, Entries(**entries(outcome)))
        return self.station.finish(sample).sample

    def retest(self, sample, outcome, **options):
        animal = self.store.get(sample).details.animal
        return self.measure(animal, outcome, retest_of=sample, state="thawed", **options)

    def pool(self, *samples, batch="L-1"):
        return self.station.pool(samples, Details(animal=batch, batch=batch)).sample

    def states(self, *samples):
        return [self.store.get(sample).standing.state for sample in samples]

    def deliver(self):
        def is_done():
            self.host.listen(0.001)
            return not any(self.store.outbox(name).waiting() for name in ("serial", "files"))

        until(is_done)

    def tables(self):
        """The rows of each delivered CSV, by its day."""
        paths = sorted(self.store.folder.glob("results/*.csv"))
        return {path.stem[-10:]: rows(path.read_bytes()) for path in paths}

    def files(self):
        """Each delivered revision, with the day of its folder."""
        paths = self.store.folder.glob("results/*/*.json")
        found = [
            (path.parent.name, Record.model_validate_json(path.read_bytes())) for path in paths
        ]
        return {(record.sample, record.revision): (day, record) for day, record in found}
