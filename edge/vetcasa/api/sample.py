"""A sample that is given as files, on its way to the same assessment as the bench's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from vetcasa.api.paths import AnyPath
from vetcasa.api.result import Result
from vetcasa.core.errors import InputError
from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import Frame, Observation
from vetcasa.core.results import Method
from vetcasa.core.settings import refusing
from vetcasa.core.sights import Sights
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import (
    GENERIC,
    Chamber,
    Protocol,
    Species,
    load_chamber,
    load_species,
    parse_dilution,
)
from vetcasa.release.assessment import assess
from vetcasa.reporting import write_results
from vetcasa.reporting.cells import cell_table
from vetcasa.reporting.kept import kept_contents
from vetcasa.reporting.letterhead import Letterhead
from vetcasa.reporting.papers import Papers
from vetcasa.results.entered import STATES, UNNAMED, Details, Entries
from vetcasa.results.sample import FieldEntry, Sample


def new_sample(
    species: AnyPath | Species,
    chamber: AnyPath | Chamber | None,
    dilution: str | None,
    state: str | None,
    confirm_dilution: bool,
) -> Sample:
    """Make a sample with no fields yet, and no limits. Raises `InputError` for a bad setting."""
    profile = species if isinstance(species, Species) else load_species(species)
    state = state and state.strip().lower()
    if state is not None and state not in STATES:
        raise InputError(f"state {state!r}", "is not known", f"use one of {', '.join(STATES)}")
    details = {
        "dilution": None if dilution is None else str(parse_dilution(dilution)),
        "dilution_confirmed": confirm_dilution,
        "state": state or UNNAMED.state,
    }
    return Sample(
        details=UNNAMED.model_copy(update=details),
        protocol=Protocol(name=GENERIC, species=profile.name),
        is_state_known=state is not None,
        species=profile,
        chamber=chamber
        if chamber is None or isinstance(chamber, Chamber)
        else load_chamber(chamber),
    )


def with_stated(
    sample: Sample, breed: str, collection_time: str, viability: float | None
) -> Sample:
    """Add what the laboratory states for the report. Raises `InputError`."""
    details = sample.details
    for name, text in (("breed", breed), ("collection_time", collection_time)):
        with refusing(f"--{name.replace('_', '-')}", "correct it"):
            details = Details.model_validate(details.model_dump() | {name: text})
    with refusing("--viability", "correct it"):
        return sample.changed(details=details, entries=Entries(viable_pct=viability))


def measure_whole(seen: Observation, species: Species) -> MeasuredField:
    """Measure a field, and keep its registration, so that it can be measured again."""
    field = measure_field(seen, species)
    return replace(field, observation=replace(field.observation, registration=seen.registration))


def finish_sample(
    sample: Sample,
    fields: Iterable[MeasuredField],
    method: Method,
    out: AnyPath | None,
    overlay_frames: Sequence[Iterable[Frame]] | None = None,
    *,
    drawn: bool = True,
    letterhead: Letterhead = Letterhead(),  # noqa: B008
    sights: Sequence[Sights] = (),
) -> Result:
    """Add the fields, assess the sample, and write its result to `out`."""
    for field in fields:
        seen = field.observation
        name = Path(seen.source).name
        entry = FieldEntry(source=name, um_per_px=seen.um_per_px, fps=seen.fps, method=method)
        sample = sample.with_field(entry, field)
    record = assess(sample)
    result = record.result
    assert result is not None
    if out is not None:
        write_results(
            Path(out),
            result,
            [*sample.measured.values()],
            overlay_frames=overlay_frames,
            kept=kept_contents(sample, method, result),
            drawn=drawn,
            papers=Papers(record, letterhead, sights) if drawn else None,
        )
    counted = {each.field: sample.measured[each.field] for each in result.fields}
    return Result.of(result, cell_table(counted, sample.species.gates), counted)
