"""Any colour and bit depth to 8-bit grey, so that every form of one footage reads the same."""

from collections.abc import Callable

import cv2
import numpy as np

from vetcasa.core.records import Pixels

SENSOR_BITS = (8, 10, 12, 14, 16)
MIN_LEVELS = 64
STRETCH_MARGIN = 0.1


def luma(image: Pixels, *, bgr: bool = False) -> Pixels:
    """Return one channel from grey, grey with alpha, colour, or colour with alpha."""
    if image.dtype == np.bool_:
        image = image.astype(np.uint8) * 255
    elif image.dtype not in (np.uint8, np.uint16):
        image = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    if image.ndim == 2:
        return image
    if image.shape[2] < 3:
        return np.ascontiguousarray(image[..., 0])
    return cv2.cvtColor(image[..., :3], cv2.COLOR_BGR2GRAY if bgr else cv2.COLOR_RGB2GRAY)


def eight_bit_mapping(read: Callable[[int], Pixels], count: int = 1) -> Callable[[Pixels], Pixels]:
    """Return one mapping for a whole recording, from its first, middle and last grey frames.

    It keeps the sensor's top eight bits, which undoes any widening of 8-bit footage exactly.
    Where that would throw away the contrast of a dim picture, it stretches the range in use.
    """
    samples = [read(0)]
    if samples[0].dtype == np.uint8:
        return np.ascontiguousarray
    samples += [read(index) for index in sorted({count // 2, count - 1} - {0})]
    cleaned = [cv2.medianBlur(sample, 3) for sample in samples]  # hot pixels set no range
    low = min(float(sample.min()) for sample in cleaned)
    high = max(float(sample.max()) for sample in cleaned)
    peak = max(float(sample.max()) for sample in samples)
    if samples[0].dtype == np.float32 and peak <= 1:
        step, rounding = 1 / 255, 0.5
    else:
        bits = next((bits for bits in SENSOR_BITS if peak < 2**bits), SENSOR_BITS[-1])
        step, rounding = 2.0 ** (bits - 8), 0.0
    levels = (high - low) / step
    finer = len(np.unique(cleaned[0][::4, ::4])) > levels + 2
    if low < 0 or high > 256 * step or (levels < MIN_LEVELS and finer):
        margin = STRETCH_MARGIN * (high - low)
        step = (high - low + 2 * margin) / 256 or 1.0
        rounding = (margin - low) / step

    def convert(grey: Pixels) -> Pixels:
        scaled = grey * np.float32(1 / step) + np.float32(rounding)
        return scaled.clip(0, 255, out=scaled).astype(np.uint8)

    return convert
