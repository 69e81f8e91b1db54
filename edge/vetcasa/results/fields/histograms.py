"""How the speeds of the motile cells are spread, weighted as their means are."""

from collections.abc import Sequence

import numpy as np

from vetcasa.core.measures import MIN_KINEMATIC_S, MeasuredField, is_motile
from vetcasa.core.notices import withheld_by
from vetcasa.core.quantities import names_in

BIN_UM_S = 20
BINS = 20
"""The last holds all that is faster."""

Histograms = dict[str, tuple[float, ...]]


def speed_histograms(fields: Sequence[MeasuredField]) -> Histograms:
    """Return the percentage of motile cells in each bin, for each speed that a field gives."""
    histograms = {}
    for name in names_in("speed"):
        cells = np.zeros(BINS)
        for field in fields:
            if name in withheld_by(field.notices) or not field.motility.mean(name)[1]:
                continue
            windows = field.motility.windows
            timed = (windows["duration_s"] >= MIN_KINEMATIC_S) & np.isfinite(windows[name])
            windows = windows[timed & is_motile(windows)]
            bins = np.minimum(windows[name] // BIN_UM_S, BINS - 1).astype(np.intp)
            cells += np.bincount(bins, windows["frames"], BINS) / field.motility.frames
        if cells.any():
            histograms[name] = tuple((100 * cells / cells.sum()).round(1).tolist())
    return histograms
