"""The framing of the line protocol, for both ends: `$TAG VERB {JSON}*CRC`."""

import json
import re
import secrets
import zlib
from dataclasses import dataclass
from typing import Any

MAX_COMMAND_BYTES = 8192
MAX_REPLY_BYTES = 1 << 20
NO_TAG = "0.0"

_START = re.compile(rb"\$([0-9a-z]{1,20}\.[0-9]{1,18}) ([A-Z]{1,12})(?: |(?=\*))")
_END = re.compile(rb"\*([0-9A-Fa-f]{8})")
_END_BYTES = 9


@dataclass(frozen=True)
class Line:
    tag: str
    """Pairs a reply with its command, and an acknowledgement with its result."""
    verb: str
    body: bytes = b""

    @classmethod
    def of(cls, tag: str, verb: str, content: dict[str, Any] | None = None) -> "Line":
        text = json.dumps(content, separators=(",", ":"), allow_nan=False) if content else ""
        # However the line is cut, no part of a user's text can then look like a line's start.
        return cls(tag, verb, text.replace("$", r"\u0024").encode("ascii"))

    def __bytes__(self) -> bytes:
        checked = f"{self.tag} {self.verb}".encode("ascii") + (self.body and b" " + self.body)
        return b"$%b*%08X\r\n" % (checked, zlib.crc32(checked))


class LineReader:
    """Finds lines in a stream that may be noisy and may arrive in any pieces."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._tail = b""

    def feed(self, data: bytes) -> list[Line | None]:
        """Return the lines that `data` completes, with None for a damaged or overlong one."""
        *whole, tail = re.split(rb"[\r\n]", self._tail + data)
        self._tail = tail[-self._max_bytes :]
        return [_parse(raw[-self._max_bytes :]) for raw in whole if raw.strip()]


def _parse(raw: bytes) -> Line | None:
    if not (end := _END.fullmatch(raw[-_END_BYTES:])):
        return None
    # Noise, or the stump of an interrupted line, may stand before the real start.
    for start in _START.finditer(raw):
        if zlib.crc32(raw[start.start() + 1 : -_END_BYTES]) == int(end[1], 16):
            return Line(start[1].decode(), start[2].decode(), raw[start.end() : -_END_BYTES])
    return None


def new_session() -> str:
    return _sealed(secrets.token_hex(6))


def is_session(name: str) -> bool:
    """Tell whether `new_session` made the name. A host's own would recur when it restarts."""
    return len(name) == 16 and name == _sealed(name[:12])


def _sealed(stem: str) -> str:
    return f"{stem}{zlib.crc32(stem.encode()) & 0xFFFF:04x}"
