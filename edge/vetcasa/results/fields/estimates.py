"""The values of one field or of several. A field counts only towards what it does not withhold."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from vetcasa.core.measures import KINEMATICS, Grade, MeasuredField
from vetcasa.core.notices import (
    CELLS,
    CONCENTRATION,
    PROGRESSIVE_MOTILITY,
    TOTAL_MOTILITY,
    withheld_by,
)
from vetcasa.core.results import Values
from vetcasa.profiles import Chamber, Dilution, Species
from vetcasa.profiles.models import NamedGate
from vetcasa.results.fields.gates import within_gate
from vetcasa.results.intervals import density_interval, share_interval

MILLIONS_PER_ML_PER_UM3 = 1e6
SPEED_CLASSES = (Grade.STATIC, Grade.SLOW, Grade.MEDIUM, Grade.RAPID)

Estimate = tuple[float | None, tuple[float, float] | None]
"""A value and its interval."""
Tally = tuple[list[float], list[float]]
"""For each field, a count and what it is out of."""


def estimate_values(
    fields: Sequence[MeasuredField],
    species: Species,
    chamber: Chamber | None,
    dilution: Dilution | None,
) -> Values:
    motile = motile_tally(fields)
    total, total_interval = _percentage(motile)
    progressive, progressive_interval = _percentage(_progressive_tally(fields))
    concentration, concentration_interval = _concentration(fields, chamber, dilution)
    classes = _speed_classes(fields)
    counted = _giving(fields, CELLS)
    censuses = [field.observation.census for field in counted if field.observation.census]
    clustered = sum(census.clustered_cells for census in censuses)
    free = sum(field.motility.cells_per_frame for field in counted)
    moments = {name: _moments(_giving(fields, name), name) for name in KINEMATICS}
    sorted_out = _giving(fields, PROGRESSIVE_MOTILITY)
    return Values(
        frames=sum(f.observation.in_input_frames(f.observation.frames_read) for f in fields),
        cells_per_frame=_mean([field.motility.cells_per_frame for field in counted]),
        total_motility_pct=total,
        progressive_motility_pct=progressive,
        concentration_m_per_ml=concentration,
        intervals_95={
            TOTAL_MOTILITY: total_interval,
            PROGRESSIVE_MOTILITY: progressive_interval,
            CONCENTRATION: concentration_interval,
        },
        cells_graded=rounded(sum(motile[1])),
        speed_classes_pct=classes,
        who_grades_pct=dict(zip("abcd", reversed(classes.values()), strict=True))
        if species.who_grades
        else None,
        kinematics={name: mean for name, (mean, _) in moments.items()},
        kinematics_sd={name: sd for name, (_, sd) in moments.items()},
        progressive_kinematics={
            name: _moments(_giving(sorted_out, name), name, progressive=True)[0]
            for name in KINEMATICS
        },
        gates_pct={
            name: _percentage(gate_tally(fields, gate))[0] for name, gate in species.gates.items()
        },
        agglutination_pct=rounded(100 * clustered / (clustered + free))
        if censuses and clustered + free
        else None,
        clustered_cells_per_frame=_mean([census.clustered_cells for census in censuses]),
        pinheads_per_frame=_mean([census.pinheads for census in censuses]),
        debris_per_frame=_mean([census.debris for census in censuses]),
    )


def rounded(value: float) -> float:
    return round(float(value), 3)


def motile_tally(fields: Sequence[MeasuredField]) -> Tally:
    cells = [field.motility.cells_by_grade() for field in _giving(fields, TOTAL_MOTILITY)]
    return (
        [float(by_grade[Grade.SLOW : Grade.UNGRADED].sum()) for by_grade in cells],
        [float(by_grade[: Grade.UNGRADED].sum()) for by_grade in cells],
    )


def gate_tally(fields: Sequence[MeasuredField], gate: NamedGate) -> Tally:
    known = [(f, shares) for f in fields if (shares := within_gate(f, gate)) is not None]
    counts = [f.motility.windows["weight"] @ each / max(f.motility.frames, 1) for f, each in known]
    return [*map(float, counts)], motile_tally([field for field, _ in known])[1]


def density_tally(fields: Sequence[MeasuredField]) -> Tally | None:
    """Return each field's free and clustered cells per frame, and its area in µm².

    None if any field withholds its own: the others alone would read low beside a crowded one.
    """
    counts, areas_um2 = [], []
    for field in fields:
        seen = field.observation
        if not seen.open_area_px or CONCENTRATION in withheld_by(field.notices):
            return None
        clustered = seen.census.clustered_cells if seen.census else 0
        counts.append(field.motility.cells_per_frame + clustered)
        areas_um2.append(seen.open_area_px * seen.um_per_px**2)
    return counts, areas_um2


def _giving(fields: Sequence[MeasuredField], name: str) -> list[MeasuredField]:
    return [field for field in fields if name not in withheld_by(field.notices)]


def _mean(values: Sequence[float]) -> float | None:
    return rounded(fmean(values)) if values else None


def _progressive_tally(fields: Sequence[MeasuredField]) -> Tally:
    fields = _giving(fields, PROGRESSIVE_MOTILITY)
    return [field.motility.progressive_cells() for field in fields], motile_tally(fields)[1]


def _percentage(tally: Tally) -> Estimate:
    counts, totals = tally
    if not sum(totals):
        return None, None
    low, high = share_interval(counts, totals)
    return rounded(100 * sum(counts) / sum(totals)), (rounded(100 * low), rounded(100 * high))


def _speed_classes(fields: Sequence[MeasuredField]) -> dict[str, float | None]:
    cells = [field.motility.cells_by_grade() for field in _giving(fields, PROGRESSIVE_MOTILITY)]
    counts = {grade: sum(by_grade[grade] for by_grade in cells) for grade in SPEED_CLASSES}
    total = sum(counts.values())
    return {
        grade.name.lower(): rounded(100 * count / total) if total else None
        for grade, count in counts.items()
    }


def _moments(
    fields: Sequence[MeasuredField], name: str, *, progressive: bool = False
) -> tuple[float | None, float | None]:
    """The mean and the standard deviation of a kinematic value among the cells."""
    weights = np.concatenate(
        [[], *(field.motility.cell_weights(name, progressive=progressive) for field in fields)]
    )
    if not (cells := weights.sum()):
        return None, None
    values = np.concatenate([field.motility.windows[name] for field in fields])[weights > 0]
    weights = weights[weights > 0]
    mean = (values * weights).sum() / cells
    sd = np.sqrt(((values - mean) ** 2 * weights).sum() / cells)
    return rounded(mean), rounded(sd) if len(values) > 1 else None


def _concentration(
    fields: Sequence[MeasuredField], chamber: Chamber | None, dilution: Dilution | None
) -> Estimate:
    tally = density_tally(fields)
    if tally is None or chamber is None or dilution is None:
        return None, None
    factor = MILLIONS_PER_ML_PER_UM3 * dilution.factor * chamber.correction_factor
    factor /= chamber.depth_um
    low, high = density_interval(*tally)
    value = factor * sum(tally[0]) / sum(tally[1])
    return rounded(value), (rounded(factor * low), rounded(factor * high))
