"""Whether the heads seen have the size that the species and the scale imply."""

import math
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

BOXED_UNDER_UM = 6
"""Such heads' lengths vary so with the optics that the detector's boxes are asked too."""
BOX_MARGIN_UM = 2.0
"""What the optics add to the diagonal of a head's box."""
BOX_RATIOS, BOXED_LENGTH_RATIOS = (0.66, 1.35), (0.6, 1.5)
"""Either may be passed at the right scale, but not both on one side."""


def length_limits(species: Species, heads: int) -> Limits:
    """Return how far from the species' length this many heads may read at the right scale."""
    # A few large heads say no more than many of the next size.
    length_um = species.head_length_um if heads >= SURE_HEADS else min(species.head_length_um, 6)
    return next(limits for least_um, limits in LIMITS_FROM_UM.items() if length_um >= least_um)


def check_head_length(
    length_um: float, heads: int, um_per_px: float, species: Species, box_um: float | None = None
) -> Iterator[Notice]:
    """Warn of heads of the wrong size. `box_um` is the median diagonal of the detector's boxes."""
    ratio = length_um / species.head_length_um
    passed = sum(not low < ratio < high for low, high in length_limits(species, heads))
    if box_um and _boxes_agree(ratio, box_um, species):
        passed = max(passed, 2)
    if passed:
        side = "high" if ratio > 1 else "low"
        yield Notice(
            Code.WRONG_SCALE,
            f"At {um_per_px:g} µm per pixel the heads measure {length_um:.1f} µm, and the species "
            f"has {species.head_length_um:g}. Unless the species is at fault, every speed is "
            f"{ratio:.1f} times the true one and progressive motility is too {side}: do not use "
            "them. Check the species, and check the scale on a micrometer with vetcasa scale.",
            ((), (CONCENTRATION,), SCALED_VALUES)[passed - 1],
        )


def _boxes_agree(ratio: float, box_um: float, species: Species) -> bool:
    """Return whether the boxes and the length both say that small heads are the wrong size."""
    # The diagonal of the box round an ellipse is the same whichever way the ellipse points.
    box = box_um / (math.hypot(species.head_length_um, species.head_width_um) + BOX_MARGIN_UM)
    are_small = box < BOX_RATIOS[0] and ratio < BOXED_LENGTH_RATIOS[0]
    are_large = box > BOX_RATIOS[1] and ratio > BOXED_LENGTH_RATIOS[1]
    return species.head_length_um < BOXED_UNDER_UM and (are_small or are_large)
