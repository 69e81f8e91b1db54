"""JPEG, PNG and BMP files, and the PGM and PPM of machine-vision cameras."""

import re
import struct
from pathlib import Path

import cv2
import numpy as np

from vetcasa.capture.clip import cut_off
from vetcasa.capture.grey import luma
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_frame_size
from vetcasa.core.records import Pixels

SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm"})
_NETPBM = re.compile(rb"P([56])" + rb"(?:\s|#[^\n]*\n)+(\d{1,9})" * 3 + rb"\s")
_JPEG_FRAME_HEADERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def read_image(path: Path) -> Pixels:
    """Read the image in grey, at its own bit depth."""
    return luma(decode_image(path), bgr=True)


def decode_image(path: Path) -> Pixels:
    """Return the image at its own bit depth: grey, or blue, green and red."""
    data = path.read_bytes()
    try:
        width, height, whole = _inspect(path, data)
    except struct.error:
        raise cut_off(path, "its header ends early") from None
    # Both are checked first: the decoders fill a cut-off image with grey, and allocate any size.
    check_frame_size(path, width, height)
    if not whole:
        raise cut_off(path, "its end is missing")
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if image is None:
        raise cut_off(path, "it cannot be decoded")
    return image


def _inspect(path: Path, data: bytes) -> tuple[int, int, bool]:
    """Width, height, and whether the file goes on to its end."""
    if data.startswith(b"\x89PNG"):
        width, height = struct.unpack_from(">II", data, 16)
        return width, height, data.rfind(b"IEND\xaeB`\x82") > 0
    if data.startswith(b"BM"):
        size, width, height = struct.unpack_from("<2xI12xii", data)
        return width, abs(height), size <= len(data)
    if header := _NETPBM.match(data):
        kind, width, height, white = map(int, header.groups())
        size = width * height * (3 if kind == 6 else 1) * (2 if white > 255 else 1)
        return width, height, header.end() + size <= len(data)
    if data.startswith(b"\xff\xd8"):
        at = 2
        while True:
            marker, length, height, width = struct.unpack_from(">xBHxHH", data, at)
            if marker in _JPEG_FRAME_HEADERS:
                return width, height, data.rfind(b"\xff\xd9") > at
            at += 1 if marker == 0xFF else 2 + length
    raise InputError(
        path, "is not a JPEG, PNG, BMP, PGM or PPM image", "save it in one of those formats"
    )
