"""A rough scale, from the length that a species' heads usually have."""

from dataclasses import dataclass

from vetcasa.profiles import Species
from vetcasa.quality.scale import length_limits

CAVEAT = (
    "This is an estimate, not a calibration: males and microscopes differ. Before you rely on a "
    "speed or a concentration, measure a stage micrometer."
)


@dataclass(frozen=True, slots=True)
class EstimatedScale:
    um_per_px: float
    range_um_per_px: tuple[float, float]
    """The scales at which an analysis would believe these heads."""
    head_length_px: float
    species_head_length_um: float
    heads: int
    """In the picture that gave the middle length."""
    caveat: str = CAVEAT


def scale_from_heads(length_px: float, heads: int, species: Species) -> EstimatedScale:
    """Return the scale at which heads of this length have the species' own."""
    um_per_px = species.head_length_um / length_px
    low, high = length_limits(species, heads)[1]
    bounds = _rough(low * um_per_px), _rough(high * um_per_px)
    return EstimatedScale(
        _rough(um_per_px), bounds, round(length_px, 1), species.head_length_um, heads
    )


def _rough(value: float) -> float:
    return float(f"{value:.2g}")
