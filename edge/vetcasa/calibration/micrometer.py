"""The scale, from a picture of a stage micrometer.

Evenly spaced lines are not enough: the long ticks alone, or both edges of each thick one, are
evenly spaced too, and would give a scale that is wrong by a whole factor. So a row of ticks counts
only if every fifth or tenth of them is longer.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from vetcasa.core.errors import InputError
from vetcasa.core.limits import UM_PER_PX_RANGE
from vetcasa.core.records import Pixels
from vetcasa.quality.spots import vertex

MAX_SIDE_PX = 1600
MIN_TICKS = 6
MIN_PITCH_PX = 3.5
MAX_ERROR_PCT = 0.5
CHANCE_ERROR_PCT = 2
"""Cells and noise line up this well."""
SIGMAS_PX = (0.7, 1.4, 2.8, 5.6, 11)
SPACING_TOLERANCE = 0.15
MIN_LEVELS = 0.4
ANGLE_STEPS = 1440


@dataclass(frozen=True, slots=True)
class Scale:
    um_per_px: float
    error_pct: float
    """Three standard errors of the fit. The slide's own tolerance comes on top."""
    ticks: int
    angle_deg: float
    """Of the ruler, clockwise from the picture's rows."""
    ends_px: tuple[tuple[float, float], ...]
    """The x and y of the first and last tick."""


@dataclass(frozen=True, slots=True)
class _Row:
    """Evenly spaced ridges in a picture that was turned to stand them upright."""

    upright: Pixels
    turn: Pixels
    y: int
    columns: Pixels
    sigma_px: float

    @property
    def inner(self) -> Pixels:
        """An end tick is pulled by its one neighbour, and looks longer for lack of the other."""
        return self.columns[1:-1] if len(self.columns) >= MIN_TICKS + 2 else self.columns


def measure_scale(pixels: Pixels, division_um: float) -> Scale:
    """Measure the scale in a grey or BGR picture. `division_um` lies between two short ticks."""
    if not 0 < division_um < math.inf:
        raise InputError("division", f"{division_um:g} µm is no length", "read it from the slide")
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    shrink = min(MAX_SIDE_PX / max(grey.shape), 1)
    image = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    image = image.astype(np.float32)
    image -= cv2.blur(image, (max(image.shape) // 8 | 1,) * 2)
    rows = [row for angle_deg in _directions(image) for row in _rows(image, angle_deg)]
    if not rows:
        remedy = f"focus on the stage micrometer, with {MIN_TICKS} ticks or more in view"
        raise InputError("picture", "shows no row of evenly spaced ticks", remedy)
    most = max(len(row.columns) for row in rows)
    rulers = sorted((row for row in rows if len(row.columns) > most / 3), key=_error_pct)
    row = next(filter(_has_long_ticks, rulers), None)
    if row is None or _error_pct(row) > CHANCE_ERROR_PCT:
        remedy = "focus until the shortest ticks show, and bring their ends into view"
        raise InputError("picture", "shows no ruler with a longer tick at every fifth", remedy)
    if (error_pct := _error_pct(row)) > MAX_ERROR_PCT:
        cause = f"gives the scale only to {error_pct:.1f}%"
        raise InputError("picture", cause, "refocus, and lay the ruler across the whole picture")
    um_per_px = division_um * shrink / _fit(row)[0]
    if not UM_PER_PX_RANGE[0] <= um_per_px <= UM_PER_PX_RANGE[1]:
        cause = f"{division_um:g} µm would make a pixel {um_per_px:.3g} µm"
        raise InputError("division", cause, "give it in µm: 0.01 mm is 10 µm")
    back = cv2.invertAffineTransform(row.turn)
    ends = (np.c_[row.columns[[0, -1]], [row.y] * 2, [1, 1]] @ back.T + 0.5) / shrink
    angle_deg = (math.degrees(math.atan2(back[1, 0], back[0, 0])) + 90) % 180 - 90
    return Scale(um_per_px, error_pct, len(row.columns), angle_deg, (*map(tuple, ends.tolist()),))


def _directions(image: Pixels) -> tuple[float, float]:
    """The spectrum's strongest ray crosses either the ticks or the line that joins them."""
    side = cv2.getOptimalDFTSize(max(image.shape))
    window = np.outer(*(np.hanning(length) ** 0.5 for length in image.shape))
    power = np.abs(np.fft.fftshift(np.fft.fft2(image * window, (side, side)))) ** 2
    centre, reach = (side // 2,) * 2, side // 3
    rays = cv2.warpPolar(
        power.astype(np.float32), (reach, ANGLE_STEPS), centre, reach, cv2.INTER_LINEAR
    )
    rays = (rays - np.median(rays, axis=0)).clip(0) * np.arange(reach)
    angle_deg = 360 * float(rays.sum(axis=1).argmax()) / ANGLE_STEPS
    return angle_deg, angle_deg + 90


def _rows(image: Pixels, angle_deg: float) -> Iterator[_Row]:
    height, width = image.shape
    side = math.ceil(math.hypot(width, height))
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), angle_deg, 1)
    turn[:, 2] += (side - width) / 2, (side - height) / 2
    turned = cv2.warpAffine(image, turn, (side, side), flags=cv2.INTER_CUBIC)
    inside = cv2.warpAffine(np.ones_like(image), turn, (side, side))
    polarities = ((1, turned), (-1, -turned))
    for sigma_px in SIGMAS_PX:
        step = round(3 + 3 * sigma_px)
        bands = cv2.blur(turned, (1, 2 * step + 1))[::step]
        # The picture's edge would pull a tick that it cuts.
        whole = cv2.blur(inside, (round(6 * sigma_px) | 1, 2 * step + 1))[::step] > 0.99
        inner, outer = (
            cv2.GaussianBlur(bands, (int(8 * sigma) | 1, 1), sigma)
            for sigma in (sigma_px, 2 * sigma_px)
        )
        for band, profile in enumerate(inner - outer):
            for sign, upright in polarities:
                columns = _even_run(sign * profile, whole[band])
                if len(columns) >= MIN_TICKS and columns[1] - columns[0] >= MIN_PITCH_PX:
                    yield _Row(upright, turn, band * step, columns, sigma_px)


def _even_run(profile: Pixels, whole: Pixels) -> Pixels:
    """The longest series of peaks in which each gap is like the last."""
    before, middle, after = profile[:-2], profile[1:-1], profile[2:]
    floor = max(0.3 * float(np.sort(profile)[-len(profile) // 100]), MIN_LEVELS)
    peaks = np.flatnonzero((middle > before) & (middle >= after) & (middle > floor) & whole[1:-1])
    columns = peaks + 1 + vertex(before[peaks], middle[peaks], after[peaks])
    gaps = np.diff(columns)
    breaks = np.flatnonzero(np.abs(np.diff(gaps)) > SPACING_TOLERANCE * gaps[1:]) + 1
    first, last = max(pairwise([0, *breaks, len(gaps)]), key=lambda run: run[1] - run[0])
    return columns[first : last + 1]


def _fit(row: _Row) -> tuple[float, float]:
    """The pitch and its standard error."""
    columns = row.inner
    numbers = np.arange(len(columns)) - (len(columns) - 1) / 2
    pitch_px = float(numbers @ columns / (numbers @ numbers))
    misfits = columns - columns.mean() - pitch_px * numbers
    # A few ticks can line up better by chance than any of them is known.
    variance = misfits @ misfits / (len(columns) - 2) + (0.2 * row.sigma_px) ** 2 / len(columns)
    return pitch_px, math.sqrt(variance / (numbers @ numbers))


def _error_pct(row: _Row) -> float:
    pitch_px, error_px = _fit(row)
    return 300 * error_px / pitch_px


def _has_long_ticks(row: _Row) -> bool:
    """Whether, beside the row, just every fifth or tenth tick goes on."""
    pitch_px = _fit(row)[0]
    reach = round(20 * pitch_px)
    near = row.upright[max(row.y - reach, 0) : row.y + reach]
    stretch = max(round(pitch_px / 2), 3)
    smooth = cv2.blur(near, (round(pitch_px / 6) | 1, stretch))
    left, on, right = (
        smooth[:, (row.inner + side * pitch_px / 2).round().astype(int).clip(0, near.shape[1] - 1)]
        for side in (-1, 0, 1)
    )
    ridges: Pixels = on - (left + right) / 2
    at = min(row.y, reach)
    # The row may cross the fading tips, so the ticks' full strength is sought around it.
    around = ridges[max(at - 4 * stretch, 0) : at + 4 * stretch]
    ridges /= max(float(np.median(around, axis=1).max()), MIN_LEVELS)
    if _goes_on(ridges, at, stretch, period=2) > stretch / 4:
        return False  # these are the fifth and tenth ticks
    periods = (5, 10)[: 1 + (len(row.inner) >= 10)]
    return any(_goes_on(ridges, at, stretch, period) >= stretch for period in periods)


def _goes_on(ridges: Pixels, at: int, stretch: int, period: int) -> int:
    """For how many pixels, outwards from row `at`, one tick in each period goes on alone."""
    groups = [np.sort(ridges[:, first::period], axis=1) for first in range(period)]
    # Quartiles, since dust and figures touch single ticks.
    ended = np.sum([group[:, -1 - group.shape[1] // 4] < 0.25 for group in groups], axis=0)
    lengths = []
    for group in groups:
        strength = group[:, group.shape[1] // 4]
        alone = (strength > 0.6) & (ended == period - 1)
        # Two ticks that agree may be bold by design. One that swells has met a speck of dust.
        broken = (strength < 0.4) | (strength > (4 if group.shape[1] > 1 else 1.5))
        for outwards in (np.s_[at:], np.s_[at::-1]):
            # A line that joins the ticks breaks each of them for a moment.
            whole = (alone & ~broken)[outwards][broken[outwards].cumsum() <= stretch]
            lengths.append(int(whole.sum()))
    return max(lengths)
