"""The commands that count and measure."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import vetcasa
from vetcasa.cli import options
from vetcasa.cli.progress import ProgressLine, wrote_result
from vetcasa.core.forms import COARSEST_UM_PER_PX, LEAST_HEAD_UM

if TYPE_CHECKING:
    from vetcasa.core.results import SampleResult


def analyze(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="One video, TIFF stack or folder of frames a field."
        ),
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
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Also write each field as a video with its tracks.")
    ] = False,
    breed: Annotated[str, typer.Option(metavar="TEXT", help="For the report.")] = "",
    collection_time: Annotated[
        str, typer.Option(metavar="TIME", help="For the report: 08:30, or 2026-03-04 08:30.")
    ] = "",
    viability: Annotated[
        float | None, typer.Option(metavar="PCT", help="For the report, marked as entered.")
    ] = None,
    lab_name: options.LabName = "",
    logo: options.Logo = None,
    morphology: Annotated[
        bool, typer.Option(help="Propose droplets and tail defects, and head shapes if they show.")
    ] = True,
    form_model: options.FormModel = None,
    tracker: options.Tracker = "casa",
    model: options.Model = None,
    backend: options.Backend = "auto",
) -> None:
    """Count one sample and measure its motility."""
    given = dict(locals())  # each option is a keyword
    with ProgressLine() as progress:
        result = vetcasa.analyze(**given, progress=progress)
    _report(result, out)


def detect(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Stills, folders of stills, stacks or videos."),
    ],
    species: options.Species,
    out: options.OutFile,
    um_per_px: options.OptionalUmPerPx = None,
    force_scale: options.ForceScale = False,
    fps: options.OptionalFps = None,
    forms: Annotated[
        bool, typer.Option("--forms", help="Add each cell's droplet or tail defect, as `form`.")
    ] = False,
    form_model: options.FormModel = None,
    tracker: options.Tracker = "casa",
    model: options.Model = None,
    backend: options.Backend = "auto",
) -> None:
    """List the objects in each frame, as CSV."""
    given = dict(locals())  # each option is a keyword
    with ProgressLine() as progress:
        totals = vetcasa.detect(**given, progress=progress)
    frames = totals["frames"]
    typer.echo(f"Frames: {frames:,}. Sperm per frame: {totals['sperm'] / frames:.1f}.")
    for name in sorted(name for name in totals if name.startswith("sperm/")):
        typer.echo(f"  {name.removeprefix('sperm/')}: {totals[name] / totals['sperm']:.1%}")
    if forms or form_model:
        typer.echo("The column `form` holds a model's proposals, which no one has confirmed.")
    if unjudged := totals["unjudged_inputs"]:
        typer.echo(
            f"Every form is `unclear` in {unjudged:,} input{'s' * (unjudged != 1)}: tails are "
            f"judged only at {COARSEST_UM_PER_PX:g} µm per pixel or finer, in species with heads "
            f"of {LEAST_HEAD_UM:g} µm or more."
        )
    typer.echo(f"Wrote {typer.format_filename(out)}")


def measure(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="TRACKS...",
            help="One file a field: MOTChallenge, TrackMate or a plain table.",
        ),
    ],
    species: options.Species,
    out: options.OutFolder,
    fps: options.OptionalFps = None,
    um_per_px: options.OptionalUmPerPx = None,
    size_px: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="W H", help="The field's size in pixels, for concentration."),
    ] = None,
    chamber: options.Chamber = None,
    dilution: options.Dilution = None,
    state: options.State = None,
    confirm_dilution: options.ConfirmDilution = False,
) -> None:
    """Measure motility from any tracker's tracks."""
    _report(vetcasa.measure(**locals()), out)  # each option is a keyword


def demo(out: options.OutFolder = Path("demo")) -> None:
    """Simulate a bull sample and analyse it."""
    with ProgressLine() as progress:
        result, truth = vetcasa.demo(out, progress=progress)
    typer.echo(
        f"A simulated bull sample. Its truth: {truth.total_motility_pct:.1f}% motile, "
        f"{truth.cells_per_frame:.1f} cells per frame.\n"
    )
    _report(result, out)


def _report(result: "SampleResult", out: Path) -> None:
    from vetcasa.reporting import summarise

    typer.echo(summarise(result))
    typer.echo(wrote_result(out))
