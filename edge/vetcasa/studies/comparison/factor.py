"""The chamber's factor that brings our concentration to the reference's."""

from typing import Any

import numpy as np

from vetcasa.core.notices import CONCENTRATION
from vetcasa.profiles import Chamber
from vetcasa.results.count_ratios import MAX_SPREAD, mean_ratio
from vetcasa.studies.comparison.fits import Fit, fitted_name, rms
from vetcasa.studies.comparison.pairs import MIN_PAIRS, Paired


def fit_factor(paired: Paired, chamber: Chamber | None) -> Fit[Chamber]:
    """Fit the geometric mean of reference ÷ ours. `chamber` stands in where our table has none."""
    usable = (paired.ours > 0) & (paired.reference > 0)
    pairs = [pair for pair, use in zip(paired.pairs, usable, strict=True) if use]
    if len(pairs) < MIN_PAIRS:
        return Fit.refused(f"It takes {MIN_PAIRS} or more samples that were counted both ways.")
    rows = [row for pair in pairs for row in pair.ours if CONCENTRATION in row.values]
    used = {((row.words or {}).get("chamber"), row.chamber) for row in rows}
    if len(used) > 1:
        return Fit.refused("The samples were counted with different chambers or factors.")
    ((name, numbers),) = used
    if numbers:
        name = name or "chamber"
        chamber = Chamber.model_construct(
            name=name, depth_um=numbers[0], correction_factor=numbers[1]
        )

    ratios = paired.reference[usable] / paired.ours[usable]
    found, logs = mean_ratio([*ratios]), np.log(ratios)
    if (odd := found.odd_one) is not None:
        return Fit.refused(
            f"The ratios spread by over {MAX_SPREAD:.0%}. Check sample {pairs[odd].sample} first: "
            f"its reference is {ratios[odd]:.2f} times ours."
        )
    multiplier, others = found.mean, (logs.sum() - logs) / (len(logs) - 1)
    figures: dict[str, Any] = {
        "n": len(logs),
        "multiplier": multiplier,
        "multiplier_interval_95": found.interval_95,
        "error_before_pct": 100 * rms(np.exp(-logs) - 1),
        "cross_validated_error_pct": 100 * rms(np.exp(others - logs) - 1),
    }
    if chamber is None:
        return Fit(figures, None, "Our table does not describe its chamber. Give --chamber.")
    factor = round(chamber.correction_factor * multiplier, 3)
    figures |= {"factor_before": chamber.correction_factor, "factor": factor}
    try:
        name, depth_um = fitted_name(chamber.name), chamber.depth_um
        return Fit(figures, Chamber(name=name, depth_um=depth_um, correction_factor=factor))
    except ValueError:
        reason = "That is more than a chamber can explain. Check the depth, scale and dilution."
        return Fit(figures, None, reason)
