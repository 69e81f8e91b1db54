"""A simulated bench. Rendering is slower than real time, so each slide is rendered once."""

import secrets
from collections.abc import Iterator
from itertools import count

import cv2

from vetcasa.capture.cameras.playback import Playback, Reel
from vetcasa.capture.cameras.settings import USUAL_FPS, CameraSettings
from vetcasa.capture.cameras.source import CameraInfo, Shot
from vetcasa.core.records import Frame, Pixels
from vetcasa.simulation import simulate_field
from vetcasa.simulation.smears import simulate_smear

SIZE_PX = (640, 480)
LOOP_S = 1
"""What is rendered ahead. A longer filming has the rest rendered as it goes."""
MAX_S = 60
FLIP_CODES = (None, -1, 0, 1)


class Simulator(Playback):
    views = len(FLIP_CODES)

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        width, height = settings.size or SIZE_PX
        mode = f"{width}x{height} at {settings.um_per_px:g} µm/px"
        self.info = CameraInfo(
            "simulator", mode, width, height, settings.fps or USUAL_FPS, None, None, locked=True
        )
        seed = secrets.randbits(32) if settings.seed is None else settings.seed
        self._smear_seeds = count(seed)
        super().__init__(
            [Reel(self._render(seed + slide), LOOP_S) for slide in range(settings.slides)]
        )

    def colour(self, shot: Shot) -> Pixels:
        """Return a stained smear at the same scale, and another at each call."""
        return simulate_smear(
            self._settings.species,
            stain=self._settings.stain,
            um_per_px=self._settings.um_per_px,
            size_px=(self.info.width, self.info.height),
            seed=next(self._smear_seeds),
        ).pixels

    def _render(self, seed: int) -> Iterator[Frame]:
        settings, info = self._settings, self.info
        yield from simulate_field(
            settings.species,
            cells=settings.cells,
            motile_fraction=settings.motile_fraction,
            duration_s=MAX_S,
            fps=info.fps,
            um_per_px=settings.um_per_px,
            size_px=(info.width, info.height),
            defects=settings.defects,
            contrast=settings.contrast,
            seed=seed,
        ).frames()

    def _view(self, pixels: Pixels) -> Pixels:
        code = FLIP_CODES[self._field % self.views]
        return pixels if code is None else cv2.flip(pixels, code)


connect = Simulator
