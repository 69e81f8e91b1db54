"""The simulated files that scaling.py times. Small fields are tiled to make large ones."""

import csv
import os
from functools import cached_property
from pathlib import Path

import av
import cv2
import numpy as np
from appliance import fill, start
from processes import loop_video
from serving import rendered, served

import vetcasa
from tests.motility import scenes
from tests.studies import semen
from vetcasa.profiles.files import SPECIES_FOLDER
from vetcasa.simulation import simulate_field
from vetcasa.simulation.smears import simulate_smear
from vetcasa.simulation.targets import render_micrometer
from vetcasa.store import Store

FPS = 60


class Inputs:
    """Each is made at its first use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def small(self) -> Path:
        return self._film("small", 60, (640, 480))

    @cached_property
    def long(self) -> Path:
        return loop_video(self.small, self.folder / "long.mp4", 10)

    @cached_property
    def large(self) -> Path:
        return self._film("4k", 370, (3840, 2160))

    @cached_property
    def clips(self) -> dict[str, Path]:
        return {
            "60 frames, 640 x 480, 60 cells": self.small,
            "600 frames": self.long,
            "600 cells": self._film("crowded", 600, (640, 480)),
            "2024 x 1518, 600 cells": self._film("wide", 60, (2024, 1518)),
        }

    def tracks(self, clip: Path) -> Path:
        out = self.folder / clip.stem
        if not out.exists():
            vetcasa.analyze(clip, species="bull", um_per_px=1, out=out)
        return out / "field-1.tracks.txt"

    def stills(self, count: int) -> Path:
        if not (folder := self.folder / f"stills-{count}").exists():
            folder.mkdir()
            with av.open(str(self.long)) as container:
                for index, frame in zip(range(count), container.decode(video=0), strict=False):
                    cv2.imwrite(str(folder / f"{index}.jpg"), frame.to_ndarray(format="gray"))
        return folder

    def samples(self, count: int) -> Path:
        (folder := self.folder / f"samples-{count}").mkdir()
        for number in range(count):
            os.link(self.small, folder / f"bull {number}.mp4")
        return folder

    @cached_property
    def smoothing(self) -> Path:
        text = (SPECIES_FOLDER / "bull.toml").read_text() + "[running_mean]\npoints = 5\n"
        (path := self.folder / "smoothing.toml").write_text(text)
        return path

    def spots(self, count: int) -> Path:
        """A plain table of tracks, a second long."""
        rng = np.random.default_rng(0)
        paths = scenes.swimmers(rng, scenes.times(1, FPS)[:FPS], count // FPS)
        rows = (f"{n},{f},{z.real:.2f},{z.imag:.2f}\n" for (n, f), z in np.ndenumerate(paths))
        (path := self.folder / f"spots-{count}.csv").write_text("track,frame,x,y\n" + "".join(rows))
        return path

    def batch(self, count: int) -> Path:
        """The table of a batch with two factors, made from simulated tracks."""
        if not (out := self.folder / f"batch-{count}").exists():
            rng = np.random.default_rng(0)
            samples = {f"B{n}": semen.ejaculate(rng) for n in range(count)}
            factors = {f"B{n}": {"male": n % 5, "hours": n % 3 * 24} for n in range(count)}
            semen.write_batch(out, samples, factors=factors)
        return out / "samples.csv"

    def reference(self, ours: Path) -> Path:
        """Another method's table, which reads a tenth lower."""
        names = "total_motility_pct", "progressive_motility_pct", "concentration_m_per_ml"
        with ours.open(encoding="utf-8-sig") as file:
            rows = [
                [row["sample"], *(f"{0.9 * float(row[name]):.1f}" for name in names)]
                for row in csv.DictReader(file)
            ]
        path = ours.with_name("reference.csv")
        path.write_text("".join(",".join(row) + "\n" for row in [["sample", *names], *rows]))
        return path

    def smears(self, count: int) -> Path:
        (folder := self.folder / f"smears-{count}").mkdir()
        for seed in range(count):
            smear = simulate_smear(stain="coomassie", um_per_px=0.24, cells=25, seed=seed)
            cv2.imwrite(str(folder / f"{seed}.jpg"), smear.pixels)
        return folder

    def ruler(self, size_px: tuple[int, int]) -> Path:
        path = self.folder / f"ruler-{size_px[0]}.png"
        cv2.imwrite(str(path), render_micrometer(640 / size_px[0], size_px=size_px))
        return path

    def store(self, count: int) -> Path:
        if not (folder := self.folder / f"store-{count}").exists():
            with served([rendered((320, 240), 60, 40, 0.35)], folder) as service:
                sample = start(service)
                for verb in ("CAPTURE", "FINISH"):
                    service.host.ask(verb, sample=sample)
            with Store(folder) as store:
                fill(store, store.get(sample), count)
        return folder

    def yolo(self) -> Path:
        from tests.export.test_wrapping import exported  # it brings torch

        return exported(self.folder / "yolo.onnx")

    def _film(self, name: str, cells: int, size_px: tuple[int, int]) -> Path:
        """One second, with `cells` in each 640 x 480 pixels."""
        path, (width, height) = self.folder / f"{name}.mp4", size_px
        tiles = height // 480 + 1, width // 640 + 1
        with av.open(str(path), "w") as container:
            stream = container.add_stream(
                "libx264", FPS, options={"crf": "20", "preset": "veryfast"}
            )
            stream.width, stream.height = size_px
            for frame in simulate_field("bull", cells=cells, fps=FPS).frames():
                tiled = np.tile(frame.pixels, tiles)[:height, :width].copy()
                container.mux(stream.encode(av.VideoFrame.from_ndarray(tiled, "gray")))
            container.mux(stream.encode())
        return path
