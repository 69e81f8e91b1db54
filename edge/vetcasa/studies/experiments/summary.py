"""What a batch with factors writes beside its table: all cells, subpopulations and plots."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.core.measures import KINEMATICS, MIN_KINEMATIC_S
from vetcasa.core.quantities import QUANTITIES
from vetcasa.core.results import gate_shares, quantities_of
from vetcasa.formats.spreadsheet import Cell, spreadsheet_csv
from vetcasa.reporting.batch_table import BatchRow, subpopulation_column
from vetcasa.reporting.cells import cell_table
from vetcasa.reporting.kept import read_counted_fields
from vetcasa.studies.experiments.factors import levels_of, time_axis
from vetcasa.studies.extra import lacking

CELLS, CENTRES, PLOTS = "cells.csv", "subpopulations.csv", "plots"
MAX_SUBPOPULATIONS = 8
WEAK_SILHOUETTE = 0.25
_PLOT = re.compile(rf"({'|'.join(QUANTITIES)}|gate_\w+_pct|subpopulation(s|_\d_pct))\.png")
_HEADS = {CELLS: rb"sample[,;].*subpopulation", CENTRES: rb"subpopulation[,;]cells[,;]"}


@dataclass
class _Cells:
    """One sample's rows of cells.csv."""

    table: NDArray[Any]
    weights: NDArray[np.float64]
    """The cells per frame that each row stands for."""
    is_timed: NDArray[np.bool_]
    """Motile, and followed for long enough."""
    labels: NDArray[np.intp]
    """The subpopulation, or 0."""


def withdraw_summary(out: Path) -> None:
    """Remove an earlier run's files, which would pass for this one's."""
    for name, head in _HEADS.items():
        if (out / name).is_file():
            with (out / name).open("rb") as file:
                if re.match(rb"\xef\xbb\xbf" + head, file.readline(8192)):
                    (out / name).unlink()
    for path in (out / PLOTS).glob("*.png"):
        if _PLOT.fullmatch(path.name):
            path.unlink()


def write_summary(
    out: Path,
    samples: Sequence[BatchRow],
    *,
    subpopulations: int | None,
    time: str | None,
    decimal_comma: bool,
) -> tuple[list[BatchRow], list[str]]:
    """Write the files. Returns the samples with their subpopulations' shares, and any notes."""
    if taken := [out / name for name in _HEADS if (out / name).exists()]:
        raise InputError(taken[0], "was not written by a batch", "choose another --out")
    cells = {row.sample: _read_cells(out / row.sample) for row in samples if row.result}
    samples, notes = list(samples), list[str]()
    if note := lacking("plots or subpopulations", "matplotlib", "sklearn"):
        notes.append(note)
    else:
        count = _group(out, [*cells.values()], subpopulations, decimal_comma, notes) if cells else 0
        samples = [
            replace(row, subpopulations_pct=_shares(cells[row.sample], count))
            if row.result
            else row
            for row in samples
        ]
        _plot(out, samples, time)
    _write(out / CELLS, spreadsheet_csv(_tidy(samples, cells), decimal_comma=decimal_comma))
    return samples, notes


def _read_cells(folder: Path) -> _Cells:
    species, fields = read_counted_fields(folder)
    table = cell_table(fields, species.gates)
    frames, fps = np.zeros((2, len(table)))
    for number, field in fields.items():
        seen, rows = field.observation, table["field"] == number
        frames[rows] = seen.in_input_frames(field.motility.frames)
        fps[rows] = seen.fps / seen.moments_per_frame
    is_timed = np.isin(table["grade"], ["slow", "medium", "rapid"]) & np.isfinite(table["vap_um_s"])
    is_timed &= table["frames"] > MIN_KINEMATIC_S * fps
    return _Cells(table, table["frames"] / frames, is_timed, np.zeros(len(table), np.intp))


def _group(
    out: Path, samples: list[_Cells], count: int | None, decimal_comma: bool, notes: list[str]
) -> int:
    """Label the cells, describe the subpopulations, and return their number."""
    from vetcasa.studies.experiments.plots import subpopulation_plot
    from vetcasa.studies.experiments.subpopulations import MIN_CELLS, find_subpopulations

    shape = [(name, np.float64) for name in KINEMATICS]
    cells = np.concatenate([s.table[[*KINEMATICS]][s.is_timed].astype(shape) for s in samples])
    weights = np.concatenate([each.weights[each.is_timed] for each in samples])
    if (found := find_subpopulations(cells, weights, count)) is None:
        notes.append(f"No subpopulations: they take {MIN_CELLS} or more motile cells that differ.")
        return 0
    ends = np.cumsum([each.is_timed.sum() for each in samples])
    for each, labels in zip(samples, np.split(found.labels, ends), strict=False):
        each.labels[each.is_timed] = labels
    apart = "so they divide one cloud" if found.silhouette < WEAK_SILHOUETTE else "of at most 1"
    notes.append(
        f"{found.count} subpopulations, with a silhouette of {found.silhouette:.2f}, {apart}."
    )

    rows: list[Sequence[Cell]] = [("subpopulation", "cells", "share_pct", *KINEMATICS)]
    for label in range(1, found.count + 1):
        own = weights * (found.labels == label)
        means = (_mean(cells[name], own) for name in KINEMATICS)
        share = round(float(100 * own.sum() / weights.sum()), 2)
        rows.append((label, int((own > 0).sum()), share, *means))
    _write(out / CENTRES, spreadsheet_csv(rows, decimal_comma=decimal_comma))
    picture = subpopulation_plot(cells, found.labels, found.features[0])
    _write(out / PLOTS / "subpopulations.png", picture)
    return found.count


def _mean(values: NDArray[np.float64], weights: NDArray[np.float64]) -> float | None:
    known = float(weights @ np.isfinite(values))
    return round(float(weights @ np.nan_to_num(values)) / known, 2) if known else None


def _shares(cells: _Cells, count: int) -> tuple[float, ...]:
    totals = np.bincount(cells.labels, cells.weights, count + 1)[1:]
    return tuple((100 * totals / totals.sum()).round(3).tolist()) if totals.any() else ()


def _plot(out: Path, samples: Sequence[BatchRow], wanted_time: str | None) -> None:
    from vetcasa.studies.experiments.plots import plotted_factors, value_plot
    from vetcasa.studies.figures import axis_label

    levels = levels_of(row.factors for row in samples)
    time = time_axis(levels, wanted_time)
    if not time and not plotted_factors(levels, time):
        return
    series: dict[tuple[str, str], list[Any]] = {}
    for row in samples:
        values = quantities_of(row.result) | gate_shares(row.result) if row.result else {}
        named = {(name, axis_label(QUANTITIES[name])): value for name, value in values.items()}
        for label, share in enumerate(row.subpopulations_pct, 1):
            named[subpopulation_column(label), f"Subpopulation {label}, % of motile"] = share
        for key, value in named.items():
            if value is not None:
                series.setdefault(key, []).append((row.factors, value))
    for (name, title), points in series.items():
        if any(value for _, value in points):
            _write(out / PLOTS / f"{name}.png", value_plot(title, points, levels, time))


def _tidy(samples: Sequence[BatchRow], cells: Mapping[str, _Cells]) -> Iterator[Sequence[Cell]]:
    factors = [*levels_of(row.factors for row in samples)]
    names = [
        *dict.fromkeys(name for each in cells.values() for name in each.table.dtype.names or ())
    ]
    yield "sample", *factors, *names, "weight", "subpopulation"
    for row in (row for row in samples if row.result):
        own, start = cells[row.sample], (row.sample, *map(row.factors.get, factors))
        had, blank = own.table.dtype.names or (), [None] * len(own.table)
        columns = [own.table[name].tolist() if name in had else blank for name in names]
        labels = [label or None for label in own.labels.tolist()]
        for values in zip(*columns, own.weights.round(4).tolist(), labels, strict=True):
            yield *start, *(value if value == value else None for value in values)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
