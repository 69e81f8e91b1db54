"""What a delivered file knows is kept when the file is written again."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from vetcasa.release.record import Record
from vetcasa.store.safekeeping.delivered import read_record

_Row = dict[str, str]
_DECIMAL = re.compile(r"-?\d+[.,]\d+")


def record_path(wanted: Path, record: Record) -> Path | None:
    """Return where to write a record, or None if the file there has a later standing.

    Another result under the same name, as from a second analyzer of one name, is left alone.
    """
    for path in (wanted.with_stem(wanted.stem + f".{n}" * (n > 1)) for n in count(1)):
        there = read_record(path)
        if there is None or _facts(there) == _facts(record):
            break
    return None if there and there.edition > record.edition else path


def merged_table(path: Path, ours: bytes, is_elsewhere: Callable[[int], bool]) -> bytes:
    """Return a day's CSV with the rows from the file at `path` that it lacks, or has older.

    `is_elsewhere` tells of a sample that belongs to another day, where version 0.1.0 put it twice.
    """
    try:
        their_delimiter, _, theirs = _read(path.read_bytes())
    except (FileNotFoundError, csv.Error):
        return ours
    delimiter, columns, rows = _read(ours)
    kept = {
        sample: row
        for sample, row in theirs.items()
        if (_edition(row) > _edition(rows[sample]) if sample in rows else not is_elsewhere(sample))
    }
    if not kept:
        return ours
    if delimiter != their_delimiter:
        kept = {sample: _other_decimal_mark(row) for sample, row in kept.items()}
    writer = csv.DictWriter(
        text := io.StringIO(), columns, extrasaction="ignore", delimiter=delimiter
    )
    writer.writeheader()
    writer.writerows(row for _, row in sorted((rows | kept).items()))
    return text.getvalue().encode("utf-8-sig")


def _facts(record: Record) -> str:
    return record.model_dump_json(exclude={"standing"})


def _read(content: bytes) -> tuple[str, list[str], dict[int, _Row]]:
    text = content.decode("utf-8-sig", "replace")
    delimiter = ";" if text.startswith("sample;") else ","
    reader = csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter, restval="")
    rows = {}
    for row in reader:
        with suppress(KeyError, ValueError):
            _edition(row)
            rows[int(row["sample"])] = row
    return delimiter, list(reader.fieldnames or ()), rows


def _edition(row: _Row) -> tuple[int, int]:
    return int(row["revision"]), int(row.get("standing_update") or 0)


def _other_decimal_mark(row: _Row) -> _Row:
    swap = str.maketrans(".,", ",.")
    return {
        name: cell.translate(swap) if _DECIMAL.fullmatch(str(cell)) else cell
        for name, cell in row.items()
    }
