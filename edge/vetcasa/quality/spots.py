"""Round spots of a known size, dark or bright, found without a network."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Pixels
from vetcasa.imaging import rescale
from vetcasa.quality.detail import quantile

NOISE_SIGMAS = 5.5
MIN_LEVELS = 1
USUAL_SHARE = 0.45
"""Of a usual spot's strength. Halos and tails are fainter."""


def find_spots(
    pixels: Pixels, diameter_px: float, *, working_px: float, sigma_px: float
) -> NDArray[np.float64]:
    """Centres as x and y, the strongest first. The picture is resized until a spot is
    `working_px` across, and there `sigma_px` sets how close two spots may lie."""
    resized = rescale(pixels, working_px / diameter_px)
    image = resized.astype(np.float32)
    fine = _band(image, sigma_px)
    # A fifth of the way up, in a crowded picture too, the values are noise: 0.253 of its sigma.
    floor = max(NOISE_SIGMAS * quantile(np.abs(fine[::3, ::3]), 0.2) / 0.253, MIN_LEVELS)
    peaks = [_peaks(band, floor / 2) for band in (fine, -fine)]
    usual = [_usual(np.abs(fine[peak]), floor) for peak in peaks]
    rows, columns = peaks[int(usual[1] > usual[0])]
    strengths = np.abs(fine[rows, columns])
    # Dirt and edges answer more at a coarser scale, where a spot of the right size fades.
    coarse = _band(image, 1.2 * working_px)[rows, columns] * np.sign(fine[rows, columns])
    kept = np.flatnonzero((strengths > USUAL_SHARE * max(usual)) & (strengths > coarse))
    kept = kept[np.argsort(-strengths[kept])] if max(usual) else kept[:0]
    rows, columns = rows[kept], columns[kept]
    padded = np.pad(fine, 1, mode="edge")
    around = np.arange(3)[:, None]
    x = columns + vertex(*padded[rows + 1, columns + around])
    y = rows + vertex(*padded[rows + around, columns + 1])
    return (np.column_stack([x, y]) + 0.5) * np.divide(pixels.shape, resized.shape)[::-1]


def vertex(before: Pixels, peak: Pixels, after: Pixels) -> Pixels:
    """Return how far the top of the parabola through three values lies from the middle one."""
    bend = before - 2 * peak + after
    return 0.5 * (before - after) / np.where(bend, bend, np.inf)


def _band(image: Pixels, sigma_px: float) -> Pixels:
    inner, outer = (
        cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
        for sigma in (sigma_px, 1.6 * sigma_px)
    )
    return inner - outer


def _peaks(band: Pixels, floor: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    is_peak = (band >= cv2.dilate(band, np.ones((3, 3), np.uint8))) & (band > floor)
    return np.divmod(np.flatnonzero(is_peak), band.shape[1])


def _usual(strengths: Pixels, floor: float) -> float:
    """The median by energy, which neither many faint peaks nor a few bold ones move."""
    clear = np.sort(strengths[strengths > floor])
    energy = np.cumsum(clear**2)
    return float(clear[np.searchsorted(energy, energy[-1] / 2)]) if len(clear) else 0.0
