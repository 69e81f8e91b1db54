"""Search for better parameters of the `casa` tracker.

    python benchmarks/fit_tracker.py [--trials 200] [--seed 0]

This is not the search that gave the defaults, which was not kept. It starts from the defaults.
Each trial scales a few parameters at random, and is kept if it raises the mean IDF1 on the fitting
cases. The winner and the defaults are then scored on cases from other videos. Those are held out
from this search only: the defaults were fitted on both sets.

The cases are VISEM-Tracking's labelled paths with made-up detection errors. They hold no animal
sperm and no real detector's mistakes, so a winner must also pass tests/tracking/test_accuracy.py.
Video 12 is score data, and is never read.
"""

import argparse
import runpy
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from processes import DATA, print_head, print_row

from vetcasa.core.errors import InputError
from vetcasa.core.tracks import Points
from vetcasa.formats.mot import read_detections, read_tracks
from vetcasa.tracking import CasaParameters, create_tracker
from vetcasa_export.evaluate.tracks import score_tracks

FITTING_VIDEOS = (11, 15, 22, 24, 35, 47)
HELD_OUT_VIDEOS = (14, 19, 23, 29, 36, 52)
FRAME_STEPS = {"dense": 1, "fast": 3}
FRAMES = 200
CHANGES_PER_TRIAL = 4
LOG_SCALE_SD = 0.4
CLEAR_GAIN = 0.003
"""In IDF1, on every held-out case."""


@dataclass(frozen=True)
class Case:
    fps: float
    um_per_px: float
    detections: list[tuple[NDArray[np.float32], NDArray[np.float32]]]
    truth: Points

    def idf1(self, parameters: CasaParameters) -> float:
        tracker = create_tracker(fps=self.fps, um_per_px=self.um_per_px, parameters=parameters)
        for xyxy, scores in self.detections:
            tracker.update(xyxy, scores)
        return score_tracks(tracker.finish().points, self.truth)["idf1"]


def make_cases(videos: tuple[int, ...]) -> dict[str, Case]:
    """Lay the videos' paths over one field, at the full frame rate and at a third of it."""
    maker, cases = runpy.run_path(str(DATA.parent / "tools" / "tracking_cases.py")), {}
    rows = np.vstack([maker["load"](DATA / f"visem/tracks/{n}.csv", 1000 * n) for n in videos])
    for name, step in FRAME_STEPS.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder, fps = Path(temporary), maker["FPS"] / step
            maker["write_case"](folder, rows, step, FRAMES)
            points = read_detections(folder / "det.txt")
            truth = read_tracks(folder / "gt.txt", fps).points
        centres = np.column_stack([points["x"], points["y"]])
        halves = np.column_stack([points["w"], points["h"]]) / 2
        xyxy = np.hstack([centres - halves, centres + halves])
        frames = (points["frame"] == index for index in range(FRAMES))
        detections = [(xyxy[rows], points["score"][rows]) for rows in frames]
        cases[name] = Case(fps, maker["UM_PER_PX"], detections, truth)
    return cases


def vary(parameters: CasaParameters, rng: np.random.Generator) -> CasaParameters:
    """Scale a few parameters at random. Raises InputError if one leaves its range."""
    changes = {}
    for name in rng.choice([*vars(parameters)], CHANGES_PER_TRIAL, replace=False).tolist():
        value = getattr(parameters, name)
        scaled = np.multiply(value, rng.lognormal(0, LOG_SCALE_SD, np.shape(value)))
        if name == "gait_shares":
            scaled /= scaled.sum()
        if CasaParameters.__annotations__[name] is int:
            scaled = scaled.round().astype(int)
        changes[name] = tuple(scaled.tolist()) if scaled.ndim else scaled.item()
    return replace(parameters, **changes)


def search(cases: list[Case], trials: int, rng: np.random.Generator) -> CasaParameters:
    """Climb from the defaults, and return the parameters with the highest mean IDF1."""
    best, best_idf1 = CasaParameters(), 0.0
    for trial in range(trials + 1):
        with suppress(InputError):
            tried = vary(best, rng) if trial else best
            if (idf1 := float(np.mean([case.idf1(tried) for case in cases]))) > best_idf1:
                best, best_idf1 = tried, idf1
                print(f"Trial {trial}: IDF1 {idf1:.4f}", flush=True)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options, defaults = parser.parse_args(), CasaParameters()
    fitting = [*make_cases(FITTING_VIDEOS).values()]
    found = search(fitting, options.trials, np.random.default_rng(options.seed))
    for name, value in vars(found).items():
        if value != getattr(defaults, name):
            print(f"{name} = {value}")
    print_head("IDF1, held out", "Defaults", "Found")
    gains = []
    for name, case in make_cases(HELD_OUT_VIDEOS).items():
        before, after = case.idf1(defaults), case.idf1(found)
        print_row(name, f"{before:.4f}", f"{after:.4f}")
        gains.append(after - before)
    print("A clear gain." if min(gains) >= CLEAR_GAIN else "No clear gain: keep the defaults.")


if __name__ == "__main__":
    main()
