"""`vetcasa explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from vetcasa.core.errors import InputError

MAX_CROPS = 60


def explain(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A crop classifier: a built-in's name, or a bundle.")
    ],
    inputs: Annotated[
        list[Path], Argument(metavar="CROP...", help="Aligned crops, or folders of them.")
    ],
    species: Annotated[str, Option(metavar="NAME", help="The species in the crops.")],
    out: Annotated[Path, Option(metavar="FILE.png", help="The picture to write.")],
    um_per_px: Annotated[
        float | None,
        Option(metavar="X", help="For pictures of one cell each that are not yet aligned."),
    ] = None,
) -> None:
    """Show what a classifier's verdicts rest on, as Grad-CAM maps."""
    import cv2
    import numpy as np

    from vetcasa.core.files import check_not_input, replacing
    from vetcasa.profiles import load_species
    from vetcasa_export.classifying.explaining import explanation
    from vetcasa_export.classifying.run import classifier_bundle
    from vetcasa_export.classifying.sets import picture_files, read_crop

    if out.suffix.lower() != ".png":
        raise InputError(out, "will be a PNG picture", "end its name in .png")
    kind, bundle = load_species(species), classifier_bundle(model)
    files = [file for path in inputs for file in (picture_files(path) if path.is_dir() else [path])]
    check_not_input(out, files)
    shown = files[:: -(-len(files) // MAX_CROPS)]
    are_views = bool(bundle.manifest.scope and bundle.manifest.scope.assay == "forms")
    crops = [read_crop(file, kind, um_per_px, is_view=are_views) for file in shown]
    sheet = explanation(bundle, np.stack(crops), kind)
    with replacing(out) as scratch:
        cv2.imencode(".png", sheet)[1].tofile(scratch)
    echo(f"Wrote {out}, with {len(shown)} of {len(files):,} crops")
