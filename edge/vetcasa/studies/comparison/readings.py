"""One method's table: for each sample, its readings."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.notices import CONCENTRATION
from vetcasa.core.quantities import MEASURED_CONCENTRATION, QUANTITIES, gate_of, names_in
from vetcasa.formats.numbers import Numbers, table_bytes
from vetcasa.formats.tables import Table, TableRow, plain_heading, read_table

MAX_BYTES = 20_000_000
MAX_ROWS = 20_000
SAMPLE, VERDICT = "sample", "verdict"

_CHAMBER_NUMBERS = ("chamber_depth_um", "chamber_factor")
_IDENTITY = ("analyzer", "animal", "ejaculate", "state", "retest_of", "pooled_from")
_OUR_WORDS = ("concentration_origin", "species", "protocol", "chamber", *_IDENTITY)
_OURS = (*_OUR_WORDS, *_CHAMBER_NUMBERS, MEASURED_CONCENTRATION, "revision")
_PASSES = {
    **dict.fromkeys(("pass", "passed", "ok", "accept", "accepted", "satisfactory", "yes"), True),
    **dict.fromkeys(("fail", "failed", "reject", "rejected", "unsatisfactory", "no"), False),
    **dict.fromkeys(("hold", "held", "deferred"), False),
    **dict.fromkeys(("incomplete", "n a", "na", ""), None),
}


@dataclass(frozen=True)
class Reading:
    """One row."""

    sample: str
    """What it pairs by."""
    line: int
    values: dict[str, float]
    passed: bool | None = None
    name: str = ""
    """In our table, the sample's own name, whichever column it pairs by."""
    words: Mapping[str, str] | None = None
    """In our table, its species, protocol and chamber."""
    chamber: tuple[float, float] | None = None
    """The depth and the factor that it was counted with."""


@dataclass(frozen=True)
class Readings:
    rows: list[Reading]
    unknown_columns: list[str]

    def by_sample(self) -> dict[str, list[Reading]]:
        """Group the replicates, whose names match in any letter case."""
        groups: dict[str, list[Reading]] = {}
        for row in self.rows:
            groups.setdefault(row.sample.casefold(), []).append(row)
        return groups


def read_reference(path: Path, columns: Mapping[str, str]) -> Readings:
    """Read the laboratory's table. `columns` gives our name for each heading of its own."""
    for name in columns.values():
        if name not in (SAMPLE, VERDICT, *QUANTITIES) and not gate_of(name):
            remedy = f"use one of {', '.join((SAMPLE, VERDICT, *QUANTITIES))}"
            raise InputError(f"--column {name}", "is not the name of a value", remedy)
    keys = {heading: key for heading, key in _usual_keys().items() if key not in columns.values()}
    keys |= {plain_heading(heading): name for heading, name in columns.items()}
    try:
        table = _table(path, keys, SAMPLE)
    except InputError as error:
        if not error.cause.startswith("has no column"):
            raise
        remedy = "name the one that holds them, as in --column 'Ejaculate no.=sample'"
        raise InputError(path, "has no column of the samples' names", remedy) from error
    for heading, name in columns.items():
        if name not in dict(table.columns).values():
            found = ", ".join(heading for heading, _ in table.columns)
            raise InputError(path, f"has no column headed {heading}", f"use one of {found}")
    numbers = _numbers(table)
    unknown = [heading for heading, key in table.columns if heading and not key]
    rows = table.rows[1:] if table.rows and _holds_units(table.rows[0]) else table.rows
    return Readings([_reading(row, SAMPLE, numbers) for row in rows], unknown)


def read_ours(
    path: Path, pair_by: str = SAMPLE, gates: tuple[str, ...] = ()
) -> tuple[Readings, Readings]:
    """Read a batch's or the bench's table. Also returns the concentrations that were entered."""
    keys = _usual_keys() | {plain_heading(name): name for name in (*_OURS, *gates)}
    pair_key = keys.setdefault(plain_heading(pair_by), pair_by)
    table = _table(path, keys, pair_key)
    numbers, measured, entered = _numbers(table), [], []
    for row in _latest(table.rows):
        reading = _reading(row, pair_key, numbers)
        words = {key: row.text(key) for key in _OUR_WORDS if key in row.cells}
        values, (depth_um, factor) = (
            reading.values,
            (numbers.read(row, k) for k in _CHAMBER_NUMBERS),
        )
        if words.get("concentration_origin") == "entered" and CONCENTRATION in values:
            entered.append(
                Reading(reading.sample, row.line, {CONCENTRATION: values.pop(CONCENTRATION)})
            )
            if not math.isnan(counted := numbers.read(row, MEASURED_CONCENTRATION)):
                values[CONCENTRATION] = counted
        chamber = (depth_um, factor) if depth_um > 0 and factor > 0 else None
        name = row.text(SAMPLE) if SAMPLE in row.cells else ""
        measured.append(replace(reading, name=name, words=words, chamber=chamber))
    ours = Readings(measured, [])
    for first, *others in ours.by_sample().values():
        _check_replicates(path, first, others)
    return ours, Readings(entered, [])


def _check_replicates(path: Path, first: Reading, others: list[Reading]) -> None:
    """Rows are averaged by their name, so they must be of one semen."""
    for other, key in product(others if first.sample else (), _IDENTITY):
        if len({(row.words or {}).get(key, "").casefold() for row in (first, other)}) > 1:
            cause = (
                f"lines {first.line} and {other.line} are both {first.sample}, and differ in {key}"
            )
            raise InputError(path, cause, "remove one, or choose another column with --pair-by")


def _usual_keys() -> dict[str, str]:
    """Each value goes by its name, or by its label with or without its unit."""
    keys = {SAMPLE: SAMPLE, "sample id": SAMPLE, VERDICT: VERDICT}
    for name, each in QUANTITIES.items():
        units = ("", each.unit, each.ascii_unit, each.unit.replace("million", "M"))
        keys |= {plain_heading(h): name for h in (name, *(f"{each.label} {u}" for u in units))}
    return keys


def _table(path: Path, keys: Mapping[str, str], needed: str) -> Table:
    content = table_bytes(path, MAX_BYTES)
    return read_table(str(path), content, keys, needed, max_bytes=MAX_BYTES, max_rows=MAX_ROWS)


def _is_value(key: str | None) -> bool:
    return bool(key and (key in QUANTITIES or gate_of(key)))


def _holds_units(row: TableRow) -> bool:
    texts = "".join(cell.text for key, cell in row.cells.items() if _is_value(key))
    return bool(re.search(r"%|/(ml|s)", texts, re.I)) and not re.search(r"\d", texts)


def _most(name: str) -> float:
    if name in (*names_in("count"), MEASURED_CONCENTRATION):
        return 20_000 if name.endswith("per_ml") else math.inf
    return 100 if name.endswith("_pct") else 1000


def _numbers(table: Table) -> Numbers:
    keys = [k for _, k in table.columns if k and (_is_value(k) or k in _CHAMBER_NUMBERS)]
    return Numbers(table.rows, {key: _most(key) for key in keys})


def _latest(rows: list[TableRow]) -> list[TableRow]:
    """A stored sample's revisions are no replicates: the last stands."""
    latest: dict[object, TableRow] = {}
    revised = [row for row in rows if {"revision", SAMPLE} <= row.cells.keys()]
    for row in sorted(revised, key=lambda row: row.number("revision")):
        latest[row.cells.get("analyzer"), row.cells[SAMPLE]] = row
    dropped = {row.line for row in revised} - {row.line for row in latest.values()}
    return [row for row in rows if row.line not in dropped]


def _reading(row: TableRow, pair_key: str, numbers: Numbers) -> Reading:
    values = {}
    for name in filter(_is_value, row.cells):
        value = numbers.read(row, name, re.escape(QUANTITIES[name].unit))
        if value < 0 or (name.endswith("_pct") and value > 100):
            raise InputError(row.source, f"{name} cannot be {value:g}", "correct it, or empty it")
        if not math.isnan(value):
            values[name] = value
    word = plain_heading(row.cells[VERDICT].text) if VERDICT in row.cells else ""
    if word not in _PASSES:
        raise InputError(row.source, f"the verdict is {word[:40]!r}", "write pass, hold or fail")
    sample = row.text(pair_key) if pair_key in row.cells else ""
    return Reading(sample, row.line, values, _PASSES[word])
