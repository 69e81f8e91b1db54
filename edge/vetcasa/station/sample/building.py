"""From a sample's details to its draft, with every name looked up in the set-up."""

from vetcasa.core.errors import InputError, StateError
from vetcasa.profiles import GENERIC, Protocol, parse_dilution
from vetcasa.results.entered import Details, as_reason
from vetcasa.results.sample import Sample
from vetcasa.station.sample.made_doses import check_not_made
from vetcasa.station.settings import StationSettings
from vetcasa.station.setup.setup import Setup
from vetcasa.store import Store, folded


class SampleBuilder:
    """Makes drafts from details, each with its own copy of the laboratory's profiles."""

    def __init__(self, settings: StationSettings, store: Store, setup: Setup) -> None:
        self._settings, self._store, self._setup = settings, store, setup
        self.analyzer = settings.analyzer or store.own_name()

    def new(self, details: Details) -> Sample:
        """Make an unnumbered sample that is to be measured."""
        check_not_made(self._store, draft := self.looked_up(details))
        return draft

    def looked_up(self, details: Details, before: Sample | None = None) -> Sample:
        """Make an unnumbered sample. Profiles that `before` has by name stay as they were."""
        setup, protocol = self._setup, self._protocol(details, before)
        species = before.species if before else None
        if not (species and _same(protocol.species, species.name)):
            species = setup.species(protocol.species)
        if details.species and not _same(details.species, species.name):
            cause = f"is for {species.name}, not {setup.species(details.species).name}"
            raise InputError(f"protocol {protocol.name}", cause, "choose another")
        if details.retest_of is not None:
            self._check_retest(details.retest_of, before)
        named = details.chamber or protocol.chamber or self._settings.chamber
        chamber = before.chamber if before else None
        if not (chamber and _same(named, chamber.name)):
            chamber = setup.chamber(named) if named else None
        usual = before.details if before else self._settings
        dilution = details.dilution or protocol.dilution
        filled = {
            "protocol": protocol.name,
            "species": species.name,
            "chamber": chamber and chamber.name,
            "dilution": dilution and str(parse_dilution(dilution)),
            "objective": details.objective or usual.objective,
            "dose_ml": self._dose_ml(details, protocol, before),
        }
        now, clock = self._store.clock.read()
        return Sample(
            analyzer=self.analyzer,
            started_at=now,
            finished_at=now,
            clock=clock,
            details=details.model_copy(update=filled),
            protocol=protocol,
            species=species,
            chamber=chamber,
        )

    def amended(self, draft: Sample, details: Details, *, has_fields: bool) -> Sample:
        """Return the draft with new details, less the confirmations that they outdate."""
        new, old = self.looked_up(details, draft), draft.details
        details = new.details
        for name, is_fixed in (
            ("species", has_fields or draft.assays),
            ("objective", has_fields),
        ):
            if is_fixed and not _same(getattr(details, name), getattr(old, name)):
                cause = f"has been measured with the {name} {getattr(old, name)}"
                raise StateError(f"sample {draft.sample}", cause, "start a new sample")
        profiles = {name: getattr(new, name) for name in ("protocol", "species", "chamber")}
        if old.volume_confirmed and (details.volume_ml, details.species) != (
            old.volume_ml,
            old.species,
        ):
            details = details.model_copy(update={"volume_confirmed": False})
        new = draft.changed(details=details, **profiles)
        check_not_made(self._store, new)
        is_stale = old.dilution_confirmed and _counting(new) != _counting(draft)
        return new.unconfirmed() if is_stale else new

    def revised(self, sample: int, reason: str) -> Sample:
        """Return the next revision of a finished sample, with the settings of the last."""
        record, source = self._store.get(sample), f"sample {sample}"
        if record.pooled_from:
            raise StateError(source, "is a pool, so it stays as it is", "undo it, and pool again")
        if pool := self._store.pool_of(sample):
            raise StateError(source, f"is in pool {pool}", "undo the pool first, or retest it")
        if not (reason := as_reason(reason)):
            raise InputError(source, "a revision needs a reason", "say why")
        draft = Sample(
            **record.facts(),
            species=record.species or self._setup.latest_species(record.protocol.species),
        )
        if record.species is None and record.details.chamber:
            draft = draft.changed(chamber=self._setup.latest_chamber(record.details.chamber))
        revision = self._store.numbers.unused(sample, record.revision + 1)
        return draft.changed(revision=revision, reason=reason)

    def finished(self, draft: Sample) -> Sample:
        """Stamp the finishing time. A clock that was wrong at either end marks the result."""
        now, clock = self._store.clock.read()
        if not draft.reason and draft.clock != "ok" and clock == "ok":
            draft = draft.changed(collected_at=now)  # it was set meanwhile, and now tells the day
        return draft.changed(finished_at=now, clock=draft.clock if clock == "ok" else clock)

    def _dose_ml(self, details: Details, protocol: Protocol, before: Sample | None) -> float | None:
        """A retest is of the doses that were made, so it has their volume unless it says so."""
        dose_ml, tested = details.dose_ml, details.retest_of
        if before and before.details.retest_of not in (None, tested):
            dose_ml = None if dose_ml == before.details.dose_ml else dose_ml  # the other doses'
        if tested is not None:
            made = self._store.get(tested)
            rule = made.protocol.dose if made.doses else None
            return dose_ml or (rule.volume_ml if rule else made.details.dose_ml)
        if dose_ml and protocol.dose and dose_ml != protocol.dose.volume_ml:
            cause = f"makes doses of {protocol.dose.volume_ml:g} mL, not {dose_ml:g}"
            remedy = "leave the dose's volume out, or choose a protocol for stored doses"
            raise InputError(f"protocol {protocol.name}", cause, remedy)
        return dose_ml

    def _check_retest(self, tested: int, draft: Sample | None) -> None:
        self._store.get(tested)
        if draft:
            own = self._store.search(retest_of=draft.sample, limit=-1)
            if tested in (draft.sample, *(retest.sample for retest in own)):
                raise InputError(f"sample {draft.sample}", "would test itself", "name another")

    def _protocol(self, details: Details, before: Sample | None) -> Protocol:
        setup, name = self._setup, details.protocol
        if name is None:
            if details.species is None:
                raise InputError("sample", "has no species", "give the species or a protocol")
            has_own = any(_same(details.species, each) for each in setup.protocol_names())
            name = details.species if has_own else GENERIC
        kept = before.protocol if before else None
        protocol = kept if kept and _same(name, kept.name) else setup.protocol(name)
        if _same(name, GENERIC) and details.species:
            return protocol.model_copy(update={"species": setup.species(details.species).name})
        return protocol


def _same(one: str | None, other: str | None) -> bool:
    return folded(one or "") == folded(other or "")


def _counting(sample: Sample) -> tuple[object, ...]:
    """The details that a concentration, or its being plausible, rests on."""
    details = sample.details
    is_extended = "extended" in (details.drawn_from, sample.entries.concentration_drawn_from)
    volumes = (details.volume_ml, details.extender_added_ml) * is_extended
    return details.species, details.chamber, details.dilution, details.drawn_from, volumes
