"""Which samples a batch has, and what their folders, own files and design say of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vetcasa.api.batch_settings import Own
from vetcasa.capture import list_samples
from vetcasa.capture.archive import Ignored
from vetcasa.core.errors import InputError
from vetcasa.studies.experiments.design import read_design, sample_key
from vetcasa.studies.experiments.factors import Level, joined, settled

NAMES_SHOWN = 5


@dataclass(frozen=True)
class Planned:
    name: str
    """With a slash after each folder above it."""
    path: Path
    own: tuple[Own, ...] = ()
    """Later settings take the place of earlier ones."""
    factors: dict[str, Level] = field(default_factory=dict)
    problem: InputError | None = None


@dataclass(frozen=True)
class Plan:
    samples: list[Planned]
    passed_over: list[Path]
    notes: list[str]


def plan_batch(folder: Path, ignored: Ignored, levels: Sequence[str], design: Path | None) -> Plan:
    """Find the samples. `levels` names the factor that each depth of folder stands for."""
    Own.of_words("--levels", folder, dict.fromkeys(set(levels) - {"fps", "um_per_px"}, "1"))
    passed_over, notes = list[Path](), list[str]()
    samples = [*_walk(Planned("", folder), ignored, levels, passed_over)]
    if design is not None:
        samples = _with_design(samples, design, notes)
        passed_over = [path for path in passed_over if path.resolve() != design.resolve()]
    factors: list[dict[str, str]] = []
    for place, sample in enumerate(samples):
        try:
            factors.append(joined((own.source, own.factors) for own in sample.own))
        except InputError as error:
            samples[place] = replace(sample, problem=sample.problem or error)
            factors.append({})
    named = zip(samples, settled(factors), strict=True)
    return Plan([replace(sample, factors=each) for sample, each in named], passed_over, notes)


def some_of(names: Sequence[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)


def _walk(
    above: Planned, ignored: Ignored, levels: Sequence[str], passed_over: list[Path]
) -> Iterator[Planned]:
    entries, others = list_samples(above.path, ignored)
    files = {path.stem.casefold(): path for path in others if path.suffix.lower() == ".toml"}
    used = set()
    for each in entries:
        own, problem = [*above.own], above.problem
        used.add(file := files.get(each.path.name.casefold()) or files.get(each.stem.casefold()))
        try:
            if levels:
                own.append(Own.of_words(str(each.path), above.path, {levels[0]: each.stem}))
            if file:
                own.append(Own.of_file(file))
        except InputError as error:
            problem = error
        name = f"{above.name}/{each.name}" if above.name else each.name
        sample = Planned(name, each.path, tuple(own), problem=problem)
        try:
            is_group = len(levels) > 1 and each.path.is_dir()
            found = [*_walk(sample, ignored, levels[1:], passed_over)] if is_group else [sample]
        except InputError:  # it holds frames, or nothing: its analysis will say
            found = [sample]
        yield from found
    passed_over += [path for path in others if path not in used]


def _with_design(samples: list[Planned], design: Path, notes: list[str]) -> list[Planned]:
    rows, used, lacking, planned = read_design(design), set[str](), [], []
    for sample in samples:
        names = map(sample_key, (sample.name, sample.name + sample.path.suffix))
        if key := next((name for name in names if name in rows), None):
            used.add(key)
            sample = replace(sample, own=(Own.of_row(rows[key], design), *sample.own))
        else:
            lacking.append(sample.name)
        planned.append(sample)
    if not used:
        remedy = f"name the samples as {some_of(lacking)}"
        raise InputError(design, "names none of the samples", remedy)
    if lacking:
        notes.append(f"Samples that the design has no row for: {some_of(lacking)}")
    if spare := [row.sample for key, row in rows.items() if key not in used]:
        notes.append(f"Rows of the design that have no sample: {some_of(spare)}")
    return planned
