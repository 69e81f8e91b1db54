"""Each command and its Python call, on small and large simulated inputs.

    python benchmarks/scaling.py

From the one-second clip, each row has ten times the frames, pixels or cells; the last has a 4K
field of 10,000 cells. Small fields are tiled to make large ones.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from processes import describe_machine, loop_video, median, print_head, print_row, run_vetcasa

import vetcasa
from vetcasa.simulation import simulate_field

FPS = 60
ROUNDS = 3


def film(path: Path, cells: int, size_px: tuple[int, int]) -> Path:
    """One second, with `cells` in each 640 x 480 pixels."""
    width, height = size_px
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, options={"crf": "20", "preset": "veryfast"})
        stream.width, stream.height = size_px
        for frame in simulate_field("bull", cells=cells, fps=FPS).frames():
            tiled = np.tile(frame.pixels, (height // 480 + 1, width // 640 + 1))[:height, :width]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(tiled.copy(), "gray")))
        container.mux(stream.encode())
    return path


def stills(folder: Path, video: Path, count: int) -> Path:
    folder.mkdir()
    with av.open(str(video)) as container:
        for index, frame in zip(range(count), container.decode(video=0), strict=False):
            cv2.imwrite(str(folder / f"{index}.jpg"), frame.to_ndarray(format="gray"))
    return folder


def fastest_s(call: Callable[[], object]) -> float:
    times_s = []
    for _ in range(ROUNDS):
        start_s = time.perf_counter()
        call()
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def time_both(command: str, label: str, source: Path, out: Path, **more: float) -> None:
    settings = {"species": "bull", "um_per_px": 1.0, "out": out, **more}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    cost = median([run_vetcasa(command, source, *flags) for _ in range(ROUNDS)])
    python_s = fastest_s(partial(getattr(vetcasa, command), source, **settings))
    print_row(f"`{command}`, {label}", *cost.row(), python_s)


def main() -> None:
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        small = film(work / "small.mp4", 60, (640, 480))
        clips = {
            "60 frames, 640 x 480, 60 cells": small,
            "600 frames": loop_video(small, work / "long.mp4", 10),
            "600 cells": film(work / "crowded.mp4", 600, (640, 480)),
            "2024 x 1518, 600 cells": film(work / "wide.mp4", 60, (2024, 1518)),
            "3840 x 2160, 10,000 cells": film(work / "4k.mp4", 370, (3840, 2160)),
        }
        print_head("Job", "Wall s", "CPU s", "Peak MB", "Python call, s")
        print_row("`--help`", *median([run_vetcasa("--help") for _ in range(ROUNDS)]).row(), "")
        for label, clip in clips.items():
            time_both("analyze", label, clip, work / clip.stem)
        for label, clip in clips.items():
            tracks = work / clip.stem / "field-1.tracks.txt"
            time_both("measure", label, tracks, work / "measured", fps=FPS)
        found = work / "found.csv"
        for count in (1, 30, 300):
            source = stills(work / f"stills-{count}", clips["600 frames"], count)
            time_both("detect", f"{count} still{'s' * (count > 1)}", source, found)
        time_both("detect", "600 frames", clips["600 frames"], found)
        time_both("analyze", "a folder of 300 frames", source, work / "folder", fps=FPS)
        flags = ["--species=bull", "--um-per-px=1", f"--out={work / 'overlay'}", "--overlay"]
        print_row(
            "`analyze --overlay`, 60 frames", *run_vetcasa("analyze", small, *flags).row(), ""
        )
        print_row("`demo`", *run_vetcasa("demo", "--out", work / "demo").row(), "")


if __name__ == "__main__":
    main()
