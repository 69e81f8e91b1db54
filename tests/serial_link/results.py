"""Finished samples, and a station that does only what a test lets it."""

from concurrent.futures import Future
from datetime import datetime, timedelta, timezone

from pydantic import BaseModel

from vetcasa.core.notices import Code, Notice
from vetcasa.profiles import load_protocol
from vetcasa.release.record import Check, Doses, Record, Verdict
from vetcasa.results.entered import Details
from vetcasa.results.values import Value

NOON = datetime(2026, 5, 4, 12, 30, tzinfo=timezone(timedelta(hours=2)))
AWKWARD_NAMES = [
    "A|B^C\\D&F&E",
    '"},"sample":9,"x":{"',
    "$1.1 ACK*00000000",
    "Björn ÿ",
    "Бык Ταύρος",
]
_VALUES = {
    "volume_ml": Value(value=6.25, unit="mL", origin="entered"),
    "concentration_m_per_ml": Value(value=None, unit="million/mL"),
    "total_motility_pct": Value(value=72.5, unit="%", interval_95=(68.0, 76.6), cells=412),
    "progressive_motility_pct": Value(value=0, unit="%"),
    "vcl_um_s": Value(value=181.3, unit="µm/s"),
}
_UNMET = Check(name="doses", outcome="incomplete", reason="Concentration is withheld")


def finished(sample=1, revision=1, doses=None, **details):
    return Record(
        analyzer="VC-1",
        sample=sample,
        revision=revision,
        started_at=NOON,
        finished_at=NOON,
        details=Details(**{"animal": "B-17", "species": "bull", "batch": "L-9"} | details),
        protocol=load_protocol("bull"),
        values=_VALUES,
        warnings=(Notice(Code.NO_CHAMBER, "No chamber was named.", ("concentration_m_per_ml",)),),
        verdict=Verdict(outcome="incomplete", checks=(_UNMET,)),
        doses=doses or Doses(count=None, extender_ml=None, problem="No concentration."),
    )


class Status(BaseModel):
    state: str


class ScriptedStation:
    """Has a real store. It ignores keys, so every call that gets this far shows."""

    lab_name = "Hill Stud"

    def __init__(self, store):
        self.store, self.calls = store, []
        self.field, self.error = Future(), None

    def add(self, **details):
        """Each of another day, so that none supersedes one of the same animal."""
        record = finished(sample := self.store.new_sample(), **details)
        return self.store.add(record.model_copy(update={"collected_at": NOON - timedelta(sample)}))

    def status(self):
        return Status(state="idle")

    def start(self, details, key):
        self.calls.append(key)
        if self.error:
            raise self.error
        return len(self.calls)

    def capture(self, sample, stage_c, key):
        self.calls.append(key)
        return self.field

    def finish(self, sample, key):
        self.field.result()
        return finished(sample)
