"""`vetcasa regrade`: another profile for a kept result, or for a whole batch."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, echo

import vetcasa
from vetcasa.cli import options
from vetcasa.cli.batch import report_batch
from vetcasa.cli.progress import wrote_result
from vetcasa.core.errors import InputError


def regrade(
    result: Annotated[
        Path, Argument(metavar="RESULT_DIR", help="The folder that an analysis or a batch wrote.")
    ],
    species: options.Species,
    out: options.OutFolder,
    chamber: options.Chamber = None,
    dilution: options.Dilution = None,
    state: options.State = None,
    confirm_dilution: options.ConfirmDilution = False,
    time: options.Time = None,
    subpopulations: options.Subpopulations = None,
) -> None:
    """Apply another profile to kept results, without the video."""
    shared: dict[str, Any] = {"species": species, "out": out, "chamber": chamber}
    if (result / "samples.csv").is_file() and not (result / "result.json").exists():
        if dilution or state or confirm_dilution:
            cause = "is a batch, whose samples each have their own dilution and state"
            raise InputError(result, cause, "regrade one sample's folder to change those")
        done = vetcasa.regrade_batch(result, **shared, time=time, subpopulations=subpopulations)
        report_batch(done, "regraded")
        return
    from vetcasa.reporting import summarise

    regraded = vetcasa.regrade(
        result, **shared, dilution=dilution, state=state, confirm_dilution=confirm_dilution
    )
    echo(summarise(regraded))
    echo(wrote_result(out))
