"""`vetcasa export`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from vetcasa.core.errors import InputError


def export(
    source: Annotated[
        str, Argument(metavar="BUNDLE", help="A trained bundle; default is the built-in one.")
    ],
    out: Annotated[Path, Option(metavar="BUNDLE", help="The bundle folder to write.")],
    keep_macs: Annotated[
        float,
        Option(metavar="SHARE", help="Multiply-adds to keep of the unpruned network's; 1 for all."),
    ] = 0.55,
    max_f1_loss: Annotated[
        float, Option(metavar="X", help="What pruning may cost before it is given up.")
    ] = 0.005,
    data: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="The labelled pictures that it learnt from. Repeatable."),
    ] = None,
    species: Annotated[str | None, Option(metavar="NAME", help="The species in --data.")] = None,
    um_per_px: Annotated[float | None, Option(metavar="X", help="The scale of --data.")] = None,
    steps: Annotated[
        int | None, Option(metavar="N", min=1, help="Steps of recovery training.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="BUNDLE", help="A larger detector to imitate in recovery.")
    ] = None,
    without: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="A variant not to make: fp16, int8-gpu or int8-cpu. Repeatable."
        ),
    ] = None,
) -> None:
    """Prune and quantize a detector, or quantize a crop classifier, if accuracy holds."""
    if not 0 < keep_macs <= 1:
        raise InputError("--keep-macs", f"{keep_macs:g} is not a share", "give one such as 0.55")
    if not 0 <= max_f1_loss <= 1:
        raise InputError(
            "--max-f1-loss", f"{max_f1_loss:g} is not from 0 to 1", "give one such as 0.005"
        )
    unwanted = {name.strip().lower() for name in without or []}
    for name in unwanted - {"fp16", "int8-gpu", "int8-cpu"}:
        raise InputError(
            "--without", f"{name} cannot be left out", "name fp16, int8-gpu or int8-cpu"
        )

    from vetcasa_export.bundling import named_bundle
    from vetcasa_export.classifying.exporting import export_classifier
    from vetcasa_export.classifying.run import classifier_bundle
    from vetcasa_export.exporting.stage import Pruning, export_bundle
    from vetcasa_export.training.pictures import labelled_head_length_px, load_pictures

    bundle = named_bundle(source) if source == "default" else classifier_bundle(source)
    if bundle.manifest.scope:
        if len(data or []) > 1:
            raise InputError("--data", "a classifier is checked on one set", "give one folder")
        crops, quantize = data[0] if data else None, "int8-cpu" not in unwanted
        outcome = export_classifier(bundle, out, crops, species, um_per_px, quantize=quantize)
        echo(f"{outcome}Wrote {out}")
        return
    head_length_px = labelled_head_length_px(data or [], species, um_per_px)
    labelled, _ = load_pictures(data or [], bundle.manifest.classes, head_length_px)
    pruning = Pruning(keep_macs, max_f1_loss, steps, named_bundle(teacher) if teacher else None)
    _, table = export_bundle(bundle, out, pruning, labelled, partial(echo, err=True), unwanted)
    echo(f"{table}Wrote {out}")
