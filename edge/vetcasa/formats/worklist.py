"""A day's samples, as a spreadsheet saves them in CSV."""

import csv
import difflib
import io
import re
from collections.abc import Iterator
from unicodedata import normalize

from vetcasa.core.errors import InputError
from vetcasa.core.text import decode_text

SOURCE = "worklist"
MAX_BYTES = 1_000_000
MAX_ROWS = 2000
_TITLE_LINES = 30
_NOTE_LENGTH = 400

_HEADINGS = {
    "animal": "animal|animal id|animal no|animal name|sire|sire id|ear tag|bull|boar|stallion|ram",
    "ejaculate": "ejaculate|ejaculate id|ejaculate no",
    "operator": "operator|technician",
    "protocol": "protocol",
    "species": "species",
    "chamber": "chamber",
    "dilution": "dilution",
    "objective": "objective",
    "volume_ml": "volume ml|volume|vol|vol ml",
    "extender_added_ml": "extender added ml|extender added|extender already added ml",
    "drawn_from": "drawn from",
    "stage_c": "stage c|stage",
    "state": "state",
    "batch": "batch",
    "retest_of": "retest of",
    "note": "note|notes|comment|comments|remarks",
}
_KEYS = {heading: key for key, headings in _HEADINGS.items() for heading in headings.split("|")}
_UNITS = {"volume_ml": "ml", "extender_added_ml": "ml", "stage_c": "°? ?c", "retest_of": ""}
_CHOICES = ("drawn_from", "state")
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_DAMAGED = re.compile(r"\d[.,]\d+E\+\d+|#{3,}|#(N/A|(REF|VALUE|NUM|DIV/0)!|NAME\?)")

Row = dict[str, str | float]


def read_worklist(content: bytes) -> dict[int, Row]:
    """Read each sample's details, by its line. Unknown columns join its note."""
    if len(content) > MAX_BYTES:
        raise InputError(SOURCE, f"is over the limit of {MAX_BYTES:,} bytes", "load one day's list")
    if content.startswith(b"PK\x03\x04"):
        raise InputError(SOURCE, "is a workbook", 'save it as "CSV UTF-8"')
    header, lines = _table(decode_text(SOURCE, content))
    keys = _keys(header)
    rows = {}
    for line, cells in lines:
        if any(char.isalnum() for char in "".join(cells)) and cells != header:
            row = _row(f"{SOURCE}, line {line}", header, keys, cells)
            if not _is_total(row):
                rows[line] = row
        if len(rows) > MAX_ROWS:
            raise InputError(SOURCE, f"has over {MAX_ROWS:,} samples", "load one day's list")
    if not rows:
        raise InputError(SOURCE, "has a header and no samples", "add a row for each sample")
    return rows


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [" ".join(cell.split()) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f"is not CSV ({error})"
        raise InputError(f"{SOURCE}, line {line}", cause, "check its quotation marks") from error


def _table(text: str) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header is the row, under any title, that names most columns. It shows the delimiter."""
    top = text.split("\n", _TITLE_LINES)[:_TITLE_LINES]
    found = []
    for at, line in enumerate(top):
        for delimiter in ",;\t":
            keys = {_KEYS.get(_plain(cell)) for cell in line.split(delimiter)}
            if "animal" in keys:
                found.append((len(keys), -at, delimiter))
    if not found:
        remedy = f"head the columns with any of {', '.join(_HEADINGS)}"
        raise InputError(SOURCE, "has no column headed animal", remedy)
    _, above, delimiter = max(found)
    if not any(mark in top[-above] for mark in ",;\t"):
        delimiter = "\t"  # one column, in which a comma is part of a name
    lines = _lines("\n" * -above + text.split("\n", -above)[-1], delimiter)
    return next(cells for _, cells in lines if cells), lines


def _plain(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", heading.casefold()))


def _keys(header: list[str]) -> list[str | None]:
    keys = [_KEYS.get(_plain(heading)) for heading in header]
    for heading, key in zip(header, keys, strict=True):
        if key not in (None, "note") and keys.count(key) > 1:
            raise InputError(SOURCE, f"two columns both give {key}", "rename or remove one")
        # A misspelt dilution or extender must not slip into the note and leave a default in force.
        alike = [] if key else difflib.get_close_matches(_plain(heading), _KEYS, cutoff=0.8)
        if meant := next((_KEYS[name] for name in alike if _KEYS[name] not in keys), None):
            raise InputError(SOURCE, f"the column {heading!r} is not known", f"head it {meant}")
    return keys


def _row(source: str, header: list[str], keys: list[str | None], cells: list[str]) -> Row:
    if any(cell for at, cell in enumerate(cells) if at >= len(header) or not header[at]):
        remedy = "head its column, or put quotation marks round a cell that holds a comma"
        raise InputError(source, "has a cell with no heading", remedy)
    row: Row = {}
    notes = []
    for heading, key, cell in zip(header, keys, cells, strict=False):
        if not cell:
            continue
        if key is None or key == "note":
            notes.append(cell if key else f"{heading}: {cell}")
        elif key in _UNITS:
            row[key] = _number(source, key, cell)
        elif _DAMAGED.fullmatch(cell):
            cause = f"the spreadsheet has turned {key} into {cell}"
            raise InputError(source, cause, "format the column as text, and type it again")
        else:
            row[key] = cell.casefold() if key in _CHOICES else _typed(cell)
    if notes:
        row["note"] = "; ".join(notes)[:_NOTE_LENGTH]
    return row


def _is_total(row: Row) -> bool:
    title = _plain(str(row.get("animal", "")))
    return title in _TOTALS and len(row) > 1 and row.keys() <= {"animal", *_UNITS}


def _typed(cell: str) -> str:
    """Without the marks that keep 007 as text in a spreadsheet."""
    kept = re.fullmatch(r"""'([\d=+@-].*)|="([^"]*)\"""", cell)
    return (kept[1] or kept[2]) if kept else cell


def _number(source: str, key: str, cell: str) -> float:
    number = r"[+-]?\d{0,12}[.,]?\d{1,18}(?:e[+-]?\d\d?)?"
    match = re.fullmatch(rf"({number}) ?(?:{_UNITS[key]})?", normalize("NFKC", cell), re.I)
    if match is None:
        raise InputError(source, f"{key} is {cell[:40]!r}", "write a plain number, or nothing")
    if re.fullmatch(r"[1-9]\d?[.,]\d{3}", match[1]):
        cause = f"{key} is {cell}, which could be thousands or decimals"
        raise InputError(source, cause, "write no thousands mark, and at most two decimals")
    return float(match[1].replace(",", "."))
