"""Time measuring, pooling and writing the results, on simulated tracks.

python benchmarks/measuring.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from vetcasa.core.records import Observation
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import load_species
from vetcasa.reporting import write_results
from vetcasa.results import combine_fields
from vetcasa.simulation import simulate_field

FPS = 49
CASES = [(150, 49, 1), (40, 1470, 1), (40, 14_700, 1), (600, 490, 1), (9600, 49, 4)]
"""Cells, frames, and the picture's side as a multiple of 640 x 480."""


def observe(cells: int, frames: int, side: int) -> Observation:
    size_px = (640 * side, 480 * side)
    field = simulate_field(cells=cells, duration_s=frames / FPS, fps=FPS, size_px=size_px)
    indices = np.arange(frames, dtype=np.int32)
    first = next(field.frames())
    return Observation(
        "", field.tracks(), indices, field.times_s, frames, FPS, 1, size_px, first_frame=first
    )


def main() -> None:
    species = load_species("bull")
    print("| Cells | Frames | Measuring, ms | Writing, ms |\n|--:|--:|--:|--:|")
    for cells, frames, side in CASES:
        observation, runs_s = observe(cells, frames, side), []
        for _ in range(5):
            with tempfile.TemporaryDirectory() as out:
                start = time.process_time()
                fields = [measure_field(observation, species)]
                result = combine_fields(fields, species)
                measured = time.process_time()
                write_results(Path(out), result, fields)
                runs_s.append((measured - start, time.process_time() - measured))
        measuring_ms, writing_ms = 1000 * np.median(runs_s, axis=0)
        print(f"| {cells:,} | {frames:,} | {measuring_ms:.0f} | {writing_ms:.0f} |", flush=True)


if __name__ == "__main__":
    main()
