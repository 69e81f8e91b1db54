"""samples.csv: one row for each sample of a batch."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.core.measures import KINEMATICS
from vetcasa.core.notices import CELLS
from vetcasa.core.quantities import FORM_VALUES, gate_of, names_in
from vetcasa.core.results import ESTIMATES, gate_shares, quantities_of
from vetcasa.formats.spreadsheet import Cell, spreadsheet_csv

TABLE = "samples.csv"
COLUMNS = (
    *("sample", "status", "fields", "frames", CELLS),
    *(f"{name}{end}" for name in ESTIMATES for end in ("", "_low", "_high")),
    *names_in("class"),
    *KINEMATICS,
    *("species", "chamber", "dilution", "um_per_px", "fps", "warnings", "problem"),
    *("chamber_depth_um", "chamber_factor"),
    *(f"{name}_sd" for name in KINEMATICS),
    *(f"progressive_{name}" for name in KINEMATICS),
    "forms_origin",
    *(f"{name}{end}" for name in FORM_VALUES for end in ("", "_low", "_high")),
)


@dataclass(frozen=True, slots=True)
class BatchRow:
    """One sample of a batch. It has a result or a problem."""

    sample: str
    result: dict[str, Any] | None = None
    """What its result.json holds."""
    problem: str | None = None
    resumed: bool = False
    """An earlier run made the result, from the same recordings and settings."""
    factors: Mapping[str, str | float] = field(default_factory=dict)
    subpopulations_pct: tuple[float, ...] = ()
    """Shares of its motile cells."""


def subpopulation_column(number: int) -> str:
    return f"subpopulation_{number}_pct"


def is_factor_column(name: str) -> bool:
    return not (name in COLUMNS or gate_of(name) or re.fullmatch(r"subpopulation_\d+_pct", name))


def withdraw_table(out: Path) -> None:
    """Remove an earlier table, so that a run which is cut short leaves none looking current."""
    table = out / TABLE
    if table.exists():
        with table.open("rb") as file:
            if not re.match(rb"(\xef\xbb\xbf)?sample[,;]status[,;]", file.read(32)):
                raise InputError(table, "was not written by vetcasa", "choose another --out")
        table.unlink()


def write_table(out: Path, samples: Sequence[BatchRow], *, decimal_comma: bool) -> None:
    """Write the table. Any factors follow `status`, and gates and subpopulations come last."""
    rows = [dict(_cells(sample)) for sample in samples]
    factors = (name for sample in samples for name in sample.factors)
    gates = (name for sample in samples if sample.result for name in gate_shares(sample.result))
    count = max((len(sample.subpopulations_pct) for sample in samples), default=0)
    groups = map(subpopulation_column, range(1, count + 1))
    columns = [*dict.fromkeys([*COLUMNS[:2], *factors, *COLUMNS[2:], *gates, *groups])]
    table: list[Sequence[Cell]] = [columns, *([row.get(name) for name in columns] for row in rows)]
    with replacing(out / TABLE) as scratch:
        scratch.write_bytes(spreadsheet_csv(table, decimal_comma=decimal_comma))


def _cells(sample: BatchRow) -> Iterator[tuple[str, Cell]]:
    result = sample.result
    yield from {"sample": sample.sample, "problem": sample.problem}.items()
    yield "status", "ok" if result else "failed"
    yield from sample.factors.items()
    if not result:
        return
    for name in ("frames", CELLS, "dilution", "um_per_px", "fps"):
        yield name, result[name]
    for name in ESTIMATES:
        ends = result["intervals_95"][name] or ()
        yield from zip((f"{name}_low", f"{name}_high"), ends, strict=False)
    yield from quantities_of(result).items()
    if (forms := result.get("forms")) and not forms["reason"]:
        yield "forms_origin", forms["origin"]
        for name, share in forms["shares_pct"].items():
            numbers = share, *(forms["intervals_95"][name] or ())
            yield from zip((name, f"{name}_low", f"{name}_high"), numbers, strict=False)
    yield from ((kind, result[kind] and result[kind]["name"]) for kind in ("species", "chamber"))
    if chamber := result["chamber"]:
        yield "chamber_depth_um", chamber["depth_um"]
        yield "chamber_factor", chamber["correction_factor"]
    for name in KINEMATICS:
        yield f"{name}_sd", result["kinematics_sd"][name]
        yield f"progressive_{name}", result["progressive_kinematics"][name]
    yield from gate_shares(result).items()
    for number, share in enumerate(sample.subpopulations_pct, 1):
        yield subpopulation_column(number), share
    yield "fields", len(result["fields"])
    yield "warnings", " ".join(dict.fromkeys(notice["code"] for notice in result["warnings"]))
