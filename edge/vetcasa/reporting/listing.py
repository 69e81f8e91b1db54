"""Samples as a table for a terminal."""

from collections.abc import Sequence

from vetcasa.core.notices import CONCENTRATION, PROGRESSIVE_MOTILITY, TOTAL_MOTILITY
from vetcasa.reporting.wording import standing_name
from vetcasa.store import Summary

_VALUES = {"M/mL": CONCENTRATION, "Motile %": TOTAL_MOTILITY, "Progr. %": PROGRESSIVE_MOTILITY}
_TITLES = (
    *("Sample", "Rev", "Collected", *_VALUES),
    *("Doses", "Verdict", "Standing", "Animal", "Ejaculate"),
)
_RIGHT = {"Sample", "Rev", *_VALUES, "Doses"}


def listing(summaries: Sequence[Summary]) -> str:
    """Lay samples out as a table. A dash is no value, and a question mark a doubtful time."""
    if not summaries:
        return "No samples."
    rows = [_TITLES, *map(_row, summaries)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    forms = [f"{'>' if t in _RIGHT else '<'}{w}" for t, w in zip(_TITLES, widths, strict=True)]
    return "\n".join("  ".join(map(format, row, forms)).rstrip() for row in rows)


def _row(summary: Summary) -> tuple[str, ...]:
    values = map(summary.values.get, _VALUES.values())
    return (
        *(str(summary.sample), str(summary.revision)),
        f"{summary.collected_at:%Y-%m-%d %H:%M}" + "?" * (summary.clock != "ok"),
        *("-" if value is None else f"{value:.1f}" for value in values),
        str(summary.released_doses or "-"),
        *(
            summary.outcome or "-",
            standing_name(summary.standing),
            summary.animal,
            summary.ejaculate,
        ),
    )
