"""The kept cells behind our table's rows: in a batch's folders, or in the analyzer's store."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from vetcasa.core.errors import InputError
from vetcasa.core.measures import MeasuredField
from vetcasa.core.notices import PROGRESSIVE_MOTILITY, TOTAL_MOTILITY
from vetcasa.core.tracks import Tracks
from vetcasa.profiles import Species
from vetcasa.reporting.kept import read_counted_fields
from vetcasa.store import Store
from vetcasa.studies.comparison.cutoffs import MIN_SAMPLES, Example, fit_cutoffs
from vetcasa.studies.comparison.fits import Fit
from vetcasa.studies.comparison.pairs import Pair

MOTILITIES = (TOTAL_MOTILITY, PROGRESSIVE_MOTILITY)
Loader = Callable[[str], tuple[Species, list[MeasuredField]]]
"""Gives a sample's species and the fields that count, by its name. Raises `InputError`."""


def from_folders(root: Path) -> Loader:
    def load(name: str) -> tuple[Species, list[MeasuredField]]:
        species, fields = read_counted_fields(root / name)
        return species, [*map(_without_tracks, fields.values())]

    return load


def _without_tracks(field: MeasuredField) -> MeasuredField:
    seen = replace(field.observation, tracks=Tracks(), first_frame=None, registration=None)
    return replace(field, observation=seen)


def from_store(store: Store) -> Loader:
    def load(name: str) -> tuple[Species, list[MeasuredField]]:
        if not name.isdecimal():
            raise InputError(f"sample {name}", "is not a stored sample's number", "check the table")
        record = store.get(int(name))
        entries, source = record.counted_fields, f"sample {name}"
        fields = [store.analyses.get(record.sample, e.number, record.revision)[0] for e in entries]
        if record.species is None or any(field.motility.flow_um is None for field in fields):
            raise InputError(source, "was measured by version 0.1.0", "analyse it again")
        if any(entry.marks for entry in entries):
            raise InputError(source, "has an operator's corrections", "use other samples")
        return record.species, fields

    return load


def fit_species(pairs: Sequence[Pair], load: Loader, warnings: list[str]) -> Fit[Species]:
    """Fit the cut-offs to the pairs whose cells are kept. The others are noted in `warnings`."""
    examples, kinds, problems = [], list[Species](), []
    for pair in pairs:
        given = {
            n: [row.values[n] for row in pair.reference if n in row.values] for n in MOTILITIES
        }
        rows = [row for row in pair.ours if row.values.keys() & MOTILITIES]
        if not rows or not any(given.values()):
            continue
        try:
            loaded = [load(row.name) for row in rows]
        except InputError as error:
            problems.append(str(error))
            continue
        kinds += [species for species, _ in loaded]
        reference = {name: fmean(values) for name, values in given.items() if values}
        examples.append(Example([fields for _, fields in loaded], reference))
    if not examples and problems:
        return Fit.refused(
            "The samples' kept cells were not found. Give a batch's samples.csv in its own "
            f"folder, --results, or the bench's --data-dir. ({problems[0]})"
        )
    if problems:
        warnings.append(f"Samples left out of the cut-offs' fit: {len(problems)}. {problems[0]}")
    if len(examples) < MIN_SAMPLES:
        return Fit.refused(f"It takes {MIN_SAMPLES} or more samples with a motility both ways.")
    if any(species != kinds[0] for species in kinds):
        return Fit.refused(
            "The samples were graded with different profiles. Regrade them with one."
        )
    return fit_cutoffs(kinds[0], examples)
