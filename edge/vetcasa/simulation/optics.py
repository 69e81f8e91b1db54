"""The microscope: from matter to light.

The light that a point scatters interferes with the light that passed by it. A phase ring dims
and shifts the passing light, which turns a thin head dark and a thick one bright, and it also
catches the coarsest part of the scattered light, which makes the halo.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from vetcasa.simulation.matter import Floats, Matter, log_uniform
from vetcasa_native.imaging.splat import splat

LAYERS = 3
BRIGHT_FROM_RAD = 1.3
"""About the delay at which phase contrast turns a body from dark to bright."""
CONTRASTS = ("positive-phase", "negative-phase", "bright-field", "dark-field")


@dataclass(frozen=True)
class Optics:
    passing: complex
    """The amplitude of the light that the sample did not scatter."""
    blur_um: float
    halo_um: float
    halo_share: float
    flare: float
    """The share of an object's contrast that comes back as a glow around it."""
    absorption: float
    """Opacity that comes with each radian of delay, from light scattered past the objective."""
    defocus_um: tuple[float, ...]
    """For each layer, the signed radius over which a point spreads."""
    ring: float
    """0 spreads a defocused point over a disc, 1 over a ring, as a phase condenser does."""
    relief_um: tuple[float, float] = (0, 0)
    """How much a slope in delay, along x and y, shades the picture: light that comes aslant."""
    outline_share: float = 0
    """The share of an object's even shading that is lost, which leaves its outline."""

    def image(
        self, matter: Matter, shape: tuple[int, int], um_per_px: float, share: float
    ) -> Floats:
        """Brightness, where the empty slide is 1. Each point is lit for `share` of the exposure."""
        weight = matter.area * np.float32(share / um_per_px**2)
        through = np.exp(-matter.opacity - np.float32(self.absorption) * matter.phase)
        layers = np.zeros((LAYERS, *shape, 2), np.float32)
        splat(
            layers,
            (matter.x / um_per_px).astype(np.float32),
            (matter.y / um_per_px).astype(np.float32),
            matter.layer.astype(np.int32),
            (weight * (through * np.cos(matter.phase) - 1)).astype(np.float32),
            (weight * -through * np.sin(matter.phase)).astype(np.float32),
        )
        shade, glow = np.ones(shape, np.float32), np.zeros(shape, np.float32)
        for scattered, defocus_um in zip(layers, self.defocus_um, strict=True):
            light = self._interfere(scattered, defocus_um / um_per_px, um_per_px)
            shade *= np.minimum(light, 1)
            glow += np.maximum(light - 1, 0)
        light = shade + glow
        if self.outline_share:
            even = cv2.GaussianBlur(light, (0, 0), 3 * self.blur_um / um_per_px) - 1
            light = np.maximum(light - self.outline_share * even, 0)
        contrast = np.minimum(np.abs(light - 1), 4)
        around = smooth(contrast, self.halo_um / um_per_px) - 0.6 * contrast
        return light + self.flare * shade * np.maximum(around, 0)

    def _interfere(self, scattered: Floats, defocus_px: float, um_per_px: float) -> Floats:
        def wave(planes: Floats) -> np.ndarray:
            return planes.view(np.complex64)[..., 0]

        sharp = cv2.GaussianBlur(scattered, (0, 0), max(self.blur_um / um_per_px, 0.4))
        field = wave(sharp) + np.complex64(self.halo_share * (self.passing - 1)) * wave(
            smooth(sharp, self.halo_um / um_per_px)
        )
        # Away from focus, curvature of the wave front turns into brightness.
        ripple = sharp - cv2.GaussianBlur(sharp, (0, 0), min(0.7 + abs(defocus_px) / 2, 3))
        field += np.complex64(1j * np.tanh(defocus_px * um_per_px) * 0.8) * wave(ripple)
        field = field / np.complex64(self.passing) + 1
        light: Floats = field.real**2 + field.imag**2
        if any(self.relief_um):
            slopes = np.gradient(sharp[..., 1], um_per_px, axis=(1, 0))
            light *= np.exp(self.relief_um[0] * slopes[0] + self.relief_um[1] * slopes[1])
        if abs(defocus_px) < 0.6:
            return light
        reach = int(abs(defocus_px)) + 2
        rim = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) - abs(defocus_px)
        kernel = self.ring * 2 * np.exp(-(rim**2)) + (1 - self.ring) * np.clip(0.5 - rim, 0, 1)
        return cv2.filter2D(light, -1, (kernel / kernel.sum()).astype(np.float32))


def smooth(image: Floats, sigma_px: float) -> Floats:
    """Nearly a Gaussian blur, at a cost that does not grow with its width."""
    size = 2 * round(sigma_px * 1.22) + 1
    return cv2.blur(cv2.blur(image, (size, size)), (size, size))


def draw_optics(rng: np.random.Generator, contrast: str, head_um: float, care: float) -> Optics:
    """`care` runs from 0, any focus that still shows heads, to 1, a well-focused microscope."""
    ring_shift = np.pi / 2 + rng.normal(0, 0.2)
    passing = {
        "positive-phase": rng.uniform(0.35, 0.75) * np.exp(1j * ring_shift),
        "negative-phase": rng.uniform(0.3, 0.7) * np.exp(-1j * ring_shift),
        "bright-field": np.exp(1j * rng.uniform(0, 0.5)),
        "dark-field": rng.uniform(0.05, 0.15) * np.exp(-1j * rng.uniform(0, 1.5)),
    }[contrast]
    slack = head_um * (1 - 0.6 * care)
    blur = slack * np.array([rng.uniform(0, 0.16), rng.uniform(0.08, 0.27), rng.uniform(0.25, 0.6)])
    halo_um, flare = head_um * log_uniform(rng, 0.25, 1), rng.uniform(0, 1.6)
    if rng.random() < 0.2 * (1 - care):  # a tight, bright rim, as with a narrow condenser
        halo_um, flare = head_um * rng.uniform(0.12, 0.28), rng.uniform(1.5, 6)
    elif contrast != "positive-phase":
        flare /= 5
    optics = Optics(
        passing=complex(passing),
        blur_um=head_um * (0.04 + (1 - 0.5 * care) * rng.uniform(0, 0.09)),
        halo_um=halo_um,
        halo_share=rng.uniform(0.6, 1),
        flare=flare,
        absorption=rng.uniform(0.15, 0.8) if contrast == "bright-field" else rng.uniform(0, 0.25),
        defocus_um=tuple(blur * rng.choice([-1, 1], LAYERS)),
        ring=rng.uniform(0, 1) * (contrast != "bright-field"),
    )
    if contrast == "bright-field" and care < 1 and rng.random() < 0.3 + 0.5 * care:
        # With the condenser open, a cell is clear, and only its outline shows.
        defocus_um = head_um * rng.uniform(0.05, 0.15) * np.array([1, 1.1, 1.7])
        return replace(
            optics,
            passing=1,
            absorption=rng.uniform(0, 0.1),
            blur_um=head_um * rng.uniform(0.025, 0.05),
            defocus_um=tuple(defocus_um * rng.choice([-1, 1], LAYERS)),
            relief_um=tuple((rng.normal(0, 0.06, 2) * head_um * rng.random()).tolist()),
            outline_share=rng.uniform(0.5, 1),
        )
    return optics
