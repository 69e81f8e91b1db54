"""The whole job on a simulated sample, whose truth is known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vetcasa.api.analysis import analyze
from vetcasa.api.paths import AnyPath
from vetcasa.core.files import replacing
from vetcasa.core.results import SampleResult
from vetcasa.pipeline.sources import Progress
from vetcasa.reporting import begin_results
from vetcasa.simulation import simulate_field

FIELDS = 3
UM_PER_PX = 1.0


@dataclass(frozen=True)
class Truth:
    cells_per_frame: float
    total_motility_pct: float


def demo(out: AnyPath = "demo", *, progress: Progress | None = None) -> tuple[SampleResult, Truth]:
    """Film three simulated fields of a bull sample into `out`, and analyse them there."""
    folder = Path(out)
    begin_results(folder)
    fields = [simulate_field("bull", um_per_px=UM_PER_PX, seed=seed) for seed in range(FIELDS)]
    videos = [folder / f"simulated-bull-{number + 1}.mp4" for number in range(FIELDS)]
    frames, total = 0, sum(len(field.times_s) for field in fields)
    for field, video in zip(fields, videos, strict=True):
        if progress:
            progress("simulating", frames, total)
        with replacing(video) as scratch:
            field.write_video(scratch)
        frames += len(field.times_s)
    result = analyze(
        videos,
        species="bull",
        um_per_px=UM_PER_PX,
        out=folder,
        chamber="leja-20",
        dilution="1+9",
        overlay=True,
        progress=progress,
    )
    motile = np.concatenate([field.motile for field in fields])
    return result, Truth(len(motile) / total, 100 * float(motile.mean()))
