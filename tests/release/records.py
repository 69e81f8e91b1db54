"""Records with chosen values, made without any footage."""

import functools
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np

from tests.motility.scenes import dead, field_of, swimmers, times, wrapped
from vetcasa.profiles import (
    Chamber,
    Protocol,
    Species,
    load_chamber,
    load_protocol,
    load_species,
    parse_dilution,
)
from vetcasa.release.assessment import assess_result
from vetcasa.release.standing import derive_standings
from vetcasa.results import combine_fields
from vetcasa.results.entered import Details, Entries
from vetcasa.results.sample import Sample
from vetcasa.store import Summary
from vetcasa.store.standings import case_of

NOON = datetime(2026, 3, 4, 12, 0, tzinfo=timezone.utc)


def swimming(alive, still, speed=(60, 140), seed=0):
    """600 by 450 µm, so that 162 cells in 20 µm are 30 million per mL."""
    rng, t = np.random.default_rng(seed), times(1, 60)
    paths, ids = wrapped(np.r_[swimmers(rng, t, alive, speed), dead(rng, t, still)])
    return field_of(paths, 60, ids=ids, size_px=(1200, 900))


@functools.cache
def measured(species="boar", fields=5, dilution="1+9"):
    """At 1+9, 300 million per mL, and 162 cells a field."""
    chamber, dilution = load_chamber("plain-20"), parse_dilution(dilution)
    return combine_fields(
        [swimming(130, 32)] * fields, load_species(species), chamber=chamber, dilution=dilution
    )


def result(motile=80, progressive=60, concentration=300, **options):
    return replace(
        measured(**options),
        total_motility_pct=motile,
        progressive_motility_pct=progressive,
        concentration_m_per_ml=concentration,
    )


def protocol(name="boar", **changes):
    return Protocol.model_validate(load_protocol(name).model_dump() | changes)


def blank(sample=1, revision=1, *, details=None, entries=None, **fields):
    known = {
        "analyzer": "VC-1",
        "sample": sample,
        "revision": revision,
        "started_at": NOON,
        "finished_at": NOON,
        "details": Details(**{"animal": f"B{sample}", "volume_ml": 250} | (details or {})),
        "entries": Entries(**entries or {}),
        "protocol": protocol(),
        "species": load_species("boar"),
    }
    return Sample(**known | fields)


def record(sample=1, revision=1, warnings=(), **fields):
    """Unless changed, a boar's 250 mL at 300 million per mL and 80% motile, which passes."""
    if counted := fields.pop("result", result()):
        counted = replace(counted, warnings=(*counted.warnings, *warnings))
        fields = {
            "species": Species(**counted.species),
            "chamber": Chamber(**counted.chamber),
            **fields,
            "details": {"dilution": counted.dilution} | fields.get("details", {}),
        }
    return alone(assess_result(blank(sample, revision, **fields), counted))


def alone(made):
    """With the standing that it has in a store of its own."""
    if not made.revision:
        return made
    return made.with_standing(derive_standings([case_of(Summary.of(made))])[made.sample])
