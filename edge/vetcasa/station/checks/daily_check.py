"""The daily check. A clip tests the software and cut-offs; beads, the optics, scale and chamber."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vetcasa.capture import lossless
from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.core.files import make_folder, sync
from vetcasa.core.notices import CONCENTRATION, PROGRESSIVE_MOTILITY, TOTAL_MOTILITY
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import Chamber, Dilution
from vetcasa.results import combine_fields
from vetcasa.results.values import measured_values
from vetcasa.station.checks.bead_count import BeadCount
from vetcasa.station.checks.references import Reference, Run
from vetcasa.station.sample.analysing import Analyser
from vetcasa.station.sample.review import Review
from vetcasa.station.setup.labels import label_of
from vetcasa.station.setup.microscope import Microscope
from vetcasa.station.setup.setup import Setup
from vetcasa.store import Store

REFERENCE, RUN, FOLDER = "reference", "check", "references"
CLIP_VALUES = (CONCENTRATION, TOTAL_MOTILITY, PROGRESSIVE_MOTILITY, "vcl_um_s", "vap_um_s")
_PLAIN = Chamber(name="plain-20", depth_um=20, correction_factor=1)
_NEAT = Dilution(1, 0)


class DailyCheck:
    def __init__(
        self, store: Store, setup: Setup, microscope: Microscope, review: Review, analyser: Analyser
    ) -> None:
        self._store, self._setup, self._microscope = store, setup, microscope
        self._review, self._analyser = review, analyser
        self._lock = threading.Lock()
        self._beads: BeadCount | None = None
        setup.users.append(self.uses)

    def references(self) -> list[Reference]:
        entries = self._store.journal.latest(REFERENCE).values()
        return [Reference(**kept) for entry in entries if (kept := entry.content["settings"])]

    def uses(self) -> Iterator[tuple[str, Reference]]:
        return ((f"the daily check {each.name}", each) for each in self.references())

    def add_clip(
        self, name: str, sample: int, field: int = 1, operator: str = "", tolerance_pct: float = 2
    ) -> Reference:
        """Copy a stored field. What it measures today becomes its targets."""
        review = self._review
        record = review.record(sample)
        entry = record.field(field)
        reference = self._new(
            name=name,
            kind="clip",
            targets={},
            tolerance_pct=tolerance_pct,
            species=record.details.species,
            um_per_px=entry.um_per_px,
            fps=entry.fps,
            file=secrets.token_hex(6) + lossless.SUFFIX,
        )
        path, frames = self._path(reference), lossless.as_stored(review.clip(sample, field))
        with ExitStack() as undo:
            undo.callback(path.unlink, missing_ok=True)
            try:
                make_folder(path.parent)
                lossless.write_lossless(path, frames, entry.fps)
                sync(path)
                sync(path.parent)
            except OSError as error:
                raise UnavailableError(path.parent, str(error.strerror), "free the disk") from error
            source = f"sample {sample}, field {field}"
            reference = self._set_targets(reference, operator, source, "choose a good field")
            undo.pop_all()
        return reference

    def outdated(self) -> list[str]:
        """List the clips whose targets were set by another model than the one that now runs."""
        return [
            each.name
            for each in self.references()
            if each.kind == "clip" and each.model != self._model
        ]

    def take_baseline(self, name: str, operator: str = "") -> Reference:
        """Set a clip's targets anew after a change of model, which starts a new trend.

        With the same model it is refused: a check that fails then has found a fault.
        """
        with self._lock:
            reference = self._named(name)
            if name not in self.outdated():
                raise InputError(name, "its targets are not another model's", "run the check")
            return self._set_targets(reference, operator, name, "remove it, and add a good field")

    def add_beads(
        self,
        name: str,
        m_per_ml: float,
        chamber: str,
        diameter_um: float = 4,
        tolerance_pct: float = 10,
        operator: str = "",
    ) -> Reference:
        """Add a lot of beads, which are loaded undiluted, with its stated concentration."""
        if not 1 <= m_per_ml <= 1000:
            raise InputError(name, f"{m_per_ml:g} is not from 1 to 1000", "give millions per mL")
        reference = self._new(
            name=name,
            kind="beads",
            targets={CONCENTRATION: m_per_ml},
            tolerance_pct=tolerance_pct,
            chamber=self._setup.chamber(chamber).name,
            diameter_um=diameter_um,
        )
        return self._keep(reference, operator)

    def remove(self, name: str, operator: str = "") -> None:
        """Remove a reference. Its past runs stay in the journal."""
        with self._lock:  # so that a run in progress is not put down to the next of this name
            reference, self._beads = self._named(name), None
            self._store.journal.add(REFERENCE, reference.name, {"settings": None}, operator)
        if reference.file:
            self._path(reference).unlink(missing_ok=True)

    def run(self, name: str, objective: str | None = None, operator: str = "") -> Run:
        """Analyse the clip again, or count the beads that are now in view."""
        with self._lock:
            reference = self._named(name)
            if reference.kind == "beads":
                count = self._count_beads(reference, objective)
                readings, note, is_done = count.readings(), count.note, count.is_done
            else:
                values = self._measure_clip(reference)
                readings, note, is_done = reference.readings(values), "", True
                if reference.model != self._model:
                    note = (
                        "The model has changed since these targets were set. Take a new baseline."
                    )
            run = Run(
                at=self._store.clock.read()[0],
                name=reference.name,
                operator=operator,
                passed=all(reading.passed for reading in readings) if is_done else None,
                readings=readings,
                note=note,
            )
            if is_done:
                self._store.journal.add(RUN, run.name, run.model_dump(mode="json"), operator)
        return run

    def trend(self, name: str, limit: int = 60) -> list[Run]:
        """List a reference's runs, oldest first, without those of an earlier one of its name."""
        journal = self._store.journal
        added = max((entry.id for entry in journal.history(REFERENCE, name, 1)), default=0)
        entries = reversed(journal.history(RUN, name, limit))
        return [Run.model_validate(entry.content) for entry in entries if entry.id > added]

    def due(self) -> list[str]:
        """List the references that are not known to have passed their last run today."""
        now, clock = self._store.clock.read()
        today = now.date() if clock == "ok" else None
        return [
            reference.name
            for reference in self.references()
            if not any(
                run.passed and run.at.date() == today for run in self.trend(reference.name, 1)
            )
        ]

    def problem(self) -> str | None:
        """Name the checks whose last run failed, for the status."""
        names = [reference.name for reference in self.references()]
        failed = [name for name in names for run in self.trend(name, 1) if not run.passed]
        return f"the daily check failed: {', '.join(failed)}" if failed else None

    def _new(self, *, name: str, **settings: Any) -> Reference:
        try:
            reference = Reference(name=name.strip(), **settings)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(label_of(fault["loc"]), fault["msg"], "correct it") from error
        if any(other.name == reference.name for other in self.references()):
            raise InputError(reference.name, "is a reference already", "choose another name")
        return reference

    def _named(self, name: str) -> Reference:
        for reference in self.references():
            if reference.name == name:
                return reference
        raise InputError(f"reference {name!r}", "is not set up", "add a clip or beads")

    @property
    def _model(self) -> str:
        model = self._analyser.method.model
        return f"{model.sha256} {model.variant}" if model else ""

    def _set_targets(
        self, reference: Reference, operator: str, source: str, remedy: str
    ) -> Reference:
        values = self._measure_clip(reference)
        targets = {name: value for name in CLIP_VALUES if (value := values[name]) is not None}
        if len(targets) < len(CLIP_VALUES):
            raise InputError(source, "withholds values or has no motile cells", remedy)
        update = {"targets": targets, "model": self._model}
        return self._keep(reference.model_copy(update=update), operator)

    def _keep(self, reference: Reference, operator: str) -> Reference:
        content = {"settings": reference.model_dump(mode="json", exclude_defaults=True)}
        self._store.journal.add(REFERENCE, reference.name, content, operator)
        return reference

    def _path(self, reference: Reference) -> Path:
        return self._store.folder / FOLDER / reference.file

    def _measure_clip(self, reference: Reference) -> dict[str, float | None]:
        if not (path := self._path(reference)).is_file():
            raise InputError(reference.name, "its clip is missing", "remove it, and add it again")
        species = self._setup.species(reference.species)
        observer = self._analyser.observer(species, reference.um_per_px)
        seen = observer.clip(lossless.read_lossless(path), source=reference.name, fps=reference.fps)
        result = combine_fields(
            [measure_field(seen, species)], species, chamber=_PLAIN, dilution=_NEAT
        )
        return {name: value.value for name, value in measured_values(result).items()}

    def _count_beads(self, reference: Reference, objective: str | None) -> BeadCount:
        _, um_per_px = self._microscope.scale(objective)
        if (frame := self._microscope.camera.latest(timeout_s=2)) is None:
            raise UnavailableError("camera", "gives no picture", "check its cable")
        settings = reference, self._setup.chamber(reference.chamber), um_per_px
        if self._beads is None or not self._beads.goes_on(*settings):
            self._beads = BeadCount(*settings)
        self._beads.add(frame.pixels)
        return self._beads
