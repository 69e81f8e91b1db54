"""The speeds, ratios and beat of stretches of path."""

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.registration import Places
from vetcasa.profiles.models import RunningMean
from vetcasa.registration.paths import Indices
from vetcasa_native.motility import kinematics, running_mean


def measure_kinematics(
    times_s: NDArray[np.float64],
    positions_um: Places,
    first: Indices,
    last: Indices,
    *,
    beating: NDArray[np.bool_],
    frame_s: float,
    noise_um: float,
    fixed: RunningMean | None = None,
) -> dict[str, NDArray[np.float64]]:
    """Return each of `KINEMATICS`, NaN where it has no value. ALH, BCF and MAD need `beating`."""
    table = np.empty((len(first), 6))
    kinematics.measure(
        times_s, positions_um, first, last, beating.view(np.uint8), frame_s, noise_um, table
    )
    vcl, vsl, vap, alh, bcf, mad = table.T
    if fixed:
        vap, mean_alh, max_alh = running_mean.measure(
            times_s, positions_um, first, last, fixed.points
        ).T
        vap = np.minimum(np.fmax(vap, vsl), vcl)
        alh = np.where(beating, mean_alh if fixed.alh == "mean" else max_alh, np.nan)
    with np.errstate(invalid="ignore"):
        return {
            "vcl_um_s": vcl,
            "vsl_um_s": vsl,
            "vap_um_s": vap,
            "lin_pct": 100 * vsl / vcl,
            "str_pct": 100 * vsl / vap,
            "wob_pct": 100 * vap / vcl,
            "alh_um": alh,
            "bcf_hz": bcf,
            "mad_deg": mad,
        }
