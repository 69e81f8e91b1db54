"""What a batch comes to, whether its samples were analysed or regraded."""

from dataclasses import dataclass
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.reporting.batch_table import TABLE, BatchRow, withdraw_table, write_table
from vetcasa.studies.experiments.summary import MAX_SUBPOPULATIONS, withdraw_summary, write_summary


@dataclass(frozen=True)
class BatchResult:
    samples: list[BatchRow]
    """In the order of the table."""
    table: Path
    passed_over: list[Path]
    """The files that are neither a recording nor a sample's settings."""
    notes: list[str]
    """On the design, the factors and the subpopulations."""


def begin_batch(out: Path, subpopulations: int | None) -> None:
    """Withdraw what an earlier batch wrote of all its samples together."""
    withdraw_table(out)
    withdraw_summary(out)
    if subpopulations is not None and not 2 <= subpopulations <= MAX_SUBPOPULATIONS:
        cause = f"{subpopulations} is not from 2 to {MAX_SUBPOPULATIONS}"
        raise InputError("--subpopulations", cause, "leave it out to have it chosen")


def finish_batch(
    out: Path,
    rows: list[BatchRow],
    subpopulations: int | None,
    time: str | None,
    decimal_comma: bool,
) -> BatchResult:
    """Write an experiment's files, if it is one, and the table last."""
    notes = []
    if factors := [*dict.fromkeys(name for row in rows for name in row.factors)]:
        notes.append(f"Factors: {', '.join(factors)}")
    if factors or subpopulations:
        rows, more = write_summary(
            out, rows, subpopulations=subpopulations, time=time, decimal_comma=decimal_comma
        )
        notes += more
    write_table(out, rows, decimal_comma=decimal_comma)
    return BatchResult(rows, out / TABLE, [], notes)
