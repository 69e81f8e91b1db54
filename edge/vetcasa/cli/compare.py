"""`vetcasa compare`: our table beside the laboratory's present method."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import vetcasa
from vetcasa.cli import options
from vetcasa.cli.progress import one_line
from vetcasa.core.errors import InputError


def compare(
    ours: Annotated[Path, Argument(help="A batch's samples.csv, or the bench's CSV.")],
    out: options.OutFolder,
    reference: Annotated[
        Path | None,
        Argument(help="The laboratory's table, CSV or xlsx; by default, what was entered."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="HEADING=NAME", help="What a column of the reference holds. Repeatable."),
    ] = None,
    pair_by: Annotated[
        str, Option(metavar="COLUMN", help="Our column that holds the reference's names.")
    ] = "sample",
    protocol: Annotated[
        str | None,
        Option(metavar="NAME", help="A protocol or its file, whose limits give verdicts."),
    ] = None,
    chamber: options.Chamber = None,
    results: Annotated[
        Path | None, Option(metavar="DIR", help="A batch's folder, if OURS has been moved from it.")
    ] = None,
    data_dir: Annotated[
        Path | None,
        Option(metavar="DIR", help="The analyzer's data folder, for its samples' cells."),
    ] = None,
) -> None:
    """Compare with a reference method, and fit the chamber's factor and the cut-offs to it."""
    columns = {}
    for mapping in column or ():
        heading, _, name = mapping.rpartition("=")
        if not heading:
            raise InputError(f"--column {mapping}", "has no =", "write it as HEADING=NAME")
        columns[heading.strip()] = name.strip().lower()
    content = vetcasa.compare(
        ours,
        reference,
        out=out,
        columns=columns,
        pair_by=pair_by,
        protocol=protocol,
        chamber=chamber,
        results=results,
        data_dir=data_dir,
    )
    from vetcasa.studies.comparison import wording

    echo(one_line(wording.scope(content)))
    rows = wording.overview(content)
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        echo("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
    for heading, lines in wording.sections(content).items():
        echo("\n  ".join([heading, *map(one_line, lines)]))
    echo(one_line(f"Wrote {out / 'comparison.json'} and the report beside it"))
