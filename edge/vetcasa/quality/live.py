"""Focus, light, density and drift, cheaply enough to guide the hand at the microscope.

The limits are those by which a field is checked afterwards.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.notices import Code
from vetcasa.core.records import Frame, Pixels
from vetcasa.profiles import Species
from vetcasa.quality.contents import CROWDED_CELLS_PER_MM2, FEW_CELLS, further_dilution
from vetcasa.quality.detail import HEAD_PX, Detail, measure_detail, quantile
from vetcasa.quality.picture import MIN_SHARPNESS, SOFT_SHARPNESS, check_focus, check_light
from vetcasa.quality.recording import DRIFT_REMEDY, NOTED_DRIFT_UM_S
from vetcasa.quality.spots import find_spots
from vetcasa.registration.live import drift_um_s

SHARPNESS_RANGE = (0.3, 1.0)
DRIFT_S = 0.4
"""The run of frames that shows a drift."""
MIN_DRIFT_FRAMES = 7


@dataclass(frozen=True, slots=True)
class Indicator:
    level: float | None
    """From 0 to 1, for a bar. Like `good`, it is None when the picture does not tell."""
    good: bool | None
    text: str
    remedy: str = ""


@dataclass(frozen=True, slots=True)
class Indicators:
    focus: Indicator
    light: Indicator
    density: Indicator
    drift: Indicator


def indicators(frames: Sequence[Frame], *, species: Species, um_per_px: float | None) -> Indicators:
    """Return the meters for the last of these frames. The drift needs `DRIFT_S` of frames."""
    pixels = frames[-1].pixels
    if um_per_px is None:  # the micrometer has to be focused before there is a scale
        nowhere, unknown = np.empty((0, 2)), Indicator(None, None, "no scale yet")
        detail = measure_detail(pixels, nowhere, HEAD_PX)
        return Indicators(_focus(detail), _light(pixels, nowhere, detail), unknown, unknown)
    spots = _spots(pixels, species, um_per_px)
    places = spots / pixels.shape[::-1]
    detail = measure_detail(pixels, places, species.head_length_um / um_per_px)
    density = Indicator(None, None, "focus first")
    if detail.sharpness is None or detail.sharpness >= MIN_SHARPNESS:
        density = _density(len(spots), pixels.size * um_per_px**2 / 1e6)
    drift = Indicator(None, None, "not measured yet")
    if len(frames) >= MIN_DRIFT_FRAMES:
        head_px = species.head_length_um / um_per_px
        drift = _drift(drift_um_s(frames, head_px=head_px, um_per_px=um_per_px))
    return Indicators(_focus(detail), _light(pixels, places, detail), density, drift)


def _spots(pixels: Pixels, species: Species, um_per_px: float) -> NDArray[np.float64]:
    diameter_px = math.sqrt(species.head_length_um * species.head_width_um) / um_per_px
    spots = find_spots(pixels, max(diameter_px, 2), working_px=4, sigma_px=1.3)
    margins_px = np.minimum(spots, pixels.shape[::-1] - spots)  # the picture's edge makes spots
    return spots[margins_px.min(axis=1) > diameter_px / 2]


def _focus(detail: Detail) -> Indicator:
    if detail.sharpness is None:
        return Indicator(None, None, "nothing in view")
    level = float(np.interp(detail.sharpness, SHARPNESS_RANGE, (0, 1)))
    if detail.sharpness >= SOFT_SHARPNESS:
        return Indicator(level, True, "sharp")
    text = "soft" if detail.sharpness >= MIN_SHARPNESS else "blurred"
    return Indicator(level, False, text, "Turn the fine focus until the tails show.")


def _light(pixels: Pixels, places: NDArray[np.float64], detail: Detail) -> Indicator:
    level = quantile(pixels[::8, ::8], 0.5) / 255
    notices = [*check_light(pixels, places), *check_focus(detail, has_cells=len(places) > 0)]
    remedy = next((notice.message for notice in notices if notice.code == Code.BADLY_LIT), "")
    return Indicator(level, not remedy, f"{level:.0%}", remedy)


def _density(spots: int, area_mm2: float) -> Indicator:
    """Debris of a head's size counts too."""
    per_mm2 = spots / area_mm2
    remedy = ""
    if spots < FEW_CELLS:
        remedy = "Few cells are in view. Dilute less, or capture more fields."
    elif per_mm2 > CROWDED_CELLS_PER_MM2:
        remedy = further_dilution(per_mm2)
    text = f"{float(f'{per_mm2:.2g}'):,.0f} objects/mm²"
    return Indicator(min(per_mm2 / (2 * CROWDED_CELLS_PER_MM2), 1), not remedy, text, remedy)


def _drift(speed_um_s: float | None) -> Indicator:
    if speed_um_s is None:
        return Indicator(None, None, "nothing at rest to go by")
    remedy = DRIFT_REMEDY * (speed_um_s > NOTED_DRIFT_UM_S)
    level = min(speed_um_s / (4 * NOTED_DRIFT_UM_S), 1)
    return Indicator(level, not remedy, f"{speed_um_s:.0f} µm/s", remedy)
