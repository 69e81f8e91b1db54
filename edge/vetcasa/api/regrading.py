"""From a kept result to the result under another profile."""

from pathlib import Path
from typing import TYPE_CHECKING

from vetcasa.api.paths import AnyPath
from vetcasa.api.result import Result
from vetcasa.api.sample import finish_sample, new_sample
from vetcasa.core.errors import InputError
from vetcasa.pipeline.regrading import regrade_field
from vetcasa.reporting import begin_results
from vetcasa.reporting.batch_table import TABLE, BatchRow, is_factor_column
from vetcasa.reporting.folder import RESULT
from vetcasa.reporting.kept import read_kept_fields
from vetcasa.reporting.locking import holds_out

if TYPE_CHECKING:
    from vetcasa.api.batch_result import BatchResult


@holds_out
def regrade(
    result: AnyPath,
    *,
    species: AnyPath,
    out: AnyPath | None = None,
    chamber: AnyPath | None = None,
    dilution: str | None = None,
    state: str | None = None,
    confirm_dilution: bool = False,
) -> Result:
    """Return the result that `analyze` would give with another profile, without the video.

    `result` is the folder that an analysis wrote. A setting that is not given stays as it was.
    Raises `InputError`, also for a profile with another head size: the detector depends on that.
    """
    folder = Path(result)
    folder = folder.parent if folder.name == RESULT and folder.is_file() else folder
    if out is not None:
        _check_apart(folder, Path(out))
        begin_results(Path(out))
    kept = read_kept_fields(folder)
    before, details = kept[0].sample, kept[0].sample.details
    sample = new_sample(
        species,
        chamber or before.chamber,
        dilution or details.dilution,
        state or (details.state if before.is_state_known else None),
        confirm_dilution or (details.dilution_confirmed and not dilution),
    )
    fields = (regrade_field(k.field, before.species, sample.species, str(folder)) for k in kept)
    return finish_sample(sample, fields, kept[0].method, out, drawn=False)


@holds_out
def regrade_batch(
    folder: AnyPath,
    *,
    species: AnyPath,
    out: AnyPath,
    chamber: AnyPath | None = None,
    time: str | None = None,
    subpopulations: int | None = None,
) -> "BatchResult":
    """Regrade every sample in the folder that a batch wrote, and write its tables and plots anew.

    A sample that cannot be regraded gets a row that says why.
    """
    from vetcasa.api.batch_result import begin_batch, finish_batch
    from vetcasa.studies.experiments.design import read_design
    from vetcasa.studies.experiments.factors import settled

    folder, out = Path(folder), Path(out)
    _check_apart(folder, out)
    begin_batch(out, subpopulations)
    new_sample(species, chamber, None, None, False)  # a bad profile is refused only once
    listed = [*read_design(folder / TABLE).values()]
    factors = settled(
        [{k: v for k, v in row.cells.items() if is_factor_column(k)} for row in listed]
    )
    rows = []
    for each, own in zip(listed, factors, strict=True):
        name, result, problem = each.sample, None, each.cells.get("problem")
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(
                each.source, "names a sample outside the folder", "run the batch again"
            )
        try:
            if not problem:
                result = regrade(
                    folder / name, species=species, chamber=chamber, out=out / name
                ).to_dict()
        except InputError as error:
            problem = str(error)
        rows.append(BatchRow(name, result, problem, factors=own))
    has_commas = b"sample;" in (folder / TABLE).read_bytes()[:16]
    return finish_batch(out, rows, subpopulations, time, has_commas)


def _check_apart(folder: Path, out: Path) -> None:
    if out.resolve() == folder.resolve():
        raise InputError(out, "holds the result that is to be regraded", "choose another --out")
