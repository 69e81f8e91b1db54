"""MOTChallenge text files: `frame, id, left, top, width, height, confidence, ...`.

Frames count from 1 in a file and from 0 everywhere else. In a file of tracks, confidence 0 marks
a point that was filled in; MOTChallenge's own labels use it for boxes to ignore.
"""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_cell_count
from vetcasa.core.text import read_text
from vetcasa.core.tracks import POINT, Points, Tracks
from vetcasa_native.formats.decimals import format_rows

Indices = NDArray[np.int32]

MAX_COORDINATE_PX = 1e6
_BLOCK_CHARACTERS = 2**20
_MAX_WHOLE = 2**31 - 2
_LAYOUT = "write one box a line as frame,id,left,top,width,height,confidence"
_PLACES = bytes([0, 0, 2, 2, 2, 2, 3])
_STARTS_WITH_NUMBER = re.compile(r"""[\s"']*[-+]?\d[\d.e+]*["']?\s*[,;\s][\s"']*[-+]?\d""", re.I)
_HEADINGS = (
    r"frame.*|f",
    r".*id|track.*|identity|object|cell",
    r".*left|x|x_?(1|min|tl)|bb_?x",
    r".*top|y|y_?(1|min|tl)|bb_?y",
    r".*width|w|bb_?w",
    r".*height|h|bb_?h",
)


def read_detections(path: str | PathLike[str]) -> Points:
    """Read every box of a file, in frame order. Ids are ignored, and `time_s` is left at 0."""
    table = _Table(Path(path))
    confidence = table.rows[:, 6]
    if (confidence == -1).all():
        confidence[:] = 1
    table.require(
        (confidence >= 0) & (confidence <= 1),
        "the confidence is outside 0 to 1",
        "rescale the detector's scores to probabilities",
    )
    points = table.points()
    return points[np.argsort(points["frame"], kind="stable")]


def read_tracks(path: str | PathLike[str], fps: float) -> Tracks:
    """Read the tracks of a file. Ids from 0 are moved up by one."""
    if not 0 < fps < np.inf:
        raise InputError(path, f"the frame rate is {fps}", "give a positive number of frames/s")
    table = _Table(Path(path))
    frames, ids, confidence = table.rows[:, [0, 1, 6]].T
    table.require(ids >= 0, "the box has no track id", "link detections with `vetcasa track`")
    table.require(_is_whole(ids), "the id is not a whole number below 2^31", _LAYOUT)
    table.require(
        is_first(frames, ids), "the track is in this frame twice", "give each cell its own id"
    )
    points = table.points()
    points["time_s"] = points["frame"] / fps
    points["track"] = ids + (ids == 0).any()
    # Some trackers write 0 on every line, which then marks nothing.
    if confidence.any():
        points["measured"] = confidence != 0
    return Tracks(points)


def is_first(frames: NDArray[np.float64], ids: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Tell which rows are the first of their track in their frame."""
    order = np.lexsort((ids, frames))
    first = np.ones(len(ids), bool)
    first[order[1:]] = (np.diff(frames[order]) != 0) | (np.diff(ids[order]) != 0)
    return first


def write_tracks(path: str | PathLike[str], tracks: Tracks) -> None:
    """Write the tracks, a run of frames at a time."""
    with Path(path).open("wb") as file:
        for points in tracks.chunks():
            x, y, w, h = (points[name].astype(np.float64) for name in "xywh")
            confidence = np.where(points["measured"], np.maximum(points["score"], 0.001), 0)
            columns = points["frame"] + 1, points["track"], x - w / 2, y - h / 2, w, h, confidence
            file.write(format_rows(np.column_stack(columns), _PLACES, b",-1,-1,-1\n"))


class _Table:
    """The first seven columns of a file, with the line that each row came from."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._separator: str | None = None
        self._columns = 0
        rows, indices = [np.empty((0, 7))], [np.empty(0, np.int32)]
        for lines, line_indices in _filled_lines(read_text(path)):
            start = 0 if self._columns else self._read_layout(lines, line_indices)
            if start < len(lines):
                rows.append(self._parse(lines[start:], line_indices[start:]))
                indices.append(line_indices[start:])
        self.rows, self._line_indices = np.concatenate(rows), np.concatenate(indices)

        frames, boxes = self.rows[:, 0], self.rows[:, 2:6]
        self.require(np.isfinite(self.rows).all(axis=1), "a value is not finite", "remove the line")
        self.require(_is_whole(frames), "the frame is not a whole number below 2^31", _LAYOUT)
        self.require(frames >= 1, "the frame is below 1", "count frames from 1")
        self.require((boxes[:, 2:] >= 0).all(axis=1), "the box has a negative size", _LAYOUT)
        within = (np.abs(boxes) <= MAX_COORDINATE_PX).all(axis=1)
        self.require(within, "the box is over a million pixels out", "give positions in pixels")
        if len(frames):
            check_cell_count(path, int(np.unique(frames, return_counts=True)[1].max()))

    def _read_layout(self, lines: list[str], indices: Indices) -> int:
        """Find the separator and the columns. Returns how many of the lines lie above the boxes."""
        path = self.path
        start = next((at for at, line in enumerate(lines) if _STARTS_WITH_NUMBER.match(line)), None)
        if _names(lines[0])[:2] == ["source", "frame"]:
            cause = "is a table as `vetcasa detect` writes it, not MOTChallenge"
            raise InputError(
                path, cause, "run `vetcasa analyze` on the recording to get its tracks"
            )
        if start is None:
            if not is_header(lines[-1]):
                raise InputError(path, "no line holds a box", _LAYOUT)
            return len(lines)
        # A short line above the boxes is a title. A long one names their columns.
        above = lines[start - 1] if start else ""
        if len(_names(above)) >= len(_HEADINGS) and not is_header(above):
            raise self._error(indices[start - 1], "these are not MOTChallenge's columns", _LAYOUT)
        first = lines[start].strip()
        self._separator = next((mark for mark in ";\t" if mark in first), None)
        if self._separator is None and re.match(r"[^\s,]+\s*,", first):
            self._separator = ","
        width = len(first.rstrip(",;").split(self._separator))
        if width > 10:
            cause = f"{width} columns where MOTChallenge has at most 10"
            raise self._error(indices[start], cause, _LAYOUT + ", with decimal points")
        self._columns = 7 if width > 6 else 6
        return start

    def require(self, holds: NDArray[np.bool_] | np.bool_, cause: str, remedy: str) -> None:
        if not holds.all():
            raise self._error(self._line_indices[int(holds.argmin())], cause, remedy)

    def points(self) -> Points:
        frames, _, left, top, w, h, confidence = self.rows.T
        points = np.zeros(len(frames), POINT)
        points["frame"], points["live_id"], points["measured"] = frames - 1, -1, True
        points["x"], points["y"], points["w"], points["h"] = left + w / 2, top + h / 2, w, h
        points["score"] = np.where(confidence < 0, 1, np.minimum(confidence, 1))
        return points

    def _parse(self, lines: list[str], indices: Indices) -> NDArray[np.float64]:
        separator, columns = self._separator, range(self._columns)
        if separator != ",":
            lines = [line.replace(",", ".") for line in lines]
        try:
            rows = np.loadtxt(lines, delimiter=separator, usecols=columns, ndmin=2)
        except ValueError as error:
            for index, line in zip(indices, lines, strict=True):
                try:
                    np.loadtxt([line], delimiter=separator, usecols=columns)
                except ValueError:
                    cause = f"{line.strip()[:60]!r} is not {len(columns)} numbers"
                    raise self._error(index, cause, _LAYOUT) from error
            raise
        return rows if len(columns) == 7 else np.column_stack([rows, np.ones(len(rows))])

    def _error(self, line_index: int, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.path}, line {line_index + 1}", cause, remedy)


def _filled_lines(text: str) -> Iterator[tuple[list[str], Indices]]:
    """A block at a time, since as lines a file takes several times its size."""
    start = lines_before = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        lines = text[start:end].removesuffix("\n").replace('"', "").split("\n")
        indices = np.arange(lines_before, lines_before + len(lines), dtype=np.int32)
        if min(lines)[:1].isdigit() and max(lines)[:1].isdigit():
            yield lines, indices
        elif filled := [at for at, line in enumerate(lines) if _is_filled(line)]:
            yield [lines[at] for at in filled], indices[filled]
        start, lines_before = end, lines_before + len(lines)


def _is_filled(line: str) -> bool:
    return line.strip(",; \t")[:1] not in ("", "#")


def _is_whole(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (values == np.floor(values)) & (values <= _MAX_WHOLE)


def _names(line: str) -> list[str]:
    return re.split(
        r"[,;\t]" if re.search(r"[,;\t]", line) else r"\s+", line.lower().strip(",; \t")
    )


def is_header(line: str) -> bool:
    """Return whether the names are in MOTChallenge's order: other tables hold numbers too."""
    names = _names(line)
    return len(names) >= len(_HEADINGS) and all(
        re.fullmatch(pattern, name.strip(" <>"))
        for pattern, name in zip(_HEADINGS, names, strict=False)
    )
