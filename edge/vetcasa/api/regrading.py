"""From a kept result to the result under another profile."""

from pathlib import Path

from vetcasa.api.paths import AnyPath
from vetcasa.api.result import Result
from vetcasa.api.sample import finish_sample, new_sample
from vetcasa.core.errors import InputError
from vetcasa.pipeline.regrading import regrade_field
from vetcasa.reporting import begin_results
from vetcasa.reporting.folder import RESULT
from vetcasa.reporting.kept import read_kept_fields
from vetcasa.reporting.locking import holds_out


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
        check_apart(folder, Path(out))
        begin_results(Path(out))
    kept = read_kept_fields(folder)
    before, details = kept[0].sample, kept[0].sample.details
    # A sample of unknown history has a range of its own, and no state that was given.
    state = state or (None if before.protocol.plausible_m_per_ml else details.state)
    sample = new_sample(
        species,
        chamber or before.chamber,
        dilution or details.dilution,
        state,
        confirm_dilution or (details.dilution_confirmed and not dilution),
    )
    fields = (regrade_field(k.field, before.species, sample.species, str(folder)) for k in kept)
    return finish_sample(sample, fields, kept[0].method, out, drawn=False)


def check_apart(folder: Path, out: Path) -> None:
    if out.resolve() == folder.resolve():
        raise InputError(out, "holds the result that is to be regraded", "choose another --out")
