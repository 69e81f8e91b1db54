"""Speeds from pixels against exact paths, on the clip from NJIT's simulator."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vetcasa.capture import open_clip
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.networks import open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.pipeline.sources import observe_clip
from vetcasa.profiles import load_species
from vetcasa.reporting.cells import cell_table

FPS, UM_PER_PX, SIDE_PX = 60, 0.8, 500
MATCH_PX = 8


@dataclass(frozen=True)
class Comparison:
    vsl_um_s: float
    true_vsl_um_s: float
    """Of the linear swimmers: the mean of every one-second chord that stays in view."""
    linear_found: float
    """The share of the linear swimmers' time in view that has a VSL."""
    immotile_found: int
    immotile_graded_motile: int


def compare(folder: Path, species: str) -> Comparison:
    with (folder / "truth.csv").open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: (int(row["cell"]), int(row["frame"])))
    swims = np.array([*{row["cell"]: row["swim"] for row in rows}.values()])
    paths = np.array([(row["x"], row["y"]) for row in rows], float).reshape(len(swims), -1, 2)

    linear = paths[swims == "linear"]
    in_view = ((linear > 0) & (linear < SIDE_PX)).all(axis=2)
    steady = in_view[:, 1:] & (np.linalg.norm(np.diff(linear, axis=1), axis=2) < SIDE_PX / 2)
    whole = np.lib.stride_tricks.sliding_window_view(steady, FPS, axis=1).all(axis=2)
    chords_um = UM_PER_PX * np.linalg.norm(linear[:, FPS:] - linear[:, :-FPS], axis=2)

    profile = load_species(species)
    with open_networks() as networks:
        observer = Observer(networks, head_length_um=profile.head_length_um, um_per_px=UM_PER_PX)
        field = measure_field(observe_clip(observer, open_clip(folder / "clip.mp4")), profile)
    # Its heads are half a bull's, so as bull a report withholds the speeds that are checked here.
    cells = {row["track"]: row for row in cell_table({1: replace(field, notices=())}, {})}
    tracks = field.observation.input_tracks()
    speeds, immotile, graded_motile = [], set(), set()
    for track in tracks:
        offsets = paths[:, track["frame"]] - np.c_[track["x"], track["y"]]
        near = (np.linalg.norm(offsets, axis=2) < MATCH_PX).mean(axis=1)
        cell, result = int(near.argmax()), cells.get(int(track["track"][0]))
        if result is None or near[cell] < 0.5:
            continue
        if swims[cell] == "linear" and np.isfinite(result["vsl_um_s"]):
            speeds.append((float(result["vsl_um_s"]), len(track)))
        elif swims[cell] == "immotile":
            immotile.add(cell)
            if result["motile_pct"] >= 50:
                graded_motile.add(cell)
    values, frames = np.transpose(speeds)
    return Comparison(
        float(np.average(values, weights=frames)),
        float(chords_um[whole].mean()),
        float(frames.sum() / in_view.sum()),
        len(immotile),
        len(graded_motile),
    )
