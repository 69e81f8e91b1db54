"""The output of a follower's shortlist graph, which a GPU runs in place of the bare network.

That graph takes the resized frame. It normalises and pads it, runs the network, deals the votes
out into groups, and gives the strongest of each group instead of the whole maps.
"""

from typing import NamedTuple

from vetcasa.inference.backend import Outputs
from vetcasa.inference.manifest import InputSpec

STRIDE_PX = 8
"""The side of a place in a point detector's maps."""
KEPT_VOTES = 256
"""Of each group. Bundles' graphs hold this number, so it is part of their format."""
SLOT, LOGIT, OFFSET_X, OFFSET_Y = COLUMNS = range(4)


class Shortlist(NamedTuple):
    """One image's output, in the order in which it is stored."""

    log_sizes: Outputs
    """The two maps of sizes, whole: a head's centre may lie at a place that does not vote."""
    votes: Outputs
    """As (column, group, rank), strongest first. A slot is a flat index into the four maps of
    scores followed by the map of pinheads."""


def read_shortlist(output: Outputs, shape_px: tuple[int, ...], spec: InputSpec) -> Shortlist:
    """Return views of the parts of the output for one image of that shape."""
    step = spec.multiple_px
    rows, columns = (-(-side // step) * step * spec.binning // STRIDE_PX for side in shape_px)
    sizes, votes = output[: 2 * rows * columns], output[2 * rows * columns :]
    return Shortlist(sizes.reshape(2, rows, columns), votes.reshape(len(COLUMNS), -1, KEPT_VOTES))
