"""The picture of a field's tracks. Rings go round the heads, and no line is drawn over one."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import Pixels
from vetcasa.core.spans import SpanReader
from vetcasa.core.tracks import Points
from vetcasa.imaging import normalise
from vetcasa.reporting.kinds import point_kinds

Image = NDArray[np.uint8]

# Blue, green, red. They stay apart for the colour-blind.
COLOURS = {
    "progressive": (255, 200, 0),
    "other motile": (0, 230, 255),
    "static": (60, 60, 255),
    "not graded": (235, 235, 235),
}
PICTURE_S = 1.0
"""Any more, and the tracks of a crowded field cover it."""
SIDE_PX = (1280, 2560)
LEGEND_PX = 32
PAPER_LEGEND = 2.8
"""Enlarges the legend of the least picture to about 7 points, when it is printed 76 mm wide."""
SHIFT = 4
"""OpenCV's bits of sub-pixel position."""


class Painter:
    """Draws one field's points on its frames."""

    def __init__(
        self, field: MeasuredField, side_px: tuple[int, int], for_paper: bool = False
    ) -> None:
        """The picture's longer side is kept within `side_px`."""
        assert field.observation.first_frame is not None
        shape = field.observation.first_frame.pixels.shape
        self._zoom = float(np.clip(max(shape), *side_px)) / max(shape)
        self._size = [max(2 * round(side * self._zoom / 2), 2) for side in shape[::-1]]
        self._kind = point_kinds(field)
        scale = PAPER_LEGEND * max(self._size) / SIDE_PX[0] if for_paper else 1
        self._legend = legend(self._size[0], self._zoom / field.observation.um_per_px, scale=scale)
        self.size_px = self._size[0], self._size[1] + len(self._legend)

    def paint(self, pixels: Pixels, heads: Points, trails: Points) -> Image:
        """Draw the frame with a ring round each of `heads`, the `trails`, and a legend."""
        grey = cv2.resize(normalise(pixels), self._size, interpolation=self._interpolation())
        clean = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        image, colours = clean.copy(), list(COLOURS.values())
        for colour, lines in zip(colours, self._lines(trails), strict=True):
            cv2.polylines(image, lines, False, colour, 1, cv2.LINE_AA, SHIFT)
        if len(heads):
            head_px = float(np.median(np.maximum(heads["w"], heads["h"]))) * self._zoom
            radius = round((0.7 * head_px + 3) * 2**SHIFT)
            centres, covered = self._places(heads).tolist(), np.zeros_like(grey)
            for centre, kind in zip(centres, self._kind(heads).tolist(), strict=True):
                cv2.circle(image, centre, radius, colours[kind], 1, cv2.LINE_AA, SHIFT)
                cv2.circle(covered, centre, round(0.55 * head_px * 2**SHIFT), (1,), -1, shift=SHIFT)
            cv2.copyTo(clean, covered, image)
        return np.concatenate([image, self._legend])

    def _interpolation(self) -> int:
        return cv2.INTER_AREA if self._zoom < 1 else cv2.INTER_LINEAR

    def _places(self, points: Points) -> NDArray[np.int32]:
        places = np.column_stack([points["x"], points["y"]]) * self._zoom - 0.5
        return np.round(places * 2**SHIFT).astype(np.int32)

    def _lines(self, trails: Points) -> Iterator[list[NDArray[np.int32]]]:
        """For each colour, the paths of the tracks that begin in it."""
        trails = trails.take(np.argsort(trails["track"], kind="stable"))
        starts = np.flatnonzero(np.diff(trails["track"], prepend=-1))
        lines = np.split(self._places(trails), starts)[1:]
        kinds = self._kind(trails[starts]).tolist()
        for wanted in range(len(COLOURS)):
            yield [line for line, kind in zip(lines, kinds, strict=True) if kind == wanted]


def write_picture(path: Path, field: MeasuredField) -> None:
    path.write_bytes(field_picture(field, for_paper=False))


def field_picture(field: MeasuredField, *, for_paper: bool = True) -> bytes:
    """Return a JPEG of the first frame, and where its cells went in the next second."""
    seen = field.observation
    frame = seen.first_frame
    assert frame is not None
    end = seen.frame_indices[np.searchsorted(seen.times_s, seen.times_s[0] + PICTURE_S) - 1]
    trails = SpanReader(seen.tracks).read(frame.index, end)
    image = Painter(field, SIDE_PX, for_paper).paint(
        frame.pixels, trails[trails["frame"] == frame.index], trails
    )
    return encode_jpeg(image)


def encode_jpeg(image: Image, quality: int = 90) -> bytes:
    sharp_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality, *sharp_colour])[1]
    return encoded.tobytes()


def legend(
    width_px: int,
    px_per_um: float,
    colours: Mapping[str, tuple[int, int, int]] = COLOURS,
    scale: float = 1,
) -> Image:
    """Return a strip with the colours' meanings and a scale bar. An enlarged one wraps."""
    font, white, thickness = cv2.FONT_HERSHEY_SIMPLEX, (255, 255, 255), round(scale)
    lengths_um = (500, 200, 100, 50, 20, 10, 5, 2, 1)
    bar_um = next((um for um in lengths_um if um * px_per_um <= width_px / 6), 1)
    margin, ring, gap, height = (round(px * scale) for px in (10, 6, 7, LEGEND_PX))
    rows, left = [np.full((height, width_px, 3), 24, np.uint8)], margin
    for name, colour in (*colours.items(), (f"{bar_um} um", None)):
        key_px = 2 * ring if colour else round(bar_um * px_per_um)
        whole_px = key_px + gap + cv2.getTextSize(name, font, scale / 2, thickness)[0][0]
        if scale > 1 and left > margin and left + whole_px > width_px:
            rows, left = [*rows, np.full_like(rows[0], 24)], margin
        row, middle = rows[-1], height // 2
        if colour:
            cv2.circle(row, (left + ring, middle), ring, colour, 2 * thickness, cv2.LINE_AA)
        else:
            cv2.line(row, (left, middle), (left + key_px, middle), white, 2 * thickness)
        place = left + key_px + gap, middle + round(5 * scale)
        cv2.putText(row, name, place, font, scale / 2, white, thickness, cv2.LINE_AA)
        left += whole_px + 2 * margin
    return np.concatenate(rows)
