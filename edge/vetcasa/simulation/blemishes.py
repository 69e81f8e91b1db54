"""What spoils a finished picture: rulings, beads, blur, bubbles, lumps, vignettes and captions.

They are painted, not imaged, so that they take contrasts that the optics' model would not give.
Each function changes `grey` in place.
"""

import string

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels
from vetcasa.simulation.matter import Floats, log_uniform

Mask = NDArray[np.bool_]
LETTERS = list(string.ascii_letters + 5 * string.digits + 4 * ":.-/ ")


def add_blemishes(
    rng: np.random.Generator, pixels: Pixels, head_px: float, head_grey: float
) -> tuple[Pixels, Mask]:
    """Return the picture with a random few blemishes, and where they hide the chamber."""
    grey: Floats = pixels.astype(np.float32)
    covered = np.zeros(pixels.shape, bool)
    for share, paint in ((0.16, _rule), (0.16, _sprinkle)):
        if rng.random() < share:
            paint(rng, grey, head_px, head_grey * rng.choice([-1, 1], p=[0.6, 0.4]))
    if rng.random() < 0.08:  # the focus has slipped
        grey = cv2.GaussianBlur(grey, (0, 0), head_px * rng.uniform(0.08, 0.22))
    for share, cover in ((0.07, _bubble), (0.04, _lump), (0.12, _caption)):
        if rng.random() < share:
            covered |= cover(rng, grey, head_px)
    if rng.random() < 0.15:
        grey *= 1 / (1 + np.square(np.abs(_from_a_point(rng, grey)) / rng.uniform(250, 700)))
    return np.clip(grey + 0.5, 0, 255).astype(np.uint8), covered


def _from_a_point(rng: np.random.Generator, grey: Floats) -> NDArray[np.complex64]:
    """Each pixel's place as x + iy, from a random origin in the picture."""
    rows, columns = (np.arange(side) - rng.uniform(0, side) for side in grey.shape)
    return (columns + 1j * rows[:, None]).astype(np.complex64)


def _with_halo(rng: np.random.Generator, layer: Floats, head_px: float) -> Floats:
    layer = cv2.GaussianBlur(layer, (0, 0), rng.uniform(0.3, 1))
    return layer - rng.random() * cv2.GaussianBlur(layer, (0, 0), head_px * rng.uniform(0.2, 0.6))


def _rule(rng: np.random.Generator, grey: Floats, head_px: float, contrast: float) -> None:
    """A counting chamber's lines, single or treble. Cells show through them."""
    places = _from_a_point(rng, grey) * np.exp(1j * rng.normal(0, rng.choice([0.04, 1])))
    pitch_px = head_px * rng.uniform(5, 20)
    away_px = np.abs(np.stack([places.real, places.imag]) % pitch_px - pitch_px / 2)
    if rng.random() < 0.2:
        away_px = np.minimum(away_px, np.abs(away_px - head_px * rng.uniform(0.3, 0.7)))
    width_px = head_px * log_uniform(rng, 0.07, 0.35)
    lines = np.exp(-np.square(away_px.min(axis=0) / width_px)).astype(np.float32)
    lines = _with_halo(rng, lines, head_px) if rng.random() < 0.5 else lines
    grey += contrast * rng.uniform(0.4, 1.6) * lines


def _sprinkle(rng: np.random.Generator, grey: Floats, head_px: float, contrast: float) -> None:
    """Beads that are smaller than heads and may be as strong."""
    count = round(log_uniform(rng, 0.06, 1.4) * grey.size / head_px**2)
    radii = head_px * rng.uniform(0.05, rng.uniform(0.14, 0.27), count)
    beads = np.c_[rng.random((count, 2)) * grey.shape[::-1], radii] * 3
    layer = np.zeros(np.multiply(grey.shape, 3), np.uint8)
    for (x, y, radius), level in zip(
        beads.round().astype(int).tolist(), rng.uniform(70, 255, count).tolist(), strict=True
    ):
        cv2.circle(layer, (x, y), radius, (level,), cv2.FILLED)
    shrunk = cv2.resize(layer, grey.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
    grey += contrast * rng.uniform(0.5, 1.8) * _with_halo(rng, shrunk, head_px)


def _bubble(rng: np.random.Generator, grey: Floats, head_px: float) -> Mask:
    """Air from slide to cover: a dark rim with a bright fringe, and no cells inside."""
    radius_px = head_px * log_uniform(rng, 2, 150)
    centre = radius_px * np.exp(1j * rng.uniform(0, 2 * np.pi))
    depth_px = radius_px - np.abs(_from_a_point(rng, grey) - centre)
    rim_px, level = head_px * log_uniform(rng, 0.35, 2), float(np.median(grey))
    air = level * rng.uniform(0.8, 1.25) + rng.normal(0, rng.uniform(0.3, 2.5), grey.shape)
    grey += (depth_px / 2).clip(0, 1) * (air - grey)
    rim = np.exp(-(np.abs(2 * depth_px / rim_px - 1).clip(max=5) ** rng.uniform(2, 6)))
    dark = rng.random() < 0.8 and level > 40
    grey += rim * ((level * rng.uniform(0, 0.45) if dark else rng.uniform(200, 280)) - grey)
    fringe = np.exp(-np.square(depth_px / rim_px - rng.choice([-0.4, 1.4])) * rng.uniform(2, 12))
    grey += fringe * rng.uniform(0, 90) * rng.random()
    return depth_px > 0


def _lump(rng: np.random.Generator, grey: Floats, head_px: float) -> Mask:
    """Opaque dirt, several heads across."""

    def mottle(size_px: float) -> Floats:
        noise = cv2.GaussianBlur(rng.standard_normal(grey.shape, np.float32), (0, 0), size_px)
        return noise / noise.std()

    places = _from_a_point(rng, grey) * np.exp(1j * rng.uniform(0, np.pi))
    reach = np.hypot(places.real, places.imag * rng.uniform(1, 2.2))
    inside = reach < head_px * log_uniform(rng, 2.5, 9) * (1 + 0.15 * mottle(head_px / 2))
    level = np.median(grey) * rng.uniform(0.05, 0.5) if rng.random() < 0.6 else 240
    dirt = level + rng.uniform(3, 45) * mottle(rng.uniform(0.8, 3))
    grey += cv2.GaussianBlur(inside.astype(np.float32), (0, 0), rng.uniform(0.6, 2)) * (dirt - grey)
    return inside


def _caption(rng: np.random.Generator, grey: Floats, head_px: float) -> Mask:
    """Burnt-in text, at times on a plate, and a scale bar."""
    ink, covered = np.zeros(grey.shape, np.uint8), np.zeros(grey.shape, bool)
    level = rng.choice([255, 255, 220, 0])
    for _ in range(rng.integers(1, 4)):
        text = "".join(rng.choice(LETTERS, rng.integers(4, 26)))
        font, size = int(rng.choice([0, 0, 2, 3])), head_px * log_uniform(rng, 0.014, 0.09)
        stroke = max(round(size * rng.uniform(1.5, 4.5)), 1)
        x, y = (int(rng.integers(side)) for side in grey.shape[::-1])
        (width, height), _ = cv2.getTextSize(text, font, size, stroke)
        x = max(x - width // 2, 0)
        box = np.s_[max(y - height - 1, 0) : y + 2, x : x + width]
        if rng.random() < 0.15:
            grey[box], covered[box] = 255 - level, True
        cv2.putText(ink, text, (x, y), font, size, (255,), stroke, cv2.LINE_AA)
    if rng.random() < 0.5:
        x, y = (int(rng.integers(side)) for side in grey.shape[::-1])
        ink[y : y + rng.integers(2, 8), x : x + rng.integers(25, 120)] = 255
    grey += cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.2, 0.7)) / np.float32(255) * (level - grey)
    gap = np.ones((int(head_px) | 1,) * 2, np.uint8)
    return covered | (cv2.morphologyEx(ink, cv2.MORPH_CLOSE, gap) > 64)
