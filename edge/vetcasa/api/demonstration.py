"""The whole job on a simulated sample, whose truth is known."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vetcasa.api.analysis import analyze
from vetcasa.api.paths import AnyPath
from vetcasa.core.files import replacing
from vetcasa.core.results import SampleResult
from vetcasa.pipeline.sources import Progress
from vetcasa.pipeline.workers import map_in_order, usable_cores
from vetcasa.reporting import begin_results
from vetcasa.reporting.locking import holding_results
from vetcasa.simulation import simulate_field

SIZE_PX = (512, 384)
UM_PER_PX = 1.0


@dataclass(frozen=True)
class Truth:
    cells_per_frame: float
    total_motility_pct: float


def demo(out: AnyPath = "demo", *, progress: Progress | None = None) -> tuple[SampleResult, Truth]:
    """Film two simulated fields of a bull sample into `out`, and analyse them there."""
    with holding_results(Path(out)):
        return _film_and_analyse(Path(out), progress)


def _film_and_analyse(folder: Path, progress: Progress | None) -> tuple[SampleResult, Truth]:
    begin_results(folder)
    fields = {
        folder / f"simulated-bull-{seed}.mp4": simulate_field(
            "bull", cells=120, um_per_px=UM_PER_PX, size_px=SIZE_PX, seed=seed
        )
        for seed in (1, 2)
    }

    def film(video: Path) -> int:
        with replacing(video) as scratch:
            fields[video].write_video(scratch)
        return len(fields[video].times_s)

    frames = sum(
        map_in_order(film, fields, cores=usable_cores(), pixels_per_item=math.prod(SIZE_PX))
    )
    result = analyze(
        fields,
        species="bull",
        um_per_px=UM_PER_PX,
        out=folder,
        chamber="leja-20",
        dilution="1+9",
        overlay=True,
        progress=progress,
    )
    motile = np.concatenate([field.motile for field in fields.values()])
    return result, Truth(len(motile) / frames, 100 * float(motile.mean()))
