"""`vetcasa evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, echo


def evaluate(
    kind: Annotated[Literal["detections", "tracks"], Argument(help="What the two files hold.")],
    found: Annotated[Path, Argument(help="From `vetcasa detect`, or MOTChallenge tracks.")],
    labels: Annotated[Path, Argument(help="The truth, in the same form.")],
    match: Annotated[
        Literal["boxes", "centres"],
        Option(help="Pair by overlap, or by centre where the labels' boxes are drawn loosely."),
    ] = "boxes",
) -> None:
    """Score detections or tracks against labels, and print the scores as JSON."""
    from vetcasa_export.evaluate.similarity import SIMILARITIES

    if kind == "tracks":
        from vetcasa_export.evaluate.tracks import score_track_files

        scores = score_track_files(found, labels, SIMILARITIES[match])
    else:
        from vetcasa_export.evaluate.detections import score_detection_files

        scores = score_detection_files(found, labels, SIMILARITIES[match])
    echo(json.dumps({name: value and round(value, 4) for name, value in scores.items()}, indent=2))
