"""The lamp and the camera: from light to grey levels, with their faults."""

from dataclasses import dataclass

import cv2
import numpy as np

from vetcasa.core.records import Pixels
from vetcasa.simulation.matter import Floats, log_uniform


@dataclass(frozen=True)
class Camera:
    background: Floats
    """The grey level of the empty slide at each pixel."""
    gain: float
    """The change in grey, as a share of the background, for a unit change in toned light."""
    gamma: float
    head_grey: float
    """How far a motionless, focused head stands out from the background."""
    exposure_s: float
    field_lag_s: float
    """How much later the odd rows are exposed: 0 unless the camera interlaces."""
    smear_px: float
    """Blur along the rows, from an analogue line."""
    sharpening: tuple[float, float, float]
    """Amount, and its radius along and across the rows."""
    noise_grey: float
    grain_px: float
    jpeg_quality: int | None

    def record(self, light: Floats, rng: np.random.Generator) -> Pixels:
        grey: Floats = self.background * (1 + self.gain * (light**self.gamma - 1))
        grey = np.minimum(grey, 280)
        if self.smear_px:
            grey = cv2.GaussianBlur(grey, (7, 1), self.smear_px)
        amount, along_px, across_px = self.sharpening
        if amount:
            grey += amount * (grey - cv2.GaussianBlur(grey, (0, 0), along_px, sigmaY=across_px))
        noise = cv2.GaussianBlur(rng.standard_normal(grey.shape, np.float32), (0, 0), self.grain_px)
        grey += noise * np.float32(self.noise_grey / noise.std())
        pixels = np.clip(grey + 0.5, 0, 255).astype(np.uint8)
        return pixels if self.jpeg_quality is None else compress(pixels, self.jpeg_quality)


def compress(pixels: Pixels, quality: int) -> Pixels:
    packed = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))


def draw_camera(
    rng: np.random.Generator, shape: tuple[int, int], head_light: Floats, care: float
) -> Camera:
    """A camera set so that a head, whose light is given, shows. `care` 1 has no faults."""

    def fault(share: float) -> bool:
        return bool(rng.random() < share * (1 - care))

    def mottle(size_px: float) -> Floats:
        coarse = rng.standard_normal([int(side / size_px) + 2 for side in shape], np.float32)
        return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)

    gamma = rng.uniform(0.5, 1)
    darkest, brightest = 1 - head_light.min() ** gamma, head_light.max() ** gamma - 1
    level = rng.uniform(70, 185) if darkest > brightest else rng.uniform(60, 140)
    level = rng.uniform(10, 60) if brightest > 6 else level
    contrast_grey = log_uniform(rng, 28 + 35 * care, 130) * (1.9 if brightest > darkest else 1)
    gain = min(contrast_grey / level / max(darkest, brightest, 0.02), 1.1 / max(darkest, 0.1))
    shown_grey = min(gain * level * max(darkest, brightest), 130)
    unevenness = (
        mottle(400) * rng.uniform(0, 0.14)
        + mottle(log_uniform(rng, 20, 80)) * rng.uniform(0, 0.025)
        + mottle(log_uniform(rng, 3, 12)) * shown_grey / level * rng.uniform(0, 0.03)
    )
    interlaced = fault(0.3)
    radius_px = rng.uniform(0.8, 2.5)
    return Camera(
        background=(level * np.exp(unevenness * (1 - 0.6 * care))).astype(np.float32),
        gain=float(gain),
        gamma=gamma,
        head_grey=float(shown_grey),
        exposure_s=rng.uniform(0.01, 0.04) if fault(0.55) else rng.uniform(0.001, 0.006),
        field_lag_s=rng.choice([1 / 50, 1 / 60]) if interlaced else 0,
        smear_px=rng.uniform(0.4, 1.0) if fault(0.35) else 0,
        sharpening=(
            log_uniform(rng, 0.25, 2) * fault(0.5),
            radius_px,
            radius_px * rng.choice([0.05, 1]),
        ),
        noise_grey=shown_grey * log_uniform(rng, 0.006, 0.075 - 0.05 * care),
        grain_px=log_uniform(rng, 0.3, 1),
        jpeg_quality=int(rng.integers(35, 96)) if fault(0.6) else None,
    )
