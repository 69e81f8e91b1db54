"""A chamber's correction factor, fitted to the laboratory's reference counter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from vetcasa.core.errors import InputError
from vetcasa.core.notices import CONCENTRATION
from vetcasa.profiles import Chamber
from vetcasa.release.record import Record
from vetcasa.results.count_ratios import mean_ratio
from vetcasa.results.values import measured_values

MIN_PAIRS = 3


@dataclass(frozen=True, slots=True)
class ChamberFit:
    chamber: Chamber
    """With the fitted factor. It is not saved."""
    interval_95: tuple[float, float]
    spread_pct: float
    ratios: dict[int, float]
    """The factor that each sample alone would give, by its number."""

    @property
    def basis(self) -> str:
        low, high = self.interval_95
        samples = ", ".join(map(str, self.ratios))
        return f"Fitted to reference counts of samples {samples}: 95% from {low:.2f} to {high:.2f}"


def fit_chamber(chamber: Chamber, pairs: Sequence[tuple[Record, float | None]]) -> ChamberFit:
    """Fit the factor to samples and their references in million/mL, or None for the entered one.

    Whatever factor a sample was measured with is taken out first.
    """
    ratios = {record.sample: _ratio(chamber, record, reference) for record, reference in pairs}
    source = f"chamber {chamber.name}"
    if len(ratios) < MIN_PAIRS:
        cause = f"{len(ratios)} different samples are too few for a fit"
        raise InputError(source, cause, f"count {MIN_PAIRS} or more both ways, and better 10")
    found = mean_ratio([*ratios.values()])
    factor = found.mean
    if found.odd_one is not None:
        odd = [*ratios][found.odd_one]
        cause = f"the samples disagree, and sample {odd} most, with a factor of {ratios[odd]:.2f}"
        raise InputError(source, cause, "check its dilution and its reference, or leave it out")
    try:
        fitted = Chamber(
            name=chamber.name, depth_um=chamber.depth_um, correction_factor=round(factor, 3)
        )
    except ValueError as error:
        cause = f"a factor of {factor:.2f} is more than a chamber can explain"
        raise InputError(source, cause, "check the depth, the scale and the units") from error
    return ChamberFit(fitted, found.interval_95, 100 * found.spread, ratios)


def _ratio(chamber: Chamber, record: Record, reference: float | None) -> float:
    source, result = f"sample {record.sample}", record.result
    reference = record.entries.concentration_m_per_ml if reference is None else reference
    if reference is None or not 0 < reference < math.inf:
        raise InputError(source, "has no reference count above 0", "give it in million/mL")
    if not result or not record.chamber or not result.concentration_m_per_ml:
        raise InputError(source, "has no measured concentration", "leave it out")
    if record.chamber.name.casefold() != chamber.name.casefold():
        raise InputError(source, f"was counted in {record.chamber.name}", "leave it out")
    if (measured_values(result)[CONCENTRATION].cells or 0) < record.protocol.min_cells:
        raise InputError(source, "rests on too few cells", "leave it out")
    used = record.chamber.correction_factor / record.chamber.depth_um
    return float(reference / result.concentration_m_per_ml * used * chamber.depth_um)
