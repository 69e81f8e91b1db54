"""Our trackers against their peers: time per update, and identities kept.

    python benchmarks/trackers.py [speed] [cases] [pixels] [njit]

Every tracker gets the same detections. Exits with 1 if a target is missed.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from njit import compare
from numpy.typing import NDArray
from processes import DATA, describe_machine, print_row

from vetcasa.capture import open_clip
from vetcasa.core.records import CellClass
from vetcasa.detection import Detector
from vetcasa.formats.mot import read_detections, write_tracks
from vetcasa.inference import load_bundle, open_backend
from vetcasa.profiles import load_species
from vetcasa.tracking import TRACKERS, create_tracker

Boxes = tuple[NDArray[np.float32], NDArray[np.float32]]
Check = tuple[str, bool]

RUNNER = Path(__file__).with_name("tracker_runner.py")
TOOLS = DATA.parent / "tools"
YARDSTICK = runpy.run_path(str(TOOLS / "score.py"))
MOTION_ONLY = ("casa", "sort", "botsort", "ocsort")
LIVE = "casa, live"
PEERS = (
    "visiontrack/bytetrack",
    "trackforge/bytetrack",
    "trackforge/sort",
    "roboflow/sort",
    "roboflow/bytetrack",
    "roboflow/botsort",
    "roboflow/ocsort",
    "ultralytics/bytetrack",
    "ultralytics/botsort",
)
SPEED_UPS = {50: 2, 300: 4, 1000: 20, 3000: 50}
CASA_FLOORS = {"plain": (0.98, np.inf), "dense": (0.97, 55), "fast": (0.95, 140)}
SPEED_FRAMES = 400  # over twice casa's delay, so the work that it puts off is counted


class Race:
    def __init__(self, peer_python: Path, folder: Path) -> None:
        self._peer_python, self.folder = peer_python, folder
        self._detections, self.tracks = folder / "detections.npz", folder / "tracks.txt"

    def load(self, frames: Sequence[Boxes], fps: float, um_per_px: float) -> None:
        xyxy, scores = (np.concatenate(column) for column in zip(*frames, strict=True))
        cuts = np.cumsum([len(frame[1]) for frame in frames])[:-1]
        np.savez(
            self._detections, xyxy=xyxy, scores=scores, cuts=cuts, fps=fps, um_per_px=um_per_px
        )

    def run(self, name: str, *out: Path) -> float:
        python = self._peer_python if name in PEERS else sys.executable
        entrant = name if name in PEERS else f"vetcasa/{name}"
        command = [python, RUNNER, entrant, self._detections, *out]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return float(done.stdout.split()[-1])

    def score(self, name: str, truth: Path, similar: str) -> dict[str, float]:
        self.run(name, self.tracks)
        return YARDSTICK["score_tracks"](self.tracks, truth, YARDSTICK[similar])


def swarm(cells: int, field_px: tuple[float, float]) -> list[Boxes]:
    """10 px boxes that move up to 2 px a frame on each axis, and bounce off the border."""
    rng = np.random.default_rng(0)
    places, steps = rng.uniform(0, field_px, (cells, 2)), rng.uniform(-2, 2, (cells, 2))
    frames = []
    for _ in range(SPEED_FRAMES):
        places += steps
        steps[(places < 0) | (places > field_px)] *= -1
        seen = rng.permutation(places + rng.normal(0, 0.3, places.shape)).astype(np.float32)
        frames.append((np.hstack([seen - 5, seen + 5]), np.full(cells, 0.9, np.float32)))
    return frames


def speed(race: Race) -> Iterator[Check]:
    fields = {"50": (50, 1), "300": (300, 1), "1,000": (1000, 2), "3,000": (3000, 2)}
    fields |= {"10,000, as dense as 1,000": (10_000, 2 * 10**0.5), "10,000": (10_000, 2)}
    ms: dict[str, list[float]] = {name: [] for name in (*MOTION_ONLY, *PEERS)}
    for cells, scale in fields.values():
        race.load(swarm(cells, (640 * scale, 480 * scale)), fps=50, um_per_px=1)
        for name in ms if cells in SPEED_UPS else MOTION_ONLY:
            ms[name].append(min(race.run(name) for _ in range(3 if cells <= 300 else 1)))
    print_row("ms per update, cells:", *fields)
    for name, times in ms.items():
        print_row(name, *(f"{value:.3g}" for value in times))
    for name in ("casa", "sort", "botsort"):
        for column, (cells, wanted) in enumerate(SPEED_UPS.items()):
            lead = min(ms[peer][column] for peer in PEERS) / ms[name][column]
            yield f"{name}, {cells} cells: {lead:.1f}x the fastest peer ({wanted}x)", lead >= wanted
        growth = ms[name][4] / ms[name][2]
        yield f"{name}: 10,000 cells cost {growth:.1f}x 1,000 (at most 15x)", growth <= 15
    growth = ms["casa"][5] / ms["casa"][2]
    yield f"casa: 10,000 packed cells cost {growth:.1f}x 1,000 (at most 15x)", growth <= 15


def cases(race: Race) -> Iterator[Check]:
    maker = [sys.executable, TOOLS / "tracking_cases.py", DATA / "visem" / "tracks", race.folder]
    subprocess.run(list(map(str, maker)), check=True)
    names = *MOTION_ONLY, LIVE, *PEERS
    scores: dict[str, dict[str, dict[str, float]]] = {name: {} for name in names}
    for case in CASA_FLOORS:
        settings = json.loads((race.folder / case / "case.json").read_text())
        points = read_detections(race.folder / case / "det.txt")
        frames = [points[points["frame"] == index] for index in range(settings["frames"])]
        race.load([corners(frame) for frame in frames], settings["fps"], settings["um_per_px"])
        for name in scores:
            scores[name][case] = race.score(name, race.folder / case / "gt.txt", "iou")
    print_row("IDF1 (switches)", *CASA_FLOORS)
    for name, results in scores.items():
        print_row(name, *(f"{s['idf1']:.3f} ({s['id_switches']})" for s in results.values()))
    for case, (idf1, switches) in CASA_FLOORS.items():
        ours = scores["casa"][case]
        met = ours["idf1"] >= idf1 and ours["id_switches"] <= switches
        limit = f", at most {switches} switches" * (switches < np.inf)
        yield f"casa, {case}: IDF1 at least {idf1}{limit}", met
        for name in MOTION_ONLY[1:]:
            lead = scores[name][case]["idf1"] - scores[f"roboflow/{name}"][case]["idf1"]
            yield f"{name}, {case}: IDF1 {lead:+.3f} on Roboflow's (at least -0.02)", lead >= -0.02


def corners(points: NDArray[np.void]) -> Boxes:
    x, y, w, h = (points[name] for name in "xywh")
    return np.c_[x - w / 2, y - h / 2, x + w / 2, y + h / 2], points["score"]


def pixels(race: Race) -> Iterator[Check]:
    clip, truth = open_clip(DATA / "visem" / "12.mp4"), DATA / "visem" / "12.gt.txt"
    pictures, bundle, um_per_px = [frame.pixels for frame in clip.frames()], load_bundle(), 0.5
    head_px = load_species("human").head_length_um / um_per_px
    with open_backend(bundle) as backend:
        detector = Detector(bundle, backend, head_length_px=head_px)
        found = [detector.find([picture])[0] for picture in pictures]
    heads = [objects[objects.classes == CellClass.SPERM] for objects in found]
    race.load([(each.xyxy, each.scores) for each in heads], clip.fps, um_per_px)

    print_row("visem/12", "IDF1", "HOTA", "MOTA", "switches", "ms per frame")
    scores = {}
    for name in (*TRACKERS, LIVE, *PEERS):
        spent = ""
        if name not in TRACKERS:
            scores[name] = race.score(name, truth, "nearness")
        else:
            tracker = create_tracker(name, fps=clip.fps, um_per_px=um_per_px)
            start_s = time.perf_counter()
            for each, picture in zip(heads, pictures, strict=True):
                tracker.update(each.xyxy, each.scores, frame=picture)
            ms = 1000 * (time.perf_counter() - start_s) / len(pictures)
            write_tracks(race.tracks, tracker.finish())
            scores[name] = YARDSTICK["score_tracks"](race.tracks, truth, YARDSTICK["nearness"])
            spent = f"{ms:.3g}"
            if name == "trackevd":
                yield f"trackevd: {ms:.2f} ms a frame (at most 7.25)", ms <= 7.25
        shares = (f"{scores[name][key]:.3f}" for key in ("idf1", "hota", "mota"))
        print_row(name, *shares, scores[name]["id_switches"], spent)
    yield "casa, visem/12: IDF1 at least 0.80", scores["casa"]["idf1"] >= 0.8
    for key in ("idf1", "hota"):
        lead = scores["casa"][key] - max(scores[peer][key] for peer in PEERS)
        yield f"casa, visem/12: {key.upper()} {lead:+.3f} on the best peer (above 0)", lead > 0


def njit(race: Race) -> Iterator[Check]:
    print_row(
        "njit, as", "VSL µm/s", "true", "linear swimmers found", "immotile found", "graded motile"
    )
    for species in ("bull", "human"):
        found = compare(DATA / "njit", species)
        speeds = f"{found.vsl_um_s:.2f}", f"{found.true_vsl_um_s:.2f}", f"{found.linear_found:.0%}"
        print_row(species, *speeds, found.immotile_found, found.immotile_graded_motile)
        error = found.vsl_um_s / found.true_vsl_um_s - 1
        yield f"njit as {species}: VSL off by {error:+.1%} (within 2%)", abs(error) <= 0.02
        yield f"njit as {species}: no immotile cell is motile", not found.immotile_graded_motile


PARTS: dict[str, Callable[[Race], Iterator[Check]]] = {
    p.__name__: p for p in (speed, cases, pixels, njit)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--peer-python", type=Path, default=Path(".venv-peers/bin/python"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")
    print(describe_machine())
    checks: list[Check] = []
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.parts or PARTS:
            print()
            checks += PARTS[part](Race(arguments.peer_python, Path(folder)))
    print()
    for text, met in checks:
        print("met   " if met else "MISSED", text)
    return int(not all(met for _, met in checks))


if __name__ == "__main__":
    sys.exit(main())
