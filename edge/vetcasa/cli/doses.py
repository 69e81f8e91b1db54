"""`vetcasa doses`: how many doses, and how much extender."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, echo

from vetcasa.cli.options import ConfirmDilution

NO_DOSES = 1


def _number(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


def doses(
    result: Annotated[
        Path | None,
        Argument(metavar="[RESULT]", help="A result.json, its folder, or a sample's JSON file."),
    ] = None,
    protocol: Annotated[
        str | None, Option(metavar="NAME", help="A protocol, such as boar, or its file.")
    ] = None,
    species: Annotated[
        str | None, Option(metavar="NAME", help="A species or its file, if RESULT holds none.")
    ] = None,
    state: Annotated[
        str | None, Option(metavar="fresh|cooled|thawed", help="By default RESULT's, or fresh.")
    ] = None,
    volume_ml: Annotated[float | None, _number("ML", "Of the semen alone.")] = None,
    concentration: Annotated[float | None, _number("M", "Millions per mL.")] = None,
    motility: Annotated[float | None, _number("PCT", "Total motility.")] = None,
    progressive: Annotated[float | None, _number("PCT", "Progressive motility.")] = None,
    normal: Annotated[float | None, _number("PCT", "Normal forms.")] = None,
    viability: Annotated[float | None, _number("PCT", "Viable cells, for a limit.")] = None,
    extender_added_ml: Annotated[float | None, _number("ML", "Extender already in it.")] = None,
    drawn_from: Annotated[
        str | None, Option(metavar="raw|extended", help="Counted before or after that went in.")
    ] = None,
    dose_millions: Annotated[float | None, _number("M", "Millions of cells in a dose.")] = None,
    dose_ml: Annotated[float | None, _number("ML", "The volume of a dose.")] = None,
    counts: Annotated[
        str | None, Option(metavar="all|motile|progressive", help="Which cells count.")
    ] = None,
    freeze_survival: Annotated[float | None, _number("PCT", "The share that survives.")] = None,
    min_extender_ratio: Annotated[
        float | None, _number("N", "The fewest parts of extender to one of semen.")
    ] = None,
    confirm_dilution: ConfirmDilution = False,
    confirm_volume: Annotated[
        bool, Option("--confirm-volume", help="Stand by a volume that is unusual for the species.")
    ] = False,
) -> None:
    """Work out doses and extender, from numbers or from a result.

    The exit code is 1 when no dose can be made, or the sample does not pass.
    """
    from vetcasa.api.dosing import DoseRequest, dose_sheet

    options = {name: value for name, value in locals().items() if name in DoseRequest.model_fields}
    lines, are_made = dose_sheet(DoseRequest.of(options))
    echo("\n".join(lines))
    if not are_made:
        raise Exit(NO_DOSES)
