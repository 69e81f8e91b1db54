"""The overlay video: every frame, with rings round the heads and short trails behind them."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import Frame
from vetcasa.core.spans import SpanReader
from vetcasa.core.tracks import POINT
from vetcasa.reporting.drawing import Painter

TRAIL_S = 0.3
SIDE_PX = (960, 1920)


def write_overlay(path: Path, field: MeasuredField, frames: Iterable[Frame]) -> None:
    seen = field.observation
    painter, reader = Painter(field, SIDE_PX), SpanReader(seen.tracks)
    with av.open(str(path), "w") as container:
        rate = Fraction(seen.fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, options={"crf": "20", "preset": "veryfast"})
        stream.width, stream.height = painter.size_px
        for frame in frames:
            index, trails = seen.measured_as(frame.index), np.empty(0, POINT)
            if index is not None:
                trails = reader.read(index - round(TRAIL_S * seen.fps), index)
            image = painter.paint(frame.pixels, trails[trails["frame"] == index], trails)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
