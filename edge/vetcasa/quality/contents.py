"""Faults in what was loaded: too many cells, too few, clumps, dirt and cells that were missed."""

import math
from collections.abc import Iterator

from vetcasa.core.measures import Motility
from vetcasa.core.notices import CONCENTRATION, EVERYTHING, MOTION, Code, Notice
from vetcasa.core.records import Census, Observation

FEW_CELLS = 10
BEST_CELLS_PER_MM2 = 600
"""30 million per mL in a chamber 20 µm deep."""
CROWDED_CELLS_PER_MM2 = 1500
# Counting fails only when heads crowd both the slide and the picture.
MAX_CELLS_PER_MM2 = 3000
MAX_CELLS_PER_MEGAPIXEL = 2600

NOTED_SHARE = 0.05
MAX_CLUSTERED_SHARE = 0.2
NOTED_DEBRIS = 10
MAX_COVERED_SHARE = 0.5

MAX_ERRORS_PER_CELL = 0.17
THICK_CLUTTER, MAX_ERRORS_IN_THICK_CLUTTER = 20, 0.13
"""Doubts that lie so close together also hide heads, which then raise no doubt."""
LEAST_ERRORS = 4
LEAST_CLUTTER = 3.5
"""A clear field of few cells has a few doubtful specks too, but they lie far apart."""
MAX_UNTRACKED_SHARE = 0.2
LEAST_UNTRACKED = 4


def check_contents(observation: Observation, motility: Motility) -> Iterator[Notice]:
    """Check the count of a field, and what else it held."""
    cells, census = motility.cells_per_frame, observation.census
    if census and (fault := _unreliable(cells, census)):
        yield fault  # whatever the count suggests would be a false cause
        return
    if cells == 0:
        message = (
            "No sperm were found. If there should be some, check the focus, species and scale."
        )
        yield Notice(Code.NO_CELLS, message, MOTION)
    elif cells < FEW_CELLS:
        message = (
            f"Only {cells:.1f} cells per frame were found. Dilute less or record more fields; "
            "if you see many more, check the species and the scale."
        )
        yield Notice(Code.TOO_SPARSE, message)
    if observation.open_area_px:
        yield from _density(cells, observation.open_area_px, observation.um_per_px)
    if census:
        yield from _other_objects(cells, census)


def _unreliable(cells: float, census: Census) -> Notice | None:
    """Return the reason why the count cannot be trusted, nor any value drawn from its cells."""
    if census.covered_share > MAX_COVERED_SHARE:
        message = "Bubbles, lumps or captions cover most of the picture. Choose another field."
        return Notice(Code.COVERED, message, EVERYTHING)
    share = MAX_ERRORS_IN_THICK_CLUTTER if census.clutter > THICK_CLUTTER else MAX_ERRORS_PER_CELL
    too_many = max(LEAST_ERRORS, share * cells)
    is_blank = cells + census.debris < 1  # its noise alone adds up to many faint doubts
    if census.expected_errors > too_many and census.clutter > LEAST_CLUTTER and not is_blank:
        message = (
            "The picture is too cluttered to tell dead heads from debris. Dilute in a clear "
            "buffer, use a clean chamber, and focus so that tails show."
        )
        return Notice(Code.DIRTY, message, EVERYTHING)
    untracked = census.untracked_swimmers
    swimmers = untracked + census.tracked_swimmers
    if untracked >= LEAST_UNTRACKED and untracked > MAX_UNTRACKED_SHARE * swimmers:
        message = (
            f"{untracked / swimmers:.0%} of what swims was not recognised as sperm. Check the "
            "species, the scale and the focus, or teach the model this microscope."
        )
        return Notice(Code.MISSED_CELLS, message, EVERYTHING)
    return None


def further_dilution(cells_per_mm2: float) -> str:
    return f"Dilute a further 1+{math.ceil(cells_per_mm2 / BEST_CELLS_PER_MM2) - 1} and reload."


def _density(cells: float, pixels: float, um_per_px: float) -> Iterator[Notice]:
    per_mm2 = 1e6 * cells / (pixels * um_per_px**2)
    if per_mm2 <= CROWDED_CELLS_PER_MM2:
        return
    remedy = further_dilution(per_mm2)
    if per_mm2 > MAX_CELLS_PER_MM2 and 1e6 * cells / pixels > MAX_CELLS_PER_MEGAPIXEL:
        message = f"At {per_mm2:,.0f} cells per mm², too many heads hide each other. {remedy}"
        yield Notice(Code.TOO_DENSE, message, EVERYTHING)
    else:
        message = f"At {per_mm2:,.0f} cells per mm², collisions disturb the tracks. {remedy}"
        yield Notice(Code.TOO_DENSE, message)


def _other_objects(cells: float, census: Census) -> Iterator[Notice]:
    clustered = census.clustered_cells
    if clustered >= 1 and (share := clustered / (cells + clustered)) > NOTED_SHARE:
        yield Notice(
            Code.AGGLUTINATION,
            f"About {share:.0%} of the cells are in clumps, where they are estimated and not "
            "graded. Mix gently and reload, or choose another field.",
            (CONCENTRATION,) if share > MAX_CLUSTERED_SHARE else (),
        )
    if census.pinheads >= 1 and census.pinheads > NOTED_SHARE * cells:
        yield Notice(
            Code.PINHEADS,
            f"{census.pinheads:.1f} pinheads per frame were seen and not counted. "
            "Check the morphology.",
        )
    if census.debris > max(NOTED_DEBRIS, cells / 2):
        yield Notice(
            Code.DIRTY,
            f"{census.debris:.0f} particles per frame look like heads and are not sperm; some may "
            "have been counted. Use a clean chamber and a clear diluent.",
        )
    if census.covered_share > NOTED_SHARE:
        yield Notice(
            Code.COVERED,
            f"Bubbles, lumps or captions cover {census.covered_share:.0%} of the picture. Cells "
            "were counted over the rest; if you can, choose a clear field.",
        )
