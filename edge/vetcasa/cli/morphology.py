"""`vetcasa morphology`."""

from pathlib import Path
from typing import Annotated

import typer

from vetcasa.cli import options
from vetcasa.cli.progress import ProgressLine, one_line, wrote_result


def morphology(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGE...", help="Stills of one sample, or folders of them."),
    ],
    assay: Annotated[str, typer.Option(metavar="NAME", help="heads, acrosome or viability.")],
    species: options.Species,
    out: options.OutFolder,
    um_per_px: options.OptionalUmPerPx = None,
    force_scale: options.ForceScale = False,
    stain: Annotated[
        str, typer.Option(metavar="NAME", help="The stain, as named when --model was validated.")
    ] = "",
    model: options.Model = None,
) -> None:
    """Measure heads, acrosomes or viability in stills."""
    given = dict(locals())  # each option is a keyword
    from vetcasa.api import morphology as stills

    with ProgressLine("still") as progress:
        result = stills.assay(**given, progress=progress)
    for line in result.summary():
        typer.echo(one_line(line))
    typer.echo(wrote_result(out))
