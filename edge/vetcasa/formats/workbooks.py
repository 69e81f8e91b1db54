"""The cells of an Excel workbook, as the text that they stand for."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from typing import Any, NamedTuple

from vetcasa.core.errors import InputError

MAX_UNPACKED_BYTES = 50_000_000
_KEPT_DIGITS = 15
"""Excel turns any further digits of a number into zeros."""
_ZIP, _OLD_OR_LOCKED = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Cell(NamedTuple):
    text: str
    is_number: bool = False
    """The workbook holds it as a number, so a point in it is the decimal mark."""
    is_rewritten: bool = False
    """What was typed is lost: 1-2 has become a date, or an ear tag has lost its last digits."""


Line = tuple[int, list[Cell]]
"""A row's number, from 1, and its cells."""


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_OR_LOCKED))


def read_sheets(source: str, content: bytes) -> list[tuple[str, Iterator[Line]]]:
    """List the name and the rows of each sheet that is not hidden."""
    import openpyxl

    with _refusing(source), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it leaves out
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise InputError(source, f"unpacks to over {MAX_UNPACKED_BYTES:,} bytes", "split it")
        results, formulas = (
            openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
            for data_only in (True, False)
        )
        return [
            (sheet.title, _lines(source, sheet, formulas[sheet.title]))
            for sheet in results.worksheets
            if sheet.sheet_state == "visible"
        ]


def _lines(source: str, results: Any, formulas: Any) -> Iterator[Line]:
    for sheet in (results, formulas):
        sheet.reset_dimensions()  # some programs state too small a size, which would cut rows off
    with _refusing(source):
        for line, (cells, typed) in enumerate(zip(results.rows, formulas.rows, strict=True), 1):
            for cell, formula in zip(cells, typed, strict=True):
                if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                    cause = f"the formula in {cell.coordinate} has not been worked out"
                    raise InputError(source, cause, "open it in a spreadsheet, and save it")
            if any(cell.value is not None for cell in cells):
                yield line, [_cell(cell.value, cell.number_format or "") for cell in cells]


def _cell(value: object, style: str) -> Cell:
    if isinstance(value, datetime):
        text = value.isoformat(" ").removesuffix(" 00:00:00")
        return Cell(text, is_rewritten=not {"d", "y"} <= set(style.lower()))
    if isinstance(value, time):
        return Cell(f"{value.hour}:{value.minute:02d}")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return Cell("" if value is None else " ".join(str(value).split()))
    if style.endswith("%"):
        return Cell(f"{100 * value:.{_KEPT_DIGITS}g}%", is_number=True)
    width = len(style) if re.fullmatch("0+", style) else 1  # 7 is shown as 007
    text = f"{value:.{_KEPT_DIGITS}g}".zfill(width)
    return Cell(text, is_number=True, is_rewritten=abs(value) >= 10**_KEPT_DIGITS)


@contextmanager
def _refusing(source: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its ZIP and XML readers raise
        remedy = 'save it as .xlsx with no password, or as "CSV UTF-8"'
        raise InputError(source, "is not a workbook that can be read", remedy) from error
