"""Stills in colour, for the assays that depend on a stain."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.capture.folders import TIFF_SUFFIXES
from vetcasa.capture.grey import eight_bit_mapping, luma
from vetcasa.capture.images import decode_image
from vetcasa.capture.inputs import is_still, read_still
from vetcasa.core.errors import InputError
from vetcasa.core.records import Pixels


def read_colour_still(path: Path) -> NDArray[np.uint8]:
    """Read one picture as 8-bit blue, green and red. The channels keep their proportions."""
    if not is_still(path):
        remedy = "give JPEG, PNG, BMP or TIFF stills, with the channels merged into one colour page"
        raise InputError(path, "is not a single picture", remedy)
    is_tiff = path.suffix.lower() in TIFF_SUFFIXES
    image = _decode_tiff(path) if is_tiff else decode_image(path)
    image = eight_bit_mapping(lambda _: image)(image)
    return np.asarray(
        image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), np.uint8
    )


def _decode_tiff(path: Path) -> Pixels:
    import tifffile

    grey = read_still(path)  # which refuses a file that cannot be decoded
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.samplesperpixel < 3 and page.colormap is None:
            return grey
        # OpenCV garbles separate planes of 16 bits, and tifffile lacks some decoders.
        if page.colormap is not None or page.compression not in tifffile.TIFF.DECOMPRESSORS:
            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
            return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flags))
        image = np.moveaxis(page.asarray(), page.axes.index("S"), -1)
    return cv2.merge([luma(image[..., channel]) for channel in (2, 1, 0)])
