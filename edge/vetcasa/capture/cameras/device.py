"""What the real cameras share: pixel formats, and the driver's count of exposures."""

from abc import ABC

import cv2
import numpy as np

from vetcasa.capture.cameras.source import Shot, Source
from vetcasa.core.records import Pixels

SETTLING_FRAMES = 4
"""A sensor applies a new exposure a few frames late."""
BYTES_PER_PIXEL = {"GREY": 1, "NV12": 1, "YUYV": 2, "UYVY": 2, "BGRX": 4}
_TO_BGR = {
    "GREY": cv2.COLOR_GRAY2BGR,
    "NV12": cv2.COLOR_YUV2BGR_NV12,
    "YUYV": cv2.COLOR_YUV2BGR_YUYV,
    "UYVY": cv2.COLOR_YUV2BGR_UYVY,
    "BGRX": cv2.COLOR_BGRA2BGR,
}


class Device(Source, ABC):
    pixel_format: str
    stride: int
    """Bytes from one row to the next."""
    _sequence = -1 - SETTLING_FRAMES
    stamps_arrival = True

    def _shot(self, data: bytes, time_s: float, counted: int = 1) -> Shot | None:
        """`counted` is the driver's own count of exposures since the last call, which misses
        those lost before they reached it. A damaged frame gives None, and counts as dropped."""
        self._sequence += max(counted, 1) if self._sequence >= 0 else 1
        raw = self._unpack(data) if self._sequence >= 0 else None
        grey = None if raw is None else self._grey(raw)
        if grey is None or grey.shape != (self.info.height, self.info.width):
            return None
        return Shot(self._sequence, time_s, grey, raw)

    def colour(self, shot: Shot) -> Pixels:
        assert shot.raw is not None
        if self.pixel_format == "MJPG":
            return np.asarray(cv2.imdecode(shot.raw, cv2.IMREAD_COLOR))
        return cv2.cvtColor(shot.raw, _TO_BGR[self.pixel_format])

    def _unpack(self, data: bytes) -> Pixels | None:
        flat = np.frombuffer(data, np.uint8)
        if self.pixel_format == "MJPG":
            # The decoder would fill the missing part of a cut-off frame with grey.
            return flat if data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda") > 0 else None
        width, depth = self.info.width, BYTES_PER_PIXEL[self.pixel_format]
        rows = self.info.height * 3 // 2 if self.pixel_format == "NV12" else self.info.height
        if len(flat) < rows * self.stride:
            return None
        lines = flat[: rows * self.stride].reshape(rows, self.stride)
        return lines[:, : width * depth].reshape(rows, width, depth)

    def _grey(self, raw: Pixels) -> Pixels | None:
        """It shares memory with `raw` only where that holds nothing else."""
        if self.pixel_format == "MJPG":
            return cv2.imdecode(raw, cv2.IMREAD_GRAYSCALE)
        if self.pixel_format == "BGRX":
            return cv2.cvtColor(raw, cv2.COLOR_BGRA2GRAY)
        if self.pixel_format == "GREY":
            return np.ascontiguousarray(raw[..., 0])
        return raw[: self.info.height, :, int(self.pixel_format == "UYVY")].copy()
