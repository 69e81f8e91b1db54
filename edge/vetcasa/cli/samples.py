"""`vetcasa samples`: the store, from the command line. The service may run meanwhile."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer, echo, format_filename

from vetcasa.cli import options
from vetcasa.cli.progress import one_line
from vetcasa.core.errors import InputError
from vetcasa.core.places import default_data_dir

if TYPE_CHECKING:
    from vetcasa.store import Store

app = Typer(help="List, show, export, check, back up and recover the analyzer's samples.")

Search = Annotated[
    str, Option(metavar="TEXT", help="Part of an animal, ejaculate, batch, operator or owner.")
]
Animal = Annotated[str | None, Option(metavar="NAME", help="Only this animal.")]
Day = Annotated[
    datetime | None, Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Only this day.")
]
Revision = Annotated[int | None, Option(metavar="N", help="By default, the latest.")]


def _open(data_dir: Path | None) -> "Store":
    from vetcasa.store import Store

    return Store(data_dir or default_data_dir(), create=False)


@app.command("list")
def list_(
    search: Search = "",
    animal: Animal = None,
    day: Day = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="At most this many.")] = 50,
    data_dir: options.DataDir = None,
) -> None:
    """List the finished samples, newest first."""
    from vetcasa.reporting.listing import listing

    with _open(data_dir) as store:
        echo(listing(store.search(search, animal=animal, day=day and day.date(), limit=limit)))


@app.command()
def show(
    sample: int,
    revision: Revision = None,
    as_json: Annotated[bool, Option("--json", help="The whole record, as in its file.")] = False,
    data_dir: options.DataDir = None,
) -> None:
    """Show one sample's result."""
    from vetcasa.reporting.slip import slip_lines

    with _open(data_dir) as store:
        record = store.get(sample, revision)
    echo(record.model_dump_json(indent=2) if as_json else "\n".join(slip_lines(record, 96)))


@app.command()
def export(
    out: Annotated[Path, Option(metavar="FILE", help="Ends in .csv, .json, or .pdf for one.")],
    samples: Annotated[
        list[int] | None, Argument(metavar="[SAMPLE]...", help="By default, all that match.")
    ] = None,
    search: Search = "",
    animal: Animal = None,
    day: Day = None,
    decimal_comma: Annotated[
        bool, Option("--decimal-comma", help="For a spreadsheet that writes 1,5.")
    ] = False,
    data_dir: options.DataDir = None,
) -> None:
    """Write the latest revision of each sample to one file."""
    from vetcasa.reporting.exporting import write_export

    with _open(data_dir) as store:
        if samples and (search or animal or day):
            raise InputError("export", "has both numbers and a search", "give one of them")
        if not samples:
            samples = store.matching(search, animal=animal, day=day and day.date(), limit=-1)[::-1]
        write_export(out, store, samples, decimal_comma=decimal_comma)
    echo(f"Wrote {len(samples):,} sample{'s' * (len(samples) != 1)} to {format_filename(out)}")


@app.command()
def backup(
    out: Annotated[Path, Option(metavar="FILE", help="The ZIP file to write.")],
    footage: Annotated[bool, Option(help="Take the kept clips too.")] = True,
    data_dir: options.DataDir = None,
) -> None:
    """Copy the whole data folder into one file."""
    from vetcasa.store.backup import back_up

    with _open(data_dir) as store:
        back_up(store, out, with_footage=footage)
    echo(f"Wrote {format_filename(out)}")


@app.command()
def restore(
    backup: Annotated[Path, Argument(metavar="FILE", help="A file made by `backup`.")],
    data_dir: options.DataDir = None,
) -> None:
    """Unpack a backup into an empty data folder."""
    from vetcasa.store.backup import restore

    folder = data_dir or default_data_dir()
    echo(f"Samples restored into {format_filename(folder)}: {restore(backup, folder):,}")


@app.command()
def verify(data_dir: options.DataDir = None) -> None:
    """Read every record, measure and kept clip, and name what is damaged."""
    from vetcasa.store.safekeeping.checking import check_not_behind, find_damage

    with _open(data_dir) as store:
        damage = list(find_damage(store, thorough=True))
        for error in damage:
            echo(one_line(f"{error.source}: {error.cause}"))
        if damage:
            cause = f"has damage in {len(damage):,} place{'s' * (len(damage) > 1)}"
            raise InputError(
                store.folder, f"{cause}, first in {damage[0].source}", damage[0].remedy
            )
        check_not_behind(store)
        gone = store.footage.missing()
    echo(f"No damage was found in {format_filename(store.folder)}")
    if gone:
        echo(
            f"Note: the footage of {len(gone):,} sample{'s' * (len(gone) > 1)} has been deleted, "
            f"first that of sample {gone[0]}. Results stand, but cannot be analysed again."
        )


@app.command()
def recover(
    backup: Annotated[
        Path | None, Option(metavar="FILE", help="By default, the last good automatic one.")
    ] = None,
    results: Annotated[
        list[Path] | None,
        Option(metavar="FOLDER", help="More result files, such as a stick's. It may be repeated."),
    ] = None,
    analyzer: Annotated[
        str | None, Option(metavar="NAME", help="Whose results, where a folder has several.")
    ] = None,
    data_dir: options.DataDir = None,
) -> None:
    """Rebuild the store from a backup and the delivered result files. Stop the service first."""
    from vetcasa.store.safekeeping.recovery import recover

    folder = data_dir or default_data_dir()
    done = recover(folder, backup=backup, results=results or (), analyzer=analyzer)
    echo(f"Started from {format_filename(done.backup) if done.backup else 'no backup'}")
    echo(f"Results added: {done.results:,}. Samples now in the store: {done.samples:,}")
    for note in done.notes:
        echo(one_line(f"Note: {note}"))
    if done.set_aside:
        echo(f"The old database is in {format_filename(done.set_aside)}")
