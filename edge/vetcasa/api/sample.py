"""A sample that is given as files, on its way to the same assessment as the bench's."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from vetcasa.api.paths import AnyPath
from vetcasa.core.errors import InputError
from vetcasa.core.records import Frame, Observation
from vetcasa.core.results import Method, SampleResult
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import GENERIC, Protocol, load_chamber, load_species, parse_dilution
from vetcasa.profiles.models import Range
from vetcasa.release.assessment import assess
from vetcasa.reporting import write_results
from vetcasa.results.concentration import ejaculate_range
from vetcasa.results.entered import STATES, UNNAMED
from vetcasa.results.sample import FieldEntry, Sample


def new_sample(
    species: AnyPath,
    chamber: AnyPath | None,
    dilution: str | None,
    state: str | None,
    confirm_dilution: bool,
) -> Sample:
    """Make a sample with no fields yet, and no limits. Raises `InputError` for a bad setting."""
    profile, state = load_species(species), state and state.strip().lower()
    if state is not None and state not in STATES:
        raise InputError(f"state {state!r}", "is not known", f"use one of {', '.join(STATES)}")
    # Semen of unknown history may have been thinned to any degree, but never thickened.
    believed = None if state else Range(minimum=0, maximum=ejaculate_range(profile).maximum)
    details = {
        "dilution": None if dilution is None else str(parse_dilution(dilution)),
        "dilution_confirmed": confirm_dilution,
        "state": state or UNNAMED.state,
    }
    return Sample(
        details=UNNAMED.model_copy(update=details),
        protocol=Protocol(name=GENERIC, species=profile.name, plausible_m_per_ml=believed),
        species=profile,
        chamber=None if chamber is None else load_chamber(chamber),
    )


def finish_sample(
    sample: Sample,
    observations: Iterable[Observation],
    method: Method,
    out: AnyPath | None,
    overlay_frames: Sequence[Iterable[Frame]] | None = None,
) -> SampleResult:
    """Measure each observation as a field, assess the sample, and write its result to `out`."""
    for seen in observations:
        name = Path(seen.source).name
        entry = FieldEntry(source=name, um_per_px=seen.um_per_px, fps=seen.fps, method=method)
        sample = sample.with_field(entry, measure_field(seen, sample.species))
    result = assess(sample).result
    assert result is not None
    if out is not None:
        write_results(Path(out), result, [*sample.measured.values()], overlay_frames=overlay_frames)
    return result
