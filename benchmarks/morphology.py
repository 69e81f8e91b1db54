"""Time the assays on simulated 1200 x 800 stills, and score the acrosome ratio.

python benchmarks/morphology.py [CELLS]

CELLS is the number of cells behind each acrosome ratio.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import vetcasa
from vetcasa.pipeline.assaying import Assayer
from vetcasa.profiles import load_species
from vetcasa.results.stills import assay_findings
from vetcasa.simulation.smears import simulate_smear

FIRST_SEED = 500_000
"""No model has learnt from these."""
STILLS = 8
BENCHES = {"400x": (0.24, 25), "1000x": (0.095, 10), "200x": (0.48, 40)}
"""Micrometres per pixel, and cells in a field."""
CASES = [
    ("acrosome", "coomassie", "400x"),
    ("acrosome", "coomassie", "1000x"),
    ("heads", "coomassie", "400x"),
    ("viability", "sybr-pi", "200x"),
]


def time_case(assay: str, stain: str, bench: str) -> tuple[float, float]:
    """Milliseconds a still: the analysis on one thread, and from JPEG files to written results."""
    um_per_px, cells = BENCHES[bench]
    assayer = Assayer(assay, load_species("boar"), um_per_px)
    alone_s, whole_s = [], []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(STILLS):
            pixels = simulate_smear(stain=stain, um_per_px=um_per_px, cells=cells, seed=seed).pixels
            cv2.imwrite(f"{folder}/{seed}.jpg", pixels)
            start = time.perf_counter()
            assayer.cells(pixels)
            alone_s.append(time.perf_counter() - start)
        for _ in range(3):
            start = time.perf_counter()
            out = Path(folder) / "out"
            vetcasa.assay(folder, assay=assay, species="boar", um_per_px=um_per_px, out=out)
            whole_s.append((time.perf_counter() - start) / STILLS)
    return 1000 * float(np.median(alone_s)), 1000 * float(np.median(whole_s))


def score_ratio(bench: str, share: float, wanted: int) -> str:
    um_per_px, cells = BENCHES[bench]
    assayer, fields, truth = Assayer("acrosome", load_species("boar"), um_per_px), [], []
    for field in range(wanted // cells):
        seed = FIRST_SEED + round(10_000 * share) + field
        smear = simulate_smear(um_per_px=um_per_px, cells=cells, reacted_share=share, seed=seed)
        fields.append(assayer.cells(smear.pixels))
        truth += smear.truth("reacted").tolist()
    found = assay_findings(assayer.method, fields)
    ratio = found.values["acrosome_reacted_pct"].value
    return f"| {bench} | {len(truth)} | {found.cells} | {100 * np.mean(truth):.1f} | {ratio:.1f} |"


def main(cells: int = 200) -> None:
    cv2.setNumThreads(1)
    print("| Assay | Optics | Analysis, ms | With files, ms |\n|---|---|--:|--:|")
    for assay, stain, bench in CASES:
        alone_ms, whole_ms = time_case(assay, stain, bench)
        print(f"| {assay} | {bench} | {alone_ms:.0f} | {whole_ms:.0f} |", flush=True)
    print("\n| Optics | Heads | Found | True ratio, % | Proposed, % |\n|---|--:|--:|--:|--:|")
    for bench in ("400x", "1000x"):
        for share in (0.1, 0.4, 0.8):
            print(score_ratio(bench, share, cells), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
