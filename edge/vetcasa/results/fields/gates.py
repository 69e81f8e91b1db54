"""Which cells lie within a laboratory's named gate."""

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import MeasuredField, is_timed, passing_shares
from vetcasa.core.notices import TOTAL_MOTILITY, withheld_by
from vetcasa.profiles.models import NamedGate


def within_gate(field: MeasuredField, gate: NamedGate) -> NDArray[np.float64] | None:
    """Return how much of each window is motile and within the gate; None if that is not known.

    A window too brief for its kinematics to count is taken to be like the longer ones.
    """
    motility, windows = field.motility, field.motility.windows
    if withheld_by(field.notices) & {TOTAL_MOTILITY, *gate.bounds}:
        return None
    motile, timed = passing_shares(windows)[:, 0], is_timed(windows)
    if not (motile >= 0.5).any():
        return 0 * motile
    if not all(motility.mean(name)[1] for name in gate.bounds):
        return None
    within = np.ones(len(windows), bool)
    for name, bounds in gate.bounds.items():
        within &= windows[name] >= (bounds.minimum or 0)
        within &= windows[name] <= (np.inf if bounds.maximum is None else bounds.maximum)
    usual = np.average(within[timed], weights=windows["frames"][timed])
    return motile * np.where(timed | (motile < 0.5), within, usual)
