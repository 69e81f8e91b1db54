"""samples.csv: one row for each sample of a batch."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vetcasa.core.errors import InputError
from vetcasa.core.files import replacing
from vetcasa.core.measures import KINEMATICS
from vetcasa.core.notices import CELLS
from vetcasa.core.quantities import names_in
from vetcasa.core.results import ESTIMATES, quantities_of
from vetcasa.formats.spreadsheet import Cell, spreadsheet_csv

TABLE = "samples.csv"
COLUMNS = (
    *("sample", "status", "fields", "frames", CELLS),
    *(f"{name}{end}" for name in ESTIMATES for end in ("", "_low", "_high")),
    *names_in("class"),
    *KINEMATICS,
    *("species", "chamber", "dilution", "um_per_px", "fps", "warnings", "problem"),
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


def withdraw_table(out: Path) -> None:
    """Remove an earlier table, so that a run which is cut short leaves none looking current."""
    table = out / TABLE
    if table.exists():
        with table.open("rb") as file:
            if not re.match(rb"(\xef\xbb\xbf)?sample[,;]status[,;]", file.read(32)):
                raise InputError(table, "was not written by vetcasa", "choose another --out")
        table.unlink()


def write_table(out: Path, samples: Sequence[BatchRow], *, decimal_comma: bool) -> None:
    rows = (dict(_cells(sample)) for sample in samples)
    table = [COLUMNS, *([row.get(name) for name in COLUMNS] for row in rows)]
    with replacing(out / TABLE) as scratch:
        scratch.write_bytes(spreadsheet_csv(table, decimal_comma=decimal_comma))


def _cells(sample: BatchRow) -> Iterator[tuple[str, Cell]]:
    result = sample.result
    yield from {"sample": sample.sample, "problem": sample.problem}.items()
    yield "status", "ok" if result else "failed"
    if not result:
        return
    for name in ("frames", CELLS, "dilution", "um_per_px", "fps"):
        yield name, result[name]
    for name in ESTIMATES:
        ends = result["intervals_95"][name] or ()
        yield from zip((f"{name}_low", f"{name}_high"), ends, strict=False)
    yield from quantities_of(result).items()
    yield from ((kind, result[kind] and result[kind]["name"]) for kind in ("species", "chamber"))
    yield "fields", len(result["fields"])
    yield "warnings", " ".join(dict.fromkeys(notice["code"] for notice in result["warnings"]))
