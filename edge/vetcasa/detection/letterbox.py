"""Showing a frame to a wrapped model as Ultralytics would: whole, centred, with grey bars."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from vetcasa.core.records import Detections, Pixels
from vetcasa.imaging import Grey, normalise

BAR_GREY = 114


@dataclass(frozen=True)
class Letterbox:
    """Sizes are rows and columns. Bars shrink by whole `multiple_px`, where they can."""

    frame_px: tuple[int, ...]
    input_px: tuple[int, int]
    multiple_px: int

    @property
    def factor(self) -> float:
        return float(np.divide(self.input_px, self.frame_px).min())

    @property
    def _fitted_px(self) -> list[int]:
        return [max(round(side * self.factor), 1) for side in self.frame_px]

    @property
    def _bars_px(self) -> list[int]:
        return (np.subtract(self.input_px, self._fitted_px) % self.multiple_px).tolist()

    def show(self, pixels: Pixels) -> Grey:
        image = pixels if pixels.dtype == np.uint8 else normalise(pixels)
        image = cv2.resize(image, self._fitted_px[::-1], interpolation=cv2.INTER_LINEAR)
        bars = [(bar // 2, bar - bar // 2) for bar in self._bars_px]
        return np.pad(image, bars, constant_values=BAR_GREY)

    def restore(self, found: Detections) -> Detections:
        """The boxes centred in the frame, in its pixels and cut off at its edges."""
        origin = np.floor_divide(self._bars_px, 2)[::-1]
        factors = np.divide(self._fitted_px, self.frame_px)[::-1]
        corners = (found.xyxy.reshape(-1, 2, 2) - origin) / factors
        centres, size = corners.mean(axis=1), self.frame_px[::-1]
        low, high = corners.clip(0, size).transpose(1, 0, 2)
        xywh = np.hstack([(low + high) / 2, high - low], dtype=np.float32)
        return replace(found, xywh=xywh)[((centres >= 0) & (centres < size)).all(axis=1)]
