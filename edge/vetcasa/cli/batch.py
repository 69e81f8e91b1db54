"""`vetcasa batch`: a folder of samples."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, echo

import vetcasa
from vetcasa.cli import options
from vetcasa.cli.progress import ProgressLine, one_line

if TYPE_CHECKING:
    from vetcasa.api.batch_result import BatchResult


def batch(
    folder: Annotated[
        Path, Argument(help="Each recording in it, and each sub-folder of them, is one sample.")
    ],
    species: options.Species,
    out: options.OutFolder,
    um_per_px: options.OptionalUmPerPx = None,
    force_scale: options.ForceScale = False,
    fps: options.OptionalFps = None,
    chamber: options.Chamber = None,
    dilution: options.Dilution = None,
    state: options.State = None,
    confirm_dilution: options.ConfirmDilution = False,
    decimal_comma: Annotated[
        bool, Option("--decimal-comma", help="Write the table for a spreadsheet that shows 1,5.")
    ] = False,
    levels: Annotated[
        str | None,
        Option(
            metavar="A,B", help="The factor that each depth of folder names: male,extender,hours."
        ),
    ] = None,
    design: Annotated[
        Path | None, Option(metavar="TABLE", help="A row for each sample, with its factors.")
    ] = None,
    time: options.Time = None,
    subpopulations: options.Subpopulations = None,
    lab_name: options.LabName = "",
    logo: options.Logo = None,
    tracker: options.Tracker = "casa",
    model: options.Model = None,
    backend: options.Backend = "auto",
) -> None:
    """Analyse a folder of samples into one table. It resumes, and exits with 1 if any failed."""
    given: dict[str, Any] = dict(locals(), levels=levels or ())  # each option is a keyword
    with ProgressLine("sample") as progress:
        done = vetcasa.batch(**given, progress=progress)
    report_batch(done, "analysed")


def report_batch(done: "BatchResult", verb: str) -> None:
    """Say how a batch went, and exit with 1 if a sample failed."""
    from vetcasa.api.batch_plan import some_of

    failed = [each for each in done.samples if each.problem]
    for each in failed:
        echo(one_line(f"vetcasa: {each.sample} failed: {each.problem}"), err=True)
    kept = sum(each.resumed for each in done.samples)
    analysed = len(done.samples) - kept - len(failed)
    echo(f"Samples: {analysed:,} {verb}, {kept:,} kept from before, {len(failed):,} failed.")
    if others := done.passed_over:
        names = some_of([path.name for path in others])
        echo(one_line(f"Not recordings, and passed over: {names}"))
    for note in done.notes:
        echo(one_line(note))
    echo(one_line(f"Wrote {done.table}, with a folder for each sample beside it"))
    if failed:
        raise Exit(1)
