"""What an assay finds out about each cell in a still."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from vetcasa.core.errors import InputError

ASSAYS = ("heads", "acrosome", "viability")
NORMAL_HEAD, ABNORMAL_HEAD = "normal_head", "abnormal_head"
INTACT, REACTED = "intact", "reacted"
LIVE, DEAD = "live", "dead"
UNCLEAR = "unclear"
"""A cell that cannot be classified. It is left out of the percentage."""


@dataclass(frozen=True)
class HeadSize:
    length_um: float
    width_um: float
    """Both are extents of the outline, along its axes of inertia."""
    area_um2: float
    perimeter_um: float

    @property
    def ellipticity(self) -> float:
        return self.length_um / self.width_um


@dataclass(frozen=True)
class Cell:
    x: float
    y: float
    """The head's centre, in the picture's pixels."""
    angle_rad: float
    outline_px: tuple[tuple[float, float], ...]
    cut: bool
    size: HeadSize | None
    """None for a head that is cut, overlapped or too coarsely imaged."""
    label: str | None = None
    """None where no model suits the scale."""
    doubt: float = 1
    """From 0 to 1: how likely the label is to be wrong, by the model's own account."""
    shape: str | None = None


def assay_named(text: str) -> str:
    if (name := text.strip().lower()) not in ASSAYS:
        raise InputError(text or "--assay", "is not an assay", f"choose from {', '.join(ASSAYS)}")
    return name


def head_size(outline_um: ArrayLike) -> HeadSize:
    points = np.asarray(outline_um, float)
    points = (points - points.mean(axis=0)).astype(np.float32)
    moments = cv2.moments(points)
    inertia = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    width, length = np.ptp(points @ np.linalg.eigh(inertia)[1], axis=0).tolist()
    return HeadSize(length, width, moments["m00"], cv2.arcLength(points, True))


def same_field(one: Sequence[Cell], other: Sequence[Cell], head_px: float) -> bool:
    """Tell whether most heads of two stills coincide, as when the stage was not moved."""
    if not one or not other:
        return False
    here, there = (np.array([complex(c.x, c.y) for c in cells]) for cells in (one, other))
    needed = 0.7 * max(len(here), len(there))
    return bool((np.abs(here[:, None] - there).min(axis=1) < head_px / 4).sum() >= needed)
