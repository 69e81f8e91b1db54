"""Speeds from pixels against exact paths, on the clip from NJIT's simulator."""

import csv
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import vetcasa
from vetcasa.formats.mot import read_tracks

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

    with tempfile.TemporaryDirectory() as out:
        vetcasa.analyze(folder / "clip.mp4", species=species, um_per_px=UM_PER_PX, out=out)
        tracks = read_tracks(Path(out, "field-1.tracks.txt"), FPS)
        with Path(out, "cells.csv").open(encoding="utf-8-sig") as file:
            cells = {int(row["track"]): row for row in csv.DictReader(file)}
    speeds, immotile, graded_motile = [], set(), set()
    for track in tracks:
        offsets = paths[:, track["frame"]] - np.c_[track["x"], track["y"]]
        near = (np.linalg.norm(offsets, axis=2) < MATCH_PX).mean(axis=1)
        cell, result = int(near.argmax()), cells.get(int(track["track"][0]))
        if result is None or near[cell] < 0.5:
            continue
        if swims[cell] == "linear" and result["vsl_um_s"]:
            speeds.append((float(result["vsl_um_s"]), len(track)))
        elif swims[cell] == "immotile":
            immotile.add(cell)
            if float(result["motile_pct"] or 0) >= 50:
                graded_motile.add(cell)
    values, frames = np.transpose(speeds)
    return Comparison(
        float(np.average(values, weights=frames)),
        float(chords_um[whole].mean()),
        float(frames.sum() / in_view.sum()),
        len(immotile),
        len(graded_motile),
    )
