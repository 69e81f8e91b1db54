"""Whether the heads seen have the size that the species and the scale imply."""

from collections.abc import Iterator

from vetcasa.core.notices import CONCENTRATION, PROGRESSIVE_MOTILITY, Code, Notice
from vetcasa.profiles import Species

SCALED_VALUES = (CONCENTRATION, PROGRESSIVE_MOTILITY, "vcl_um_s", "vsl_um_s", "vap_um_s", "alh_um")

SMALL_HEAD_UM = 5
"""A smaller head is seen mostly by its halo, whose width is the microscope's and not the cell's."""
SURE_HEADS = 15

Limits = tuple[tuple[float, float], ...]
"""Of the measured length over the species': what is usual, what is credible, what is possible."""
LIMITS_FROM_UM: dict[float, Limits] = {
    7.5: ((0.83, 1.2), (0.78, 1.28), (0.6, 1.65)),
    6: ((0.66, 1.6), (0.62, 1.75), (0.42, 2.3)),
    # A shorter head is plump, and phase contrast may show only its core.
    SMALL_HEAD_UM: ((0.6, 1.5), (0.35, 1.9), (0.3, 2.5)),
    0: ((0.45, 2.5), (0.35, 3), (0.3, 3.5)),
}


def length_limits(species: Species, heads: int) -> Limits:
    """Return how far from the species' length this many heads may read at the right scale."""
    # A few large heads say no more than many of the next size.
    length_um = species.head_length_um if heads >= SURE_HEADS else min(species.head_length_um, 6)
    return next(limits for least_um, limits in LIMITS_FROM_UM.items() if length_um >= least_um)


def check_head_length(
    length_um: float, heads: int, um_per_px: float, species: Species
) -> Iterator[Notice]:
    ratio = length_um / species.head_length_um
    if passed := sum(not low < ratio < high for low, high in length_limits(species, heads)):
        yield Notice(
            Code.WRONG_SCALE,
            f"At {um_per_px:g} µm per pixel the heads measure {length_um:.1f} µm, and the species "
            f"has {species.head_length_um:g}. If the scale is at fault, every speed is {ratio:.1f} "
            "times the true one. Check the species, and measure a micrometer with vetcasa scale.",
            ((), (CONCENTRATION,), SCALED_VALUES)[passed - 1],
        )
