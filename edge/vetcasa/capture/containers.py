"""Whether a video file is as long as it says it is.

FFmpeg plays what is left of a cut-off file without complaint, and shortens the duration to
match. Each container states the sizes of its parts, so those are checked against the file.
"""

import struct
from collections.abc import Callable
from pathlib import Path

_HEADER_BYTES = 48
_ASF_HEADER, _ASF_DATA = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("3626b2758e66cf11")


def is_whole(path: Path) -> bool:
    """False for an AVI, MP4, MOV, Matroska, ASF or TS file that ends inside one of its parts."""
    size, offset = path.stat().st_size, 0
    with path.open("rb") as file:
        start = file.read(3 * 192)
        for packet, sync_at in ((188, 0), (192, 4)):  # transport streams: packets of one size
            if start[sync_at::packet][:3] == b"GGG":
                return size % packet == 0
        part_size = _part_reader(start[:8])
        while part_size and offset < size:
            file.seek(offset)
            step = part_size(file.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\0"))
            if step is None:  # the last part, or a camera's own trailer
                return True
            if step == 0:  # the recorder stopped before it filled the size in
                return False
            offset += step
    return offset <= size


def _part_reader(start: bytes) -> Callable[[bytes], int | None] | None:
    if start.startswith(b"RIFF"):
        return _riff_size
    if start[4:] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        return _box_size
    if start.startswith(b"\x1a\x45\xdf\xa3"):
        return _element_size
    return _object_size if start == _ASF_HEADER else None


def _riff_size(header: bytes) -> int | None:
    name, size = struct.unpack_from("<4sI", header)
    if name != b"RIFF":
        return None
    return size and size + 8


def _box_size(header: bytes) -> int | None:
    size, name, long_size = struct.unpack_from(">I4sQ", header)
    if name not in b"ftyp moov mdat moof free skip wide uuid meta sidx styp".split():
        return None
    return long_size if size == 1 else size or None


def _element_size(header: bytes) -> int | None:
    name_bytes = 9 - header[0].bit_length()
    size_bytes = 9 - header[name_bytes].bit_length()
    if name_bytes > 4 or size_bytes > 8:
        return None
    unknown = 2 ** (7 * size_bytes) - 1
    size = int.from_bytes(header[name_bytes : name_bytes + size_bytes], "big") & unknown
    # A live recording leaves the outer sizes open, and the walk goes on through what they hold.
    return name_bytes + size_bytes + (0 if size == unknown else size)


def _object_size(header: bytes) -> int | None:
    name, size = struct.unpack_from("<8s8xQ", header)
    return size if name in (_ASF_HEADER, _ASF_DATA) else None
