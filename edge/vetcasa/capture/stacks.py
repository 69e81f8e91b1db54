"""One TIFF file: its pages, and what ImageJ, Micro-Manager or an OME writer says of them."""

import logging
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import cv2
import numpy as np
import tifffile

from vetcasa.capture.clip import check_square_pixels, cut_off
from vetcasa.capture.folders import TIFF_SUFFIXES
from vetcasa.capture.grey import luma
from vetcasa.capture.ome import Ome, file_uuid, read_ome
from vetcasa.capture.units import in_seconds, in_um
from vetcasa.core.errors import InputError
from vetcasa.core.limits import (
    UM_PER_PX_RANGE,
    check_file_size,
    check_frame_count,
    check_frame_size,
)
from vetcasa.core.records import Pixels

MAX_XML_BYTES = 100_000_000
_QUICK_COMPRESSIONS = (1, 8, 32946)  # none, and both codes for deflate
_READ_AHEAD_BYTES = 16 * 2**20
_PARSE_ERRORS = (
    tifffile.TiffFileError,
    ValueError,
    LookupError,
    TypeError,
    RuntimeError,
    ParseError,
    struct.error,
    zlib.error,
)

# tifffile logs what it finds wrong with a file and reads on; the checks here refuse instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Stack:
    """The pages of an open file, in grey, at their own bit depth."""

    def __init__(self, path: Path, file: tifffile.TiffFile) -> None:
        self._path, self._file = path, file
        self._first = first = file.pages.first
        self._ahead_start, self._ahead = 0, list[Pixels]()
        check_frame_size(path, first.imagewidth, first.imagelength)
        across, down = first.resolution
        if across and down:
            check_square_pixels(path, down / across)
        self._count = self._count_frames()
        check_frame_count(path, self._count)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def ome(self) -> Ome | None:
        xml = self._file.ome_metadata
        try:
            return read_ome(self._path, xml, self._read_xml) if xml else None
        except ParseError:  # it states nothing, and its pages can still be read
            return None

    def do_without_description(self) -> None:
        """Read the pages as a plain stack's, if the file that describes them is not at hand."""
        try:
            self.ome  # noqa: B018
        except InputError:
            self.ome = None

    @property
    def uuid(self) -> str | None:
        return file_uuid(self._file.ome_metadata or "")

    @property
    def interval_s(self) -> float | None:
        """The time between frames. ImageJ's `fps` is only its playback speed."""
        imagej = self._file.imagej_metadata or {}
        interval_s = self.ome and self.ome.interval_s
        interval_s = interval_s or in_seconds(imagej.get("finterval"), imagej.get("tunit", "s"))
        return interval_s if interval_s and interval_s > 0 else None

    @property
    def um_per_px(self) -> float | None:
        """The scale that the file states. A size for printing is none."""
        width_um, height_um = self.ome.pixel_um if self.ome else (None, None)
        width_um = width_um or self._imagej_um_per_px()
        width_um = width_um or in_um(self._micro_manager(0).get("PixelSizeUm"), "um")
        if width_um is None or not UM_PER_PX_RANGE[0] <= width_um <= UM_PER_PX_RANGE[1]:
            return None
        check_square_pixels(self._path, width_um / (height_um or width_um))
        return float(f"{width_um:.6g}")

    def elapsed_s(self, index: int) -> float | None:
        """Return when Micro-Manager got that page."""
        return in_seconds(self._micro_manager(index).get("ElapsedTime-ms"), "ms")

    def _micro_manager(self, index: int) -> dict[str, Any]:
        if not self._first.is_micromanager:
            return {}
        notes = self._file.pages[index].aspage().tags.valueof("MicroManagerMetadata")
        return notes if isinstance(notes, dict) else {}

    def _imagej_um_per_px(self) -> float | None:
        unit, per_unit = (self._file.imagej_metadata or {}).get("unit"), self._first.resolution[0]
        if unit == "um" and self._first.resolutionunit == tifffile.RESUNIT.CENTIMETER:
            unit = "cm"  # as Micro-Manager writes it, and as ImageJ reads it
        return in_um(1 / per_unit, unit) if per_unit else None

    def _read_xml(self, other: Path) -> str:
        check_part(self._path, other)
        if other.suffix.lower() not in TIFF_SUFFIXES:
            check_file_size(other, other.stat().st_size, MAX_XML_BYTES)
            return other.read_text("utf-8")
        with open_stack(other) as stack:
            return stack._file.ome_metadata or ""

    def read(self, index: int) -> Pixels:
        first = self._first
        packed = first.bitspersample not in (1, 8, 16, 32, 64)
        if packed or first.compression not in _QUICK_COMPRESSIONS or first.predictor > 2:
            return self._read_with_opencv(index)
        if index >= len(self._file.pages):  # past 4 GB, ImageJ lists only the first page
            offset = first.dataoffsets[0] + index * first.nbytes
            dtype = np.dtype(first.dtype).newbyteorder(self._file.byteorder)
            image = self._file.filehandle.read_array(dtype, first.size, offset)
            image = image.reshape(first.shape)
        else:
            page = self._file.pages[index]
            if page.shape != first.shape or page.dtype != first.dtype:
                cause = f"page {index + 1} differs from the first in size or depth"
                raise InputError(self._path, cause, "save the frames of one recording")
            image = page.asarray(maxworkers=1)
        if first.photometric == tifffile.PHOTOMETRIC.PALETTE and first.colormap is not None:
            return luma(first.colormap.T[image])
        if first.photometric == tifffile.PHOTOMETRIC.MINISWHITE and image.dtype.kind == "u":
            image = ~image
        return luma(np.moveaxis(image, 0, -1) if first.axes.startswith("S") else image)

    def _read_with_opencv(self, index: int) -> Pixels:
        """For LZW, JPEG, PackBits and 12 packed bits, for which tifffile wants another package."""
        if not 0 <= index - self._ahead_start < len(self._ahead):
            # OpenCV walks from the first page at every call, so pages are read many at a time.
            in_order = index == self._ahead_start + len(self._ahead) and index > 0
            count = max(1, _READ_AHEAD_BYTES // self._first.nbytes) if in_order else 1
            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
            pages = cv2.imreadmulti(str(self._path), index, count, flags=flags)[1]
            if not pages:
                cause = f"page {index + 1} cannot be decoded"
                raise InputError(self._path, cause, "save it again without compression")
            self._ahead_start, self._ahead = index, list(pages)
        return luma(self._ahead[index - self._ahead_start], bgr=True)

    def _count_frames(self) -> int:
        file, first, size = self._file, self._first, self._file.filehandle.size
        count = len(file.pages)
        last = file.pages[-1]
        file.filehandle.seek(file.pages.next_page_offset or 0)
        link = file.filehandle.read(file.tiff.offsetsize)
        end = max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=True)))
        if any(link) or len(link) < file.tiff.offsetsize or end > size:
            raise cut_off(self._path, f"it ends at page {count}")
        if count > 1 and size - end > first.nbytes:  # a download that stopped leaves zeros
            file.filehandle.seek(size - first.nbytes // 2)
            if not file.filehandle.read().strip(b"\0"):
                raise cut_off(self._path, f"it is blank after page {count}")
        if count > 1 and last.aspage().is_reduced:  # a thumbnail
            count -= 1
        if count == 1 and file.imagej_metadata:
            count = int(file.imagej_metadata.get("images", 1))
            if count > 1 and first.dataoffsets[0] + count * first.nbytes > size:
                raise cut_off(self._path, f"it should hold {count} pages")
        if count > 1 and not file.is_ome and (file.is_imagej or file.is_shaped):
            series = file.series[0]
            sizes = zip(series.axes, series.shape, strict=True)
            check_one_axis(self._path, "".join(a for a, n in sizes if n > 1 and a not in "YXS"))
        return count


def check_one_axis(path: Path, axes: str) -> None:
    if len(axes) > 1:
        cause = f"mixes channels or depths with time (axes {axes})"
        raise InputError(path, cause, "save one channel at one depth")


def check_part(path: Path, part: Path) -> None:
    if not part.is_file():
        cause = f"is one part of a stack, and its part {part.name} is missing"
        raise InputError(path, cause, "put all the parts in one folder, under their own names")


@contextmanager
def open_stack(path: Path) -> Iterator[Stack]:
    try:
        with tifffile.TiffFile(path) as file:
            yield Stack(path, file)
    except InputError:
        raise
    except _PARSE_ERRORS as error:
        raise cut_off(path, f"not a readable TIFF: {error}") from error
