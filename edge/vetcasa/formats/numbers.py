"""The numbers in a user's table. The whole table says which mark is its decimal one."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_file_size
from vetcasa.formats.tables import TableRow

_MARKED = re.compile(r"-?(\d*)([.,])(\d+)(?![\d.,])")
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?:([.,])\d{3}(?!\1)[.,]\d+|[ '\u2019]\d{3}(?:[.,]\d+)?)(?![\d.,])"
)
"""Thousands that can be nothing else: 1,250.5, 1.250,5 and 1 250."""
_MISSING = re.compile(r"[-–—.?]*|#?n[/.]?[ad]\.?|nan|none|null", re.I)


def table_bytes(path: Path, max_bytes: int) -> bytes:
    """Return a table's content. Raises `InputError`."""
    try:
        check_file_size(path, path.stat().st_size, max_bytes)
        with path.open("rb") as file:
            return file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "check the path") from error


class Numbers:
    """Reads 12.345 as a decimal where some cell shows that the point parts no thousands."""

    def __init__(self, rows: Sequence[TableRow], most: Mapping[str, float]) -> None:
        """`most` has the columns to look at, and the most that each could hold."""
        cells = [(row.cells[key], most[key]) for row in rows for key in most if key in row.cells]
        shown = [
            mark
            for mark in ".,"
            if any(
                _decimal_mark(cell.text, limit) == mark
                for cell, limit in cells
                if mark in cell.text and not cell.is_number
            )
        ]
        # A table that was typed with both marks says nothing of what 1,250 means.
        self._mark = shown[0] if len(shown) == 1 else ""

    def read(self, row: TableRow, key: str, unit: str = "") -> float:
        """Return a cell's number, or NaN if it is empty or says so. `unit` may follow it."""
        if (cell := row.cells.get(key)) is None:
            return math.nan
        if cell.text.replace(self._mark, "", 1).isdecimal():
            return float(cell.text.replace(",", "."))
        if _MISSING.fullmatch(cell.text):
            return math.nan
        if match := _GROUPED.match(cell.text):
            plain = re.sub(r"\D", "", cell.text[: match.end()], count=1) + cell.text[match.end() :]
            row = replace(row, cells={key: cell._replace(text=plain)})
        elif self._mark and self._mark in cell.text:
            row = replace(row, cells={key: cell._replace(is_number=True)})
        return row.number(key, unit)


def _decimal_mark(text: str, most: float) -> str | None:
    if not (match := _MARKED.match(text)):
        return None
    whole, mark, rest = match.groups()
    could_part_thousands = len(rest) == 3 and 0 < len(whole) <= 3 and not whole.startswith("0")
    return None if could_part_thousands and int(whole + rest) <= most else mark
