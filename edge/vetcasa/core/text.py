"""Text files as people save them: UTF-8, with or without a byte-order mark, any line ends."""

import io
from os import PathLike
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.core.limits import MAX_TEXT_BYTES, check_file_size


def decode_text(source: str | PathLike[str], content: bytes) -> str:
    """Decode a user's text file, with every line ending in a plain newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        remedy = 'save it as UTF-8 (in a spreadsheet, as "CSV UTF-8")'
        raise InputError(source, f"line {line} is not UTF-8 text", remedy) from error


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    try:
        check_file_size(path, path.stat().st_size, max_bytes)
        with path.open("rb") as file:
            # A pipe or a device has no size, and may have no end.
            content = file.read(-1 if path.is_file() else max_bytes + 1)
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "check the path") from error
    check_file_size(path, len(content), max_bytes)
    return decode_text(path, content)
