"""Train the appearance model of `trackevd`, and see how often it knows a cell of video 12 again.

python benchmarks/appearance.py VISEM_DIR BUNDLE [STEPS]

With STEPS, the bundle is first trained on the simulator and on the clips that may be trained on.
"""

import sys
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from visem_pictures import TRAINING_CLIPS

from vetcasa.capture import open_clip
from vetcasa.core.tracks import POINT, Tracks
from vetcasa.inference import load_bundle, open_backend
from vetcasa_export.training import appearance

UM_PER_PX = 0.5
STEPS_PER_SIMULATED_CLIP = 10
CREDITS = "VISEM-Tracking, Thambawita et al. 2023, SimulaMet and OsloMet, CC BY 4.0"


def visem_sightings(visem: Path, clip: str) -> appearance.Sightings:
    rows = np.loadtxt(visem / "tracks" / f"{clip}.csv", delimiter=",", skiprows=1)
    rows = rows[rows[:, 2] == 0]
    points = np.ones(len(rows), POINT)
    points["frame"], points["track"], points["x"], points["y"] = rows[:, [0, 1, 3, 4]].T
    frames = open_clip(visem / f"{clip}.mp4").frames()
    return appearance.sightings(frames, Tracks(points), UM_PER_PX)


def recognised(vectors: np.ndarray, tracks: np.ndarray, gap: int, rivals: int = 10) -> float:
    """How often a cell, `gap` points later, is more like itself than like any of its rivals."""
    first = np.flatnonzero(tracks[:-gap] == tracks[gap:])
    others = np.random.default_rng(0).integers(len(tracks), size=(len(first), rivals))
    likeness = np.einsum("nd,nrd->nr", vectors[first], vectors[others])
    best_rival = np.where(tracks[others] == tracks[first, None], -1, likeness).max(axis=1)
    return float(((vectors[first] * vectors[first + gap]).sum(axis=1) > best_rival).mean())


def main(visem: Path, out: Path, steps: int = 0) -> None:
    if steps:
        with Pool() as workers:
            real = workers.starmap(visem_sightings, [(visem, clip) for clip in TRAINING_CLIPS])
            seeds = range(1 + steps // STEPS_PER_SIMULATED_CLIP)
            simulated = workers.map(appearance.simulated_sightings, seeds)
        appearance.train_appearance(
            simulated, real, out, steps=steps, credits=CREDITS, report=print
        )
    crops, tracks = visem_sightings(visem, "12")
    with open_backend(load_bundle(out), "cpu") as backend:
        learnt = np.concatenate([backend.run(part) for part in np.array_split(crops, 100)])
    pixels = crops.reshape(len(crops), -1).astype(np.float32)
    pixels -= pixels.mean(axis=1, keepdims=True)
    pixels /= np.linalg.norm(pixels, axis=1, keepdims=True)
    for name, vectors in (("model", learnt), ("pixel correlation", pixels)):
        shares = (f"{recognised(vectors, tracks, gap):.3f} after {gap}" for gap in (1, 5, 10))
        print(f"{name}: {', '.join(shares)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
