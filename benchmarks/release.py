"""This version beside version 0.1.0: a large field, the host's own work, and a short clip.

    python benchmarks/release.py

The earlier version is built from the repository's history, into build/. Exits with 1 if a target
is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
from processes import describe_machine, median, print_head, print_row, run_vetcasa

from vetcasa.capture import open_clip
from vetcasa.simulation import simulate_field

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "b973944"
ROUNDS = 5
SMALL, LARGE = "640 x 480, 150 cells", "1920 x 1200, 1,100 cells"
FIELDS = {SMALL: (150, (640, 480), 1.0), LARGE: (1100, (1920, 1200), 0.55)}
HOST_WORK = ("analysis", "live view", "keeping")


def build_release() -> dict[str, str]:
    """Return the variables with which Python imports the earlier version."""
    folder = ROOT / "build" / RELEASE
    if not (built := folder / "built").exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        for step in (["setup.py", "build_ext", "--inplace"], ["-m", "compileall", "edge"]):
            subprocess.run([sys.executable, *step], cwd=folder, check=True, capture_output=True)
        built.touch()
    return {"PYTHONPATH": f"{folder / 'edge'}:{folder / 'native'}"}


def compare(name: str, folder: Path, versions: list[dict[str, str]]) -> dict[str, list[float]]:
    """Return each job's time in each version."""
    cells, size_px, um_per_px = FIELDS[name]
    video, frames = folder / "field.mp4", folder / "frames.npy"
    simulate_field(cells=cells, size_px=size_px, um_per_px=um_per_px, seed=3).write_video(video)
    with closing(open_clip(video).frames()) as stream:
        np.save(frames, [frame.pixels for frame in stream])

    costs: list[list] = [[] for _ in versions]
    for _ in range(ROUNDS):
        for rank, variables in enumerate(versions):
            options = "--species", "bull", "--um-per-px", um_per_px, "--out", folder / str(rank)
            with patch.dict(os.environ, variables):
                costs[rank].append(run_vetcasa("analyze", video, *options))
    runner = [sys.executable, Path(__file__).with_name("release_runner.py"), frames, str(um_per_px)]
    parts = [json.loads(subprocess.check_output(runner, env=os.environ | v)) for v in versions]
    return {
        "command, s": [median(each).wall_s for each in costs],
        "from memory, ms a frame": [each["field"] for each in parts],
        **{f"host: {work}": [each[work] for each in parts] for work in HOST_WORK},
        "host, CPU ms a frame": [sum(each[work] for work in HOST_WORK) for each in parts],
    }


def main() -> int:
    versions, shares = [build_release(), {}], {}
    print(describe_machine())
    print_head("Field", "Job", "0.1.0", "Now", "Share")
    for name in FIELDS:
        with tempfile.TemporaryDirectory() as folder:
            for job, (before, now) in compare(name, Path(folder), versions).items():
                shares[name, job] = now / before
                print_row(name, job, before, now, now / before)
    targets = {
        (LARGE, "from memory, ms a frame"): 1 / 2,
        (SMALL, "host, CPU ms a frame"): 1 / 2,
        (LARGE, "host, CPU ms a frame"): 1 / 2,
        (SMALL, "command, s"): 2 / 3,
    }
    print_head("Field", "Job", "Target", "Verdict")
    for key, most in targets.items():
        print_row(*key, most, "met" if shares[key] <= most else "MISSED")
    return int(any(shares[key] > most for key, most in targets.items()))


if __name__ == "__main__":
    sys.exit(main())
