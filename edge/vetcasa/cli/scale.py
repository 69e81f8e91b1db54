"""`vetcasa scale`: the µm per pixel of a microscope."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import vetcasa
from vetcasa.cli import options


def scale(
    picture: Annotated[
        Path, Argument(metavar="PICTURE", help="A picture, a clip or a folder of frames.")
    ],
    division_um: Annotated[
        float, Option(metavar="X", help="The micrometer's distance between two short ticks.")
    ] = 10,
    species: Annotated[
        str | None, Option(metavar="NAME", help="It shows these sperm: estimate from their heads.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print an object with um_per_px.")] = False,
    model: options.Model = None,
    backend: options.Backend = "auto",
) -> None:
    """Measure the scale from a stage micrometer, or estimate it from sperm heads."""
    from vetcasa.calibration.micrometer import Scale

    found = vetcasa.scale(
        picture, division_um=division_um, species=species, model=model, backend=backend
    )
    if as_json:
        source = "micrometer" if isinstance(found, Scale) else "heads"
        echo(json.dumps({**asdict(found), "source": source}, indent=2))
    elif isinstance(found, Scale):
        echo(
            f"{found.um_per_px:.4g} µm per pixel, from {found.ticks} ticks {division_um:g} µm "
            f"apart, which fit to {found.error_pct:.2f}%.\nWith this objective and camera mode, "
            f"give --um-per-px {found.um_per_px:.4g}"
        )
    else:
        low, high = found.range_um_per_px
        echo(
            f"About {found.um_per_px:g} µm per pixel, and probably between {low:g} and {high:g}: "
            f"{found.heads} heads measure {found.head_length_px:g} pixels, and the species has "
            f"{found.species_head_length_um:g} µm.\n{found.caveat}"
        )
