"""How much of each dye lies on each pixel of a smear. Lengths are in µm."""

import cv2
import numpy as np

from vetcasa.simulation.matter import Floats
from vetcasa_native.imaging.splat import splat

NUCLEUS, PROTEIN, DEAD, DIRT = range(4)
"""The dyes: of the head, of the acrosome and tail, of a dead cell's head, and of no cell."""


class Canvas:
    def __init__(self, rng: np.random.Generator, size_px: tuple[int, int], um_per_px: float):
        self.rng, self.um_per_px = rng, um_per_px
        self.size_um = np.array(size_px) * um_per_px
        self.dyes = np.zeros((4, *size_px[::-1]), np.float32)
        self._threads = np.zeros((1, *size_px[::-1], 2), np.float32)

    def patch(self, centre: Floats, reach: float, angle: float) -> tuple[Floats, Floats, Floats]:
        """A view of the dyes about a point, and each pixel's place along and across `angle`."""
        low = np.clip((centre - reach) / self.um_per_px, 0, self.dyes.shape[:0:-1]).astype(int)
        high = np.clip((centre + reach) / self.um_per_px + 1, 0, self.dyes.shape[:0:-1]).astype(int)
        x, y = (
            ((np.arange(start, end) + 0.5) * self.um_per_px - middle).astype(np.float32)
            for start, end, middle in zip(low, high, centre, strict=True)
        )
        cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
        view = self.dyes[:, low[1] : high[1], low[0] : high[0]]
        return view, x * cos + y[:, None] * sin, y[:, None] * cos - x * sin

    def cover(self, depth: Floats, softness: float = 0) -> Floats:
        """The share of each pixel that is inside an edge, from how deep its centre lies."""
        return np.clip(0.5 + depth / float(max(self.um_per_px, softness)), 0, 1)

    def texture(self, shape: tuple[int, ...], grain: float) -> Floats:
        """Smooth noise of about unit spread."""
        coarse = [int(side * self.um_per_px / grain) + 2 for side in shape]
        noise = self.rng.standard_normal(coarse, np.float32)
        return cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)

    def blob(self, centre: Floats, radius: float, dye: int, amount: float, rough: float) -> None:
        """A droplet when `rough` is 0, and a ragged crumb when it is 1."""
        view, along, across = self.patch(centre, 2.2 * radius + 1, self.rng.uniform(0, np.pi))
        if along.size:
            grain = self.texture(along.shape, max(radius * self.rng.uniform(0.25, 0.8), 0.3))
            depth = radius - np.hypot(along, across * (1 + rough * self.rng.uniform(0, 1.2)))
            body = self.cover(depth + 0.3 * rough * radius * grain)
            view[dye] += amount * body * np.clip(1 + 0.4 * rough * grain, 0.1, 2)

    def smudge(self, centre: Floats, radius: float, amount: float) -> None:
        """Dust in the optics, far out of focus."""
        view, along, across = self.patch(centre, 3 * radius, self.rng.uniform(0, np.pi))
        squared = along**2 + (across * self.rng.uniform(1, 2)) ** 2
        view[DIRT] += amount * np.exp(-squared / radius**2)

    def thread(self, points: Floats, widths: Floats, amounts: Floats) -> None:
        """A curve of protein through points that are under a pixel apart."""
        steps = np.gradient(points, axis=0)
        lengths = np.hypot(*steps.T)
        strands = int(1.5 * widths.max() / self.um_per_px) + 1
        sideways = ((np.arange(strands) + 0.5) / strands - 0.5)[:, None] * widths / lengths
        x, y = points[:, 0] - sideways * steps[:, 1], points[:, 1] + sideways * steps[:, 0]
        weights = np.tile(amounts * widths * lengths / strands / self.um_per_px**2, strands)
        x, y = (np.ravel(place / self.um_per_px).astype(np.float32) for place in (x, y))
        weights = weights.astype(np.float32)
        splat(self._threads, x, y, np.zeros(len(x), np.int32), weights, weights)

    def finished(self) -> Floats:
        """As [rows, columns, dyes]."""
        nucleus, protein, dead, dirt = self.dyes
        return cv2.merge([nucleus, protein + self._threads[0, :, :, 0], dead, dirt])
