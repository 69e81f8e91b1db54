"""Everything on the slide is a cloud of points that delay and absorb light. Lengths are in µm."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[Any]
GOLDEN_ANGLE = np.float32(np.pi * (3 - np.sqrt(5)))


@dataclass(frozen=True)
class Matter:
    x: Floats
    y: Floats
    area: Floats
    phase: Floats
    """Radians by which the light is delayed."""
    opacity: Floats
    layer: NDArray[Any]
    """Which of the microscope's depths the point lies at; 0 is the sharpest."""

    def shifted(self, offset_um: Floats) -> "Matter":
        return replace(self, x=self.x + offset_um[0], y=self.y + offset_um[1])


def join(parts: list[Matter]) -> Matter:
    columns = ([getattr(part, column.name) for part in parts] for column in fields(Matter))
    return Matter(*(np.concatenate(column) for column in columns))


def log_uniform(rng: np.random.Generator, low: float, high: ArrayLike, size: Any = None) -> Any:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def ovals(
    centres: Floats,
    length: ArrayLike,
    width: ArrayLike,
    phase: ArrayLike,
    layer: ArrayLike,
    step_um: float,
    *,
    angle: ArrayLike = 0,
    opacity: ArrayLike = 0,
    taper: ArrayLike = 0,
    wedge: ArrayLike = 0,
    dome: ArrayLike = 0.5,
) -> Matter:
    """Oval bodies, sampled `step_um` apart.

    `taper` widens the front, `wedge` thickens the back, and `dome` runs from 0 (a flat plate)
    to 0.5 (an ellipsoid).
    """
    given = (*centres.T, length, width, phase, layer, angle, opacity, taper, wedge, dome)
    bodies = np.array(np.broadcast_arrays(*given), np.float32)
    areas = np.pi / 4 * bodies[2] * bodies[3]
    counts = np.ceil(np.pi / 4 * bodies[2] * np.maximum(bodies[3], 2 * step_um) / step_um**2)
    counts = counts.astype(int) + 4
    cx, cy, long, wide, delay, depth, turn, dark, egg, slope, power = bodies.repeat(counts, axis=1)
    rank = (np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)).astype(np.float32)
    radius2 = (rank + 0.5) / counts.astype(np.float32).repeat(counts)
    along = np.sqrt(radius2) * np.cos(rank * GOLDEN_ANGLE)
    across = np.sqrt(radius2) * np.sin(rank * GOLDEN_ANGLE)
    flare = 1 + egg * along
    # A wider front moves the outline's centroid forward; the centre given is that centroid.
    u, v = (along - egg / 4) * long / 2, across * flare * wide / 2
    thickness = (1 - radius2) ** power * np.exp(-slope * along)
    cos, sin = np.cos(turn), np.sin(turn)
    return Matter(
        cx + u * cos - v * sin,
        cy + u * sin + v * cos,
        (areas / counts).astype(np.float32).repeat(counts) * flare,
        delay * thickness,
        dark * thickness,
        depth,
    )


def threads(
    starts: Floats,
    directions: Floats,
    length: ArrayLike,
    width: ArrayLike,
    phase: ArrayLike,
    layer: ArrayLike,
    opacity: ArrayLike = 0,
) -> Matter:
    """Thin curves. `directions` has a row of angles for each; the rest broadcast against it."""
    step = np.asarray(length, np.float32) / directions.shape[1]
    directions = directions.astype(np.float32)
    x = starts[:, :1].astype(np.float32) + np.cumsum(step * np.cos(directions), axis=1)
    y = starts[:, 1:].astype(np.float32) + np.cumsum(step * np.sin(directions), axis=1)
    columns = np.broadcast_arrays(x, y, step * np.asarray(width), phase, opacity, layer)
    return Matter(*(column.astype(np.float32).ravel() for column in columns))


def wiggles(rng: np.random.Generator, count: int, points: int, waves: int = 3) -> Floats:
    """Smooth random rows, of about unit spread, that start at zero."""
    position = np.linspace(0, np.pi, points, dtype=np.float32)
    harmonics = np.arange(1, waves + 1, dtype=np.float32)[:, None]
    basis = np.r_[np.sin(harmonics * position), 1 - np.cos(harmonics * position)]
    return rng.standard_normal((count, 2 * waves), np.float32) @ (
        basis / np.tile(harmonics, (2, 1)) / 1.6
    )
