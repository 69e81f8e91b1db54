"""Tables as CSV that a spreadsheet opens rightly with a double click."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

Cell = str | float | None

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n']")
# What a spreadsheet would rewrite as a number, a date, a time or a truth value: 007, 3-4, 1E5.
# It reads months and truth values in its own language; these are the commonest in Latin letters.
_MONTH = (
    "(jan(uary?|v|vier|uari)?|feb(ruary?|rero|ruari)?|f[eé]v(r|rier)?|mar(ch|s|zo)?|märz?|mrz|mrt"
    "|a[pbv]r(ile?)?|ma[yij]|mayo|mei|ju[nl](e|y|i|io)?|juin|juil|aug(ust)?|ago(sto)?|août"
    "|sept?(ember|embre)?|o[ck]t(ober|obre)?|nov(ember|embre)?|d[eéi][cz](ember|embre)?"
    "|ene(ro)?|gen|mag|giu|lug|set|ott|out)(?![a-z])"
)
_TRUTH = "true|false|wahr|falsch|vrai|faux|verdadero|vero|falso|waar|onwaar"
_VALUE = re.compile(
    rf"(?=.*\d)([\d\s.,:/%$€£()+-]|(?<=\d)e(?=[-+\d])|[ap]m\b|{_MONTH})+|{_TRUTH}", re.I
)
_SURVIVES = re.compile(r"0|[1-9]\d{0,10}|[\d.]+\+[\d.]+|\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?")


def spreadsheet_csv(rows: Iterable[Sequence[Cell]], *, decimal_comma: bool = False) -> bytes:
    """Return rows as CSV, the header first. None is an empty cell, and a string stays text.

    Excel needs the byte-order mark to read UTF-8. Where the decimal mark is a comma, it expects
    semicolons between the cells.
    """
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";" if decimal_comma else ",")
    writer.writerows([_shown(cell, decimal_comma) for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _shown(cell: Cell, decimal_comma: bool) -> str:
    if cell is None:
        return ""
    if not isinstance(cell, str):
        return str(cell).replace(".", ",") if decimal_comma else str(cell)
    changes = _FORMULA.match(cell) or (_VALUE.fullmatch(cell) and not _SURVIVES.fullmatch(cell))
    return f"'{cell}" if changes else cell
