"""`vetcasa analyze` as a whole process, against Ultralytics' steady time per frame.

    make benchmark

Rounds alternate between the programs, and each figure is the median round. Exits with 1 if a
target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import (
    DATA,
    Cost,
    describe_machine,
    loop_video,
    median,
    print_head,
    print_row,
    run_vetcasa,
)

from vetcasa.api.speed import measure_speeds
from vetcasa.capture import open_clip
from vetcasa.pipeline.networks import open_networks
from vetcasa.profiles import load_species

VIDEO, LABELS = DATA / "visem" / "11.mp4", DATA / "visem" / "tracks" / "11.csv"
PEER_FRAMES = 400
OURS = "vetcasa analyze, whole process"
DEFAULT_PEER = "YOLO11n, ONNX Runtime, BoT-SORT"
PEERS = {
    DEFAULT_PEER: ("yolo11n.onnx", "botsort.yaml"),
    "YOLO26n, OpenVINO, ByteTrack": ("yolo26n_openvino_model", "bytetrack.yaml"),
    "YOLO26n, OpenVINO INT8, ByteTrack": ("yolo26n_int8_openvino_model", "bytetrack.yaml"),
}


def analyze(video: Path, out: Path) -> tuple[Cost, dict[str, float]]:
    cost = run_vetcasa("analyze", video, "--species", "human", "--um-per-px", 0.5, "--out", out)
    return cost, json.loads((out / "result.json").read_text(encoding="utf-8"))


def registration_s(video: Path, frames: float) -> float:
    """The stage's time for this many frames, from its time alone on the start of the clip."""
    with open_networks(None, "cpu") as networks:
        speeds = measure_speeds(networks, open_clip(video), load_species("human"), 0.5)
    return speeds.ms_per_frame["registering"] * frames / 1000


def run_peer(python: Path, work: Path, *arguments: object) -> str:
    command = [python, Path(__file__).resolve().with_name("ultralytics_peer.py"), *arguments]
    environment = os.environ | {"YOLO_CONFIG_DIR": str(work)}
    done = subprocess.run(
        [*map(str, command)], cwd=work, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout.splitlines()[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", type=Path, default=Path(".venv-peers/bin/python"))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    python = options.peer_python.absolute()
    print(describe_machine(), flush=True)

    costs: list[Cost] = []
    timings: dict[str, list[dict[str, float]]] = {name: [] for name in PEERS}
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        run_peer(python, work, "export", VIDEO, work)
        for turn in range(options.rounds):
            cost, result = analyze(VIDEO, work / f"round-{turn}")
            costs.append(cost)
            for name, (model, tracker) in PEERS.items():
                line = run_peer(python, work, "time", VIDEO, model, tracker, LABELS, PEER_FRAMES)
                timings[name].append(json.loads(line))
        long, long_result = analyze(loop_video(VIDEO, work / "long.mp4", 10), work / "long")

    cost, frames = median(costs), result["frames"]
    rounds_ms = {OURS: [1000 * each.wall_s / frames for each in costs]}
    cells = {OURS: result["cells_per_frame"]}
    for name, rounds in timings.items():
        rounds_ms[name] = [timing["ms_per_frame"] for timing in rounds]
        cells[name] = rounds[0]["tracked_per_frame"]
    medians_ms = {name: statistics.median_high(times) for name, times in rounds_ms.items()}
    ratios = {name: time_ms / medians_ms[OURS] for name, time_ms in medians_ms.items()}

    print_head("Pipeline", "ms per frame", "Range", "Cells tracked per frame", "Times slower")
    for name, times in rounds_ms.items():
        spread = f"{min(times):.2f} to {max(times):.2f}"
        print_row(name, medians_ms[name], spread, round(cells[name] or 0), ratios[name])
    print_head("Clip", "Frames", "Wall s", "CPU s", "Peak MB")
    print_row(VIDEO.name, frames, *cost.row())
    print_row("Ten times over", long_result["frames"], *long.row())

    registering = registration_s(VIDEO, frames) / cost.cpu_s
    fastest = min(ratios[name] for name in PEERS)
    growth = long.peak_mb / cost.peak_mb
    targets = [
        ("At least 25 times YOLO11n + BoT-SORT", ratios[DEFAULT_PEER], ratios[DEFAULT_PEER] >= 25),
        ("At least 4 times the fastest set-up", fastest, fastest >= 4),
        ("Registration takes at most a tenth of the CPU time", registering, registering <= 0.1),
        ("Peak memory under 300 MB", cost.peak_mb, cost.peak_mb < 300),
        ("At most 1.2 times that for ten times the frames", growth, growth <= 1.2),
    ]
    print_head("Target", "Measured", "Verdict")
    for target, value, met in targets:
        print_row(target, value, "met" if met else "MISSED")
    return 0 if all(met for *_, met in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
