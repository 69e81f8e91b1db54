"""`vetcasa wrap`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo


def wrap(
    model: Annotated[Path, Argument(metavar="MODEL.onnx", help="As Ultralytics exports it.")],
    out: Annotated[Path, Option(metavar="BUNDLE", help="The bundle folder to write.")],
    count: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="A class to count, if the model has several. Repeatable."),
    ] = None,
    threshold: Annotated[
        float, Option(metavar="X", help="The least score of a box, as Ultralytics' conf.")
    ] = 0.25,
    overlap: Annotated[
        float, Option(metavar="X", help="The IoU at which boxes are one, as Ultralytics' iou.")
    ] = 0.7,
) -> None:
    """Make a bundle of a YOLO detector that was trained with Ultralytics."""
    from vetcasa_export.wrapping.ultralytics import wrap_model

    bundle = wrap_model(model, out, counted=count or (), threshold=threshold, overlap=overlap)
    echo(f"Wrote {out}, which counts: {', '.join(bundle.manifest.counted)}")
