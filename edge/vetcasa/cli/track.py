"""`vetcasa track`: link anyone's detections."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vetcasa.cli import options


def track(
    detections: Annotated[
        Path, Argument(metavar="DET.txt", help="MOTChallenge detections, with frames from 1.")
    ],
    fps: options.Fps,
    um_per_px: options.UmPerPx,
    out: options.OutFile,
    tracker: options.Tracker = "casa",
    video: Annotated[
        Path | None,
        Option(metavar="FILE", help="The recording, for camera motion and appearance."),
    ] = None,
) -> None:
    """Link MOTChallenge detections into tracks."""
    from vetcasa.cli.progress import ProgressLine
    from vetcasa.core.files import check_not_input, replacing
    from vetcasa.formats.mot import write_tracks
    from vetcasa.pipeline.linking import link_detections

    check_not_input(out, [detections] if video is None else [detections, video])
    with replacing(out) as scratch, ProgressLine() as progress:
        tracks = link_detections(
            detections, tracker, fps=fps, um_per_px=um_per_px, video=video, progress=progress
        )
        write_tracks(scratch, tracks)
