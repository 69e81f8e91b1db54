"""Frames as the browser gets them: a stream of packets, each a picture and the facts about it."""

import json
import struct
from typing import Annotated

import cv2
from pydantic import Field

from vetcasa.core.records import Pixels
from vetcasa.imaging import halved

MEDIA_TYPE = "application/octet-stream"
QUALITY = 80

Width = Annotated[int, Field(ge=16, le=16_384)]


def packet(pixels: Pixels, width_px: int, facts: dict[str, object], *, raw: bool = False) -> bytes:
    """Two lengths, the facts as JSON, and a JPEG or the `raw` grey levels.

    The picture is halved while that leaves `width_px`. Other factors cost more than they save.
    """
    while pixels.shape[1] >= 2 * width_px and pixels.shape[0] > 1:
        pixels = halved(pixels)
    told = json.dumps(facts | {"height": pixels.shape[0], "width": pixels.shape[1]}).encode()
    if not raw:
        pixels = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]
    return struct.pack("<II", len(told), pixels.size) + told + pixels.tobytes()
