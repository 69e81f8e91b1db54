"""The whole analysis on a GPU, from frames in memory, against a YOLO11n run frame by frame.

    python benchmarks/gpu.py [CLIP --species human --um-per-px 0.5 --fps N]

Ours is detection, tracking, judging and measuring, on each GPU back end that is installed. The
peer is the network alone in FP16 torch, with its copies but no box decoding, NMS or tracker.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from vetcasa.capture import open_clip
from vetcasa.core.records import Frame
from vetcasa.imaging import pad
from vetcasa.inference import Backend, load_bundle
from vetcasa.inference.selection import obstacle
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.networks import Networks, open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.pipeline.workers import usable_cores
from vetcasa.profiles import load_species
from vetcasa_export.architectures import build_network
from vetcasa_export.bundling import read_network
from vetcasa_export.torch_backend import TorchBackend

CLIP = Path(__file__).resolve().parents[2] / "shared" / "data" / "visem" / "12.mp4"
PEER_FRAMES = 20
REPEATS = 5


def median_s(job: Callable[[], object]) -> float:
    """After one run that builds engines and picks kernels."""
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def frame_by_frame(backend: Backend, frames: list[Frame]) -> None:
    for frame in frames:
        backend.run(pad(frame.pixels, 32)[None, None])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", nargs="?", type=Path, default=CLIP)
    parser.add_argument("--species", default="human")
    parser.add_argument("--um-per-px", type=float, default=0.5)
    parser.add_argument("--fps", type=float)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU, and a torch built for CUDA")
    clip, species = open_clip(options.clip, fps=options.fps), load_species(options.species)
    frames = list(clip.frames())
    rows, columns = frames[0].pixels.shape
    print(f"{torch.cuda.get_device_name()}, {usable_cores()} cores, torch {torch.__version__}")
    print(f"{len(frames)} frames of {columns} x {rows}; median of {REPEATS} runs")

    peer, some = TorchBackend(build_network("yolo11", classes=1), half=True), frames[:PEER_FRAMES]
    peer_ms = 1000 * median_s(partial(frame_by_frame, peer, some)) / len(some)
    print(f"YOLO11n alone, torch-cuda fp16: {peer_ms:.2f} ms a frame")

    def report(networks: Networks) -> None:
        observer = Observer(
            networks, head_length_um=species.head_length_um, um_per_px=options.um_per_px
        )

        def analyze() -> object:
            return measure_field(observer.clip(frames, source="clip", fps=clip.fps), species)

        ms = 1000 * median_s(analyze) / len(frames)
        label = f"{networks.detector.name} {networks.detector.variant}"
        print(f"Whole analysis, {label}: {ms:.2f} ms a frame, {peer_ms / ms:.1f} times as fast")

    bundle = load_bundle()
    parts = (TorchBackend(read_network(part), half=True) for part in bundle.networks.values())
    report(Networks(bundle, *parts))
    for name in ("tensorrt", "cuda"):
        if cause := obstacle(name):
            print(f"Whole analysis, {name}: not measured, since {cause}")
            continue
        with open_networks(backend=name) as networks:
            report(networks)


if __name__ == "__main__":
    main()
