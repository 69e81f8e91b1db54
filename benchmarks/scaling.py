"""Every command and its Python call, on small and large simulated inputs.

    python benchmarks/scaling.py [--rounds N] [PART...]

A row that names a growth has ten times the frames, pixels, cells or samples of its first row.
Exits with 1 if that costs a command over 12 times the CPU time, or a target for a start is missed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from inputs import FPS, Inputs
from processes import Cost, describe_machine, median, print_head, print_row, run_vetcasa
from serving import rendered, served

import vetcasa
from vetcasa.inference import load_bundle

MAX_GROWTH = 12
BULL = {"species": "bull", "um_per_px": 1.0}
Timing = tuple[Cost, float | None]
"""Of the command, and the seconds of its Python call."""


class Bench:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.inputs, self.rounds, self.missed = Inputs(folder), rounds, list[str]()

    def time(
        self,
        label: str,
        *words: object,
        base: Timing | None = None,
        call: Callable[..., object] | None = None,
        within_s: float = float("inf"),
        **options: object,
    ) -> Timing:
        """`call` gets the last word and the options. Each run has a fresh `out`: batches resume."""

        def fresh() -> dict[str, object]:
            if "out" not in options:
                return options
            return options | {"out": Path(tempfile.mkdtemp(dir=self.inputs.folder), options["out"])}

        def run() -> Cost:
            flags = (f"--{name.replace('_', '-')}={value}" for name, value in fresh().items())
            return run_vetcasa(*words, *flags)

        def call_s() -> float:
            start_s = time.perf_counter()
            call(words[-1], **fresh())
            return time.perf_counter() - start_s

        cost = median([run() for _ in range(self.rounds)])
        python_s = min(call_s() for _ in range(max(self.rounds, 2))) if call else None
        growth = ""
        if base:
            growth = f"{cost.cpu_s / base[0].cpu_s:.1f}"
            growth += f"; {python_s / base[1]:.1f}" if python_s else ""
        print_row(label, *cost.row(), python_s or "", growth)
        if cost.wall_s > within_s or (base and cost.cpu_s > MAX_GROWTH * base[0].cpu_s):
            self.missed.append(label)
        return cost, python_s

    def series(self, command: str, sources: dict[str, Path], *words: object, **options) -> None:
        """Each source after the first is ten times the first."""
        base = None
        for label, source in sources.items():
            row = f"`{command}`, {label}"
            timing = self.time(row, command, *words, source, base=base, **options)
            base = base or timing


def clips(bench: Bench) -> None:
    made = bench.inputs
    analyze = {"call": vetcasa.analyze, "out": "out", **BULL}
    bench.time("`analyze`, one second", "analyze", made.small, within_s=1, **analyze)
    bench.series("analyze", made.clips, **analyze)
    bench.time("`analyze`, 3840 x 2160, 10,000 cells", "analyze", made.large, **analyze)
    folders = {f"a folder of {count} frames": made.stills(count) for count in (30, 300)}
    bench.series("analyze", folders, fps=FPS, **analyze)
    short_and_long = {"60 frames": made.small, "600 frames": made.long}
    overlays = {f"{label}, with `--overlay`": clip for label, clip in short_and_long.items()}
    bench.series("analyze", overlays, "--overlay", out="out", **BULL)
    bench.series("detect", short_and_long, call=vetcasa.detect, out="a.csv", **BULL)
    stills = {f"{count} stills": made.stills(count) for count in (30, 300)}
    bench.series("detect", stills, call=vetcasa.detect, out="a.csv", **BULL)
    samples = {f"{count} samples": made.samples(count) for count in (4, 40)}
    bench.series("batch", samples, call=vetcasa.batch, out="out", **BULL)


def tracks(bench: Bench) -> None:
    made = bench.inputs
    files = {label: made.tracks(clip) for label, clip in made.clips.items()}
    measure = {"call": vetcasa.measure, "fps": FPS, "out": "out", **BULL}
    bench.series("measure", files, **measure)
    bench.time("`measure`, 10,000 cells", "measure", made.tracks(made.large), **measure)
    bench.series("track", files, fps=FPS, um_per_px=1, out="a.txt")
    base = None
    for label, file in files.items():
        timing = bench.time(f"`evaluate`, {label}", "evaluate", "tracks", file, file, base=base)
        base = base or timing


def studies(bench: Bench) -> None:
    made = bench.inputs
    results = {label: made.tracks(made.clips[label]).parent for label in [*made.clips][:3]}
    bench.series("regrade", results, call=vetcasa.regrade, species="bull", out="out")
    smoothed = {f"{label}, another average path": path for label, path in results.items()}
    bench.series("regrade", smoothed, call=vetcasa.regrade, species=made.smoothing, out="out")
    tables = {f"a table of {count:,} spots": made.spots(count) for count in (6000, 60_000)}
    bench.series("measure", tables, call=vetcasa.measure, fps=FPS, out="out", **BULL)
    base = None
    for count in (30, 300):
        label, ours = f"`compare`, {count} samples", made.batch(count)
        timing = bench.time(
            label,
            *("compare", ours, made.reference(ours)),
            base=base,
            call=partial(vetcasa.compare, ours),
            out="out",
        )
        base = base or timing
    batches = {f"{n} samples with factors and plots": made.batch(n).parent for n in (30, 300)}
    bench.series("regrade", batches, species="bull", out="out")


def smears(bench: Bench) -> None:
    folders = {f"{count} stills": bench.inputs.smears(count) for count in (3, 30)}
    settings = {"assay": "heads", "species": "boar", "um_per_px": 0.24}
    bench.series("morphology", folders, call=vetcasa.assay, out="out", **settings)


def scales(bench: Bench) -> None:
    made = bench.inputs
    rulers = {f"a micrometer, {w} x {h}": made.ruler((w, h)) for w, h in ((640, 480), (2024, 1518))}
    bench.series("scale", rulers, call=vetcasa.scale)
    bench.series("scale", made.clips, call=vetcasa.scale, species="bull")


def others(bench: Bench) -> None:
    bench.time("`--help`", "--help", within_s=0.3)
    sample = {"volume_ml": 250, "concentration": 300, "motility": 80}
    bench.time("`doses`", "doses", dose_millions=2500, dose_ml=80, **sample)
    bench.time("`doctor`", "doctor")
    bench.time("`benchmark`", "benchmark")
    bench.time("`demo`", "demo", out="out")
    with served([rendered((320, 240), 60, 40, 0.35)]) as service:
        service.host.close()  # the command opens the port itself
        bench.time("`host status`", "host", service.port, "status")
    for action, out in (("export", "a.csv"), ("backup", "a.zip")):
        stores = {
            f"{action}, {count:,} samples": bench.inputs.store(count) for count in (500, 5000)
        }
        bench.series("samples", stores, action, "--data-dir", out=out)


def models(bench: Bench) -> None:
    """Starts and a few steps. The pages on training and export give the times of whole runs."""
    bench.rounds, rounds = 1, bench.rounds
    base = bench.time("`train`, 2 steps", "train", steps=2, out="out")
    bench.time("`train`, 20 steps", "train", steps=20, out="out", base=base)
    bench.time("`export`, with no pruning", "export", load_bundle().path, keep_macs=1, out="out")
    bench.time("`wrap`", "wrap", bench.inputs.yolo(), count="cell", out="out")
    bench.rounds = rounds


PARTS = {part.__name__: part for part in (others, clips, tracks, studies, smears, scales, models)}
SCRIPTS = ("appliance", "screen", "morphology")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*PARTS, *SCRIPTS]))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, *SCRIPTS}:
        parser.error(f"no part is called {unknown.pop()}")
    wanted = options.parts or [*PARTS, *SCRIPTS]
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.rounds)
        if parts := [PARTS[name] for name in wanted if name in PARTS]:
            print_head("Job", "Wall s", "CPU s", "Peak MB", "Python call, s", "Growth: CPU; call")
        for part in parts:
            part(bench)
    for name in (name for name in wanted if name in SCRIPTS):
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode:
            bench.missed.append(name)
    for label in bench.missed:
        print(f"MISSED: {label}")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
