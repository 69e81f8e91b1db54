"""A design table: a row for each sample, and a column for each factor or setting."""

from dataclasses import dataclass
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.formats.numbers import table_bytes
from vetcasa.formats.tables import plain_heading, read_table

MAX_BYTES = 20_000_000
MAX_ROWS = 20_000
_SAMPLE = dict.fromkeys(("sample", "sample id", "sample name", "file", "file name"), "sample")


@dataclass(frozen=True)
class DesignRow:
    sample: str
    source: str
    """The file and the line, for a message."""
    cells: dict[str, str]
    """Those that are not empty, by their headings, in the table's order."""


def read_design(path: Path) -> dict[str, DesignRow]:
    """Return the rows by `sample_key`. Raises `InputError`."""
    content, limits = table_bytes(path, MAX_BYTES), {"max_bytes": MAX_BYTES, "max_rows": MAX_ROWS}
    # The first reading only finds the headings, since any word may be one.
    columns = read_table(str(path), content, _SAMPLE, "sample", **limits).columns
    keys = {plain_heading(heading): key or heading for heading, key in columns if heading}
    rows: dict[str, DesignRow] = {}
    for row in read_table(str(path), content, keys, "sample", **limits).rows:
        cells = {
            key: row.text(key) for key, cell in row.cells.items() if cell.text.lower() != "n/a"
        }
        if not (sample := cells.pop("sample", "")):
            raise InputError(row.source, "names no sample", "fill it in, or remove the line")
        if sample_key(sample) in rows:
            raise InputError(row.source, f"has sample {sample} again", "give each sample one row")
        rows[sample_key(sample)] = DesignRow(sample, row.source, cells)
    return rows


def sample_key(name: str) -> str:
    """Return a sample's name or path as it is matched: in any letter case, with either slash."""
    return " ".join(name.casefold().replace("\\", "/").split())
