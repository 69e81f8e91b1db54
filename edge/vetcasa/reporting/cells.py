"""cells.csv: one row per track."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.forms import FIELD_FORMS
from vetcasa.core.measures import KINEMATICS, Grade, MeasuredField, passing_shares
from vetcasa.core.notices import PROGRESSIVE_MOTILITY, TOTAL_MOTILITY, withheld_by
from vetcasa.core.quantities import gate_value
from vetcasa.core.records import HeadVerdict
from vetcasa.profiles.models import NamedGate
from vetcasa.results.fields.gates import within_gate

COLUMNS = (
    *("field", "track", "first_frame", "last_frame", "frames", "x", "y"),
    *("grade", "motile_pct", "progressive_pct", *KINEMATICS),
    *("proposed_head", "proposed_vacuole", "proposed_form"),
)
_TYPES = {
    **dict.fromkeys(("field", "track", "first_frame", "last_frame", "frames"), "i4"),
    **{name: "U16" for name in COLUMNS if name == "grade" or name.startswith("proposed_")},
}


def write_cells(
    path: Path, fields: Mapping[int, MeasuredField], gates: Mapping[str, NamedGate]
) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*COLUMNS, *map(gate_value, gates)])
        for number, field in fields.items():
            writer.writerows((number, *row) for row in cell_rows(field, gates.values()))


def cell_table(fields: Mapping[int, MeasuredField], gates: Mapping[str, NamedGate]) -> NDArray[Any]:
    """Return the rows of cells.csv as a structured array. An unknown number is NaN."""
    names = [*COLUMNS, *map(gate_value, gates)]
    rows = [(n, *row) for n, field in fields.items() for row in cell_rows(field, gates.values())]
    return np.array(rows, [(name, _TYPES.get(name, np.float64)) for name in names])


def cell_rows(field: MeasuredField, gates: Iterable[NamedGate] = ()) -> Iterator[tuple[Any, ...]]:
    """Return, for each track, the values of `COLUMNS` from `track` on, and then of the gates."""
    windows, withheld = field.motility.windows, withheld_by(field.notices)
    if not len(windows):
        return iter(())
    first = np.flatnonzero(np.diff(windows["track"], prepend=-1))
    last = np.append(first[1:], len(windows)) - 1
    frames, moments = windows["frames"], field.observation.moments_per_frame
    shares = passing_shares(windows)
    graded_frames = frames * (windows["grade"] != Grade.UNGRADED)

    def mean(name: str, values: NDArray[Any]) -> list[float | None]:
        weights = graded_frames * np.isfinite(values) * (name not in withheld)
        with np.errstate(invalid="ignore"):
            totals = np.add.reduceat(np.nan_to_num(values) * weights, first)
            means = (totals / np.add.reduceat(weights, first)).round(2)
        return [value if value == value else None for value in means.tolist()]

    held = np.add.reduceat(graded_frames[:, None] * (windows["grade"][:, None] == [*Grade]), first)
    grades = np.where(held.any(axis=1), held.argmax(axis=1), Grade.UNGRADED)
    if PROGRESSIVE_MOTILITY in withheld:
        grades[:] = Grade.UNGRADED
    heads, vacuoles = field.head_verdicts(windows["track"][first])
    within = [within_gate(field, gate) for gate in gates]
    return zip(
        windows["track"][first].tolist(),
        (windows["first_frame"][first] // moments).tolist(),
        (windows["last_frame"][last] // moments).tolist(),
        (-(-np.add.reduceat(frames, first) // moments)).tolist(),
        *(windows[axis][first].astype(np.float64).round(1).tolist() for axis in "xy"),
        np.array([grade.name.lower() for grade in Grade])[grades].tolist(),
        mean(TOTAL_MOTILITY, 100 * shares[:, 0]),
        mean(PROGRESSIVE_MOTILITY, 100 * shares[:, 3]),
        *(mean(name, windows[name].astype(np.float64)) for name in KINEMATICS),
        np.array([verdict.name.lower() for verdict in HeadVerdict])[heads].tolist(),
        np.select([heads == HeadVerdict.UNCLASSIFIABLE, vacuoles], ["", "yes"], "no").tolist(),
        np.array(FIELD_FORMS)[field.forms(windows["track"][first])].tolist(),
        *([None] * len(first) if each is None else mean("", 100 * each) for each in within),
        strict=True,
    )
