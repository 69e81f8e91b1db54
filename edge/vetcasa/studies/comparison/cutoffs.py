"""The motile and progressive cut-offs that bring our motilities to the reference's.

Two cut-offs are varied for each motility. Every pair of them on a grid is tried on every sample's
kept cells, so no search can stop short, and cross-validation costs little more.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import Grade, MeasuredField
from vetcasa.core.notices import PROGRESSIVE_MOTILITY, TOTAL_MOTILITY, withheld_by
from vetcasa.motility.grading import CutOffs, may_be_motile
from vetcasa.profiles import Species
from vetcasa.studies.comparison.fits import Fit, fitted_name, rms

MIN_SAMPLES = 10
FOLDS = 5
PULL_POINTS = 0.2
"""Moving a cut-off by a factor of e must gain this much, so one that hardly matters stays put."""

_SPEEDS_UM_S = np.r_[1:100, 100:200:2, 200:401:10]
_IN_PLACE_UM_S = np.r_[10:200:5, 200:400:25, 1000]
_RATIOS_PCT = np.r_[5:40:5, 40:100]

Shares = NDArray[np.float32]


@dataclass(frozen=True)
class Example:
    """One sample: the fields of each of our readings, and the reference's motilities."""

    readings: list[list[MeasuredField]]
    reference: dict[str, float]


@dataclass(frozen=True)
class _Axis:
    """A cut-off that is varied."""

    gate: str
    value: str
    grid: NDArray[np.float64]


class _Cells:
    """The windows of one sample that some cut-off could call motile."""

    def __init__(self, example: Example, name: str, species: Species) -> None:
        parts, weights, noises = [], [], []
        for fields in _giving(example, name):
            cells = sum(field.motility.cells_by_grade()[: Grade.UNGRADED].sum() for field in fields)
            for motility in (field.motility for field in fields):
                windows = motility.windows
                able = may_be_motile(windows, species.head_length_um, motility.watched_s)
                parts.append(windows := windows[able & (windows["grade"] != Grade.UNGRADED)])
                weights.append(100 * windows["weight"] / max(motility.frames, 1) / cells)
                noises.append(np.full(len(windows), motility.noise_speed_um_s))
        self._cut_offs = CutOffs(np.concatenate(parts), np.concatenate(noises))
        self._weights = np.concatenate(weights).astype(np.float32) / len(_giving(example, name))

    def surface(self, species: Species, name: str, axes: Sequence[_Axis]) -> Shares:
        """Return the motility that each pair of cut-offs would give, in percent."""
        rows, columns = (self._along(species, axis, axes) for axis in axes)
        if name == TOTAL_MOTILITY:
            return np.array([np.maximum(row, columns) @ self._weights for row in rows])
        passing = self._cut_offs.passing
        motile = np.maximum(passing(species.motile), passing(species.motile_in_place))
        columns = np.minimum(columns, motile, dtype=np.float32)
        return np.array([np.minimum(row, columns) @ self._weights for row in rows])

    def _along(self, species: Species, axis: _Axis, axes: Sequence[_Axis]) -> Shares:
        """For each cut-off on the axis, the windows that reach it and the gate's fixed minima."""
        reaching = self._cut_offs.reaching
        shares = reaching(axis.value, axis.grid[:, None].clip(min=1e-3))
        shares[axis.grid == 0] = 1
        varied = {(each.gate, each.value) for each in axes}
        for value, least in getattr(species, axis.gate):
            if least and (axis.gate, value) not in varied:
                shares = np.minimum(shares, reaching(value, least))
        return shares.astype(np.float32)


def fit_cutoffs(species: Species, examples: Sequence[Example]) -> Fit[Species]:
    """Fit total motility's cut-offs, and with those in place progressive motility's.

    Each fit is kept only if, on samples that it has not seen, it beats the present cut-offs.
    """
    # The last model sees every sample. Each other one is blind to its own fold.
    models, figures = [species] * (FOLDS + 1), dict[str, Any]()
    for name in (TOTAL_MOTILITY, PROGRESSIVE_MOTILITY):
        usable = [
            (place % FOLDS, example)
            for place, example in enumerate(examples)
            if name in example.reference and _giving(example, name)
        ]
        if len(usable) >= MIN_SAMPLES and len({fold for fold, _ in usable}) > 1:
            fitted, figures[name] = _fit(models, name, usable)
            models = fitted if figures[name]["adopted"] else models
    if not figures:
        return Fit.refused(f"It takes {MIN_SAMPLES} or more samples with a motility both ways.")
    if models[-1] == species:
        return Fit(figures, None, "No other cut-offs do better on unseen samples.")
    best = models[-1].model_copy(update={"name": fitted_name(species.name)})
    if species.who_grades:
        best = best.model_copy(update={"medium": best.progressive})
    return Fit(figures, Species.model_validate(best.model_dump()))


def _fit(
    models: list[Species], name: str, usable: list[tuple[int, Example]]
) -> tuple[list[Species], dict[str, Any]]:
    present, folds = models[-1], np.array([fold for fold, _ in usable])
    axes = _axes(present, name)
    cells = [_Cells(example, name, present) for _, example in usable]
    reference = np.array([example.reference[name] for _, example in usable])
    now = [getattr(getattr(present, axis.gate), axis.value) for axis in axes]
    moves = (np.log((axis.grid + 5) / (at + 5)) ** 2 for axis, at in zip(axes, now, strict=True))
    pull = PULL_POINTS**2 * np.add.outer(*moves)

    surfaces: dict[object, Shares] = {}

    def errors_of(model: Species) -> NDArray[Any]:
        if (key := (model.motile, model.motile_in_place)) not in surfaces:
            surfaces[key] = np.array([each.surface(model, name, axes) for each in cells])
        return surfaces[key] - reference[:, None, None]

    fitted, unseen = [], np.zeros(len(usable))
    for fold, model in enumerate(models):
        errors = errors_of(model)
        loss = np.square(errors[folds != fold]).mean(axis=0) + pull
        row, column = np.unravel_index(loss.argmin(), loss.shape)
        unseen[folds == fold] = errors[folds == fold, row, column]
        for axis, place in zip(axes, (row, column), strict=True):
            gate = getattr(model, axis.gate).model_copy(
                update={axis.value: float(axis.grid[place])}
            )
            model = model.model_copy(update={axis.gate: gate})
        fitted.append(model)
    before = rms(errors_of(present)[(slice(None), *np.unravel_index(pull.argmin(), pull.shape))])

    def described(species: Species) -> dict[str, Any]:
        return {a.gate: getattr(species, a.gate).model_dump(exclude_defaults=True) for a in axes}

    return fitted, {
        "n": len(usable),
        "before": described(present),
        "fitted": described(fitted[-1]),
        "error_before_points": before,
        "cross_validated_error_points": rms(unseen),
        "adopted": rms(unseen) < before,
    }


def _axes(species: Species, name: str) -> list[_Axis]:
    def axis(gate: str, unit: str, usual: str, grid: NDArray[Any]) -> _Axis:
        minima = dict(getattr(species, gate))
        value = next((key for key in minima if key.endswith(unit) and minima[key]), usual)
        return _Axis(gate, value, np.union1d(grid, [minima[value]]))

    if name == TOTAL_MOTILITY:
        return [
            axis("motile", "um_s", "vap_um_s", _SPEEDS_UM_S),
            axis("motile_in_place", "um_s", "vcl_um_s", _IN_PLACE_UM_S),
        ]
    return [
        axis("progressive", "um_s", "vap_um_s", _SPEEDS_UM_S),
        axis("progressive", "pct", "str_pct", _RATIOS_PCT),
    ]


def _giving(example: Example, name: str) -> list[list[MeasuredField]]:
    """For each reading that has the value, the fields that give it."""
    readings = (
        [field for field in fields if name not in withheld_by(field.notices)]
        for fields in example.readings
    )
    return [fields for fields in readings if any(f.motility.cells_per_frame for f in fields)]
