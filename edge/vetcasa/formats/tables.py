"""A user's table, as a spreadsheet saves it: CSV with any delimiter, or an Excel workbook."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from unicodedata import normalize

from vetcasa.core.errors import InputError
from vetcasa.core.text import decode_text
from vetcasa.formats.workbooks import Cell, Line, is_workbook, read_sheets

_TITLE_LINES = 30
_DAMAGED = re.compile(r"\d[.,]\d+E\+\d+|#{3,}|#(N/A|(REF|VALUE|NUM|DIV/0)!|NAME\?)")
_NUMBER = r"[+-]?\d{0,12}[.,]?\d{1,18}(?:e[+-]?\d\d?)?"

_HeaderFinder = Callable[[Iterable[Iterable[str]]], tuple[int, int] | None]


@dataclass(frozen=True, slots=True)
class TableRow:
    line: int
    source: str
    """The file and the line, for a message."""
    cells: dict[str, Cell]
    """Those that are not empty, by their column's key."""
    others: list[tuple[str, str]]
    """The heading and text of each cell in a column that has no key."""

    def text(self, key: str) -> str:
        """Return a cell as a name, without the marks that keep 007 as text in a spreadsheet."""
        cell = self.cells[key]
        if cell.is_rewritten or _DAMAGED.fullmatch(cell.text):
            cause = f"the spreadsheet has turned {key} into {cell.text}"
            raise InputError(self.source, cause, "format the column as text, and type it again")
        kept = re.fullmatch(r"""'([\d=+@-].*)|="([^"]*)\"""", cell.text)
        return (kept[1] or kept[2]) if kept else cell.text

    def number(self, key: str, unit: str = "") -> float:
        """Return a cell as a number, with either decimal mark. The pattern `unit` may follow it."""
        text = self.cells[key].text
        match = re.fullmatch(rf"({_NUMBER}) ?(?:{unit})?", normalize("NFKC", text), re.I)
        if match is None:
            cause = f"{key} is {text[:40]!r}"
            raise InputError(self.source, cause, "write a plain number, or nothing")
        if not self.cells[key].is_number and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[1]):
            cause = f"{key} is {text}, which could be thousands or decimals"
            remedy = "write no thousands mark, and at most two decimals"
            raise InputError(self.source, cause, remedy)
        return float(match[1].replace(",", "."))


@dataclass(frozen=True, slots=True)
class Table:
    columns: list[tuple[str, str | None]]
    """Each column's heading, and its key if it has one."""
    rows: list[TableRow]


def read_table(
    source: str,
    content: bytes,
    keys: Mapping[str, str],
    needed: str,
    *,
    max_bytes: int,
    max_rows: int,
) -> Table:
    """Read the table that has the column `needed`. `keys` maps each `plain_heading` to a key.

    Titles above the header, empty or ruled rows and repeats of the header are passed over.
    """
    if len(content) > max_bytes:
        raise InputError(source, f"is over the limit of {max_bytes:,} bytes", "split it")
    read = _workbook_lines if is_workbook(content) else _csv_lines
    lines = read(source, content, lambda top: _find_header(top, keys, needed))
    if (first := next(lines, None)) is None:
        remedy = f"head the columns with any of {', '.join(dict.fromkeys(keys.values()))}"
        raise InputError(source, f"has no column headed {needed}", remedy)
    _, headings = first
    columns = [(cell.text, keys.get(plain_heading(cell.text))) for cell in headings]
    named = [key for _, key in columns if key]
    if twice := next((key for key in named if named.count(key) > 1), None):
        raise InputError(source, f"two columns both give {twice}", "rename or remove one")
    rows = []
    for line, cells in lines:
        if cells != headings and any(char.isalnum() for cell in cells for char in cell.text):
            rows.append(_row(f"{source}, line {line}", line, columns, cells))
        if len(rows) > max_rows:
            raise InputError(source, f"has over {max_rows:,} rows", "split it")
    return Table(columns, rows)


def plain_heading(heading: str) -> str:
    """Return a heading's words, in small letters: "Volume (mL)" gives "volume ml"."""
    return " ".join(re.findall(r"[^\W_]+", heading.casefold()))


def _find_header(
    top: Iterable[Iterable[str]], keys: Mapping[str, str], needed: str
) -> tuple[int, int] | None:
    """Of the first row that names most columns: how many, and how many rows lie above it."""
    named = [{keys.get(plain_heading(cell)) for cell in cells} - {None} for cells in top]
    found = [(len(names), above) for above, names in enumerate(named) if needed in names]
    return max(found, key=lambda header: header[0], default=None)


def _csv_lines(source: str, content: bytes, find_header: _HeaderFinder) -> Iterator[Line]:
    """From the header on. The header shows the delimiter."""
    text = decode_text(source, content)
    top = text.split("\n", _TITLE_LINES)[:_TITLE_LINES]
    headers = {mark: find_header(line.split(mark) for line in top) for mark in ";,\t"}
    found = [(header[0], -header[1], mark) for mark, header in headers.items() if header]
    if not found:
        return
    _, rank, delimiter = max(found)
    above = -rank
    if not any(mark in top[above] for mark in headers):
        delimiter = "\t"  # one column, in which a comma is part of a name
    rest = io.StringIO(text.split("\n", above)[-1])
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, [Cell(" ".join(cell.split())) for cell in cells]
            line = above + reader.line_num + 1
    except csv.Error as error:
        cause = f"is not CSV ({error})"
        raise InputError(f"{source}, line {line}", cause, "check its quotation marks") from error


def _workbook_lines(source: str, content: bytes, find_header: _HeaderFinder) -> Iterator[Line]:
    """From the header on, of the one sheet that has it."""
    tables = {}
    for name, lines in read_sheets(source, content):
        top = list(islice(lines, _TITLE_LINES))
        if header := find_header([cell.text for cell in cells] for _, cells in top):
            tables[name] = chain(top[header[1] :], lines)
    if len(tables) > 1:
        cause = f"has a table on each of the sheets {', '.join(tables)}"
        raise InputError(source, cause, "hide or remove all but one")
    return chain(*tables.values())


def _row(
    source: str, line: int, columns: list[tuple[str, str | None]], cells: list[Cell]
) -> TableRow:
    if any(cell.text for at, cell in enumerate(cells) if at >= len(columns) or not columns[at][0]):
        remedy = "head its column, or put quotation marks round a cell that holds a comma"
        raise InputError(source, "has a cell with no heading", remedy)
    filled = [(*column, cell) for column, cell in zip(columns, cells, strict=False) if cell.text]
    known = {key: cell for _, key, cell in filled if key}
    others = [(heading, cell.text) for heading, key, cell in filled if not key]
    return TableRow(line, source, known, others)
