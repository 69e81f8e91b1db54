"""Tracks as a table with headings: TrackMate's spots, or plain track, frame, x and y."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_cell_count, check_frame_count
from vetcasa.core.tracks import POINT, Tracks
from vetcasa.formats import mot
from vetcasa.formats.numbers import Numbers, table_bytes
from vetcasa.formats.tables import Table, TableRow, plain_heading, read_table
from vetcasa.formats.workbooks import is_workbook

MAX_BYTES = 100_000_000
MAX_ROWS = 500_000
STATED_FPS = (10, 500)
"""Outside it, the times come from a stack that was never calibrated."""

_WIDEST = 20_000
_MICRONS = ("um", "μm", "micron", "microns", "micrometer", "micrometre")
_UM: dict[str, float | None] = {"nm": 1e-3, "mm": 1e3, **dict.fromkeys(_MICRONS, 1.0)}
_UM |= dict.fromkeys(("", "px", "pixel", "pixels"))
_S: dict[str, float | None] = {"ms": 1e-3, "msec": 1e-3, "min": 60}
_S |= dict.fromkeys(("s", "sec", "second", "seconds"), 1.0) | dict.fromkeys(("", "frame", "frames"))
_KEYS = {
    **dict.fromkeys(("track", "track id", "trackid", "particle", "trajectory"), "track"),
    "id": "id",  # the track's, unless another column has that
    **dict.fromkeys(("frame", "frame id", "frame number", "slice"), "frame"),
    **{
        f"{name} {unit}".strip(): key
        for key, units in (("x", _UM), ("y", _UM), ("t", _S))
        for name in (key, f"position {key}", *["time"] * (key == "t"))
        for unit in units
    },
}


@dataclass(frozen=True, slots=True)
class Spots:
    tracks: Tracks
    frame_indices: NDArray[np.int32]
    """From the first frame that has a spot to the last."""
    times_s: NDArray[np.float64]
    fps: float
    um_per_px: float


def is_spots_table(path: Path) -> bool:
    """Tell such a table from a MOTChallenge file, by its headings."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(65_536)
    for line in start.decode("utf-8-sig", "replace").splitlines()[:30]:
        keys = {_KEYS.get(plain_heading(cell)) for cell in re.split(r"[,;\t]", line)}
        if {"x", "y"} <= keys and keys & {"track", "id"}:
            return not mot.is_header(line.replace('"', ""))
    return is_workbook(start)


def read_spots(path: Path, fps: float | None, um_per_px: float | None) -> Spots:
    """Read a table in the units and times that it states, or else in pixels and frames.

    `fps` replaces its times. Positions in µm with no `um_per_px` count as pixels of 1 µm.
    """
    content = table_bytes(path, MAX_BYTES)
    table = read_table(str(path), content, _KEYS, "x", max_bytes=MAX_BYTES, max_rows=MAX_ROWS)
    keys = {key for _, key in table.columns}
    names = ("track" if "track" in keys or "id" not in keys else "id", "frame", "x", "y")
    if missing := [name for name in names if name not in keys]:
        raise InputError(path, f"has no column headed {missing[0]}", "give track, frame, x and y")
    # TrackMate follows its headings with two rows of names and one of units.
    above = [*takewhile(lambda row: not re.search(r"\d", _text(row, "x")), table.rows[:3])]
    x_um, y_um = (_unit(path, table, above, axis, _UM) or um_per_px for axis in "xy")
    if x_um is None or y_um is None:
        raise InputError(path, "does not say that it is in µm", "give --um-per-px, or 1 if it is")
    unit_s = _unit(path, table, above, "t", _S) if "t" in keys and fps is None else None
    if fps is None and unit_s is None:
        raise InputError(path, "has no times in seconds", "give --fps")

    rows, numbers = table.rows[len(above) :], Numbers(table.rows, dict.fromkeys("txy", _WIDEST))
    ids = np.array([numbers.read(row, names[0]) for row in rows])
    rows = [row for row, tracked in zip(rows, ids == ids, strict=True) if tracked]
    if not rows:
        raise InputError(path, "holds no tracks", "export the spots after tracking")
    ids = ids[ids == ids]
    frames, x, y = (np.array([numbers.read(row, name) for row in rows]) for name in names[1:])

    def require(holds: NDArray[np.bool_], cause: str, remedy: str) -> None:
        if not holds.all():
            raise InputError(rows[int(holds.argmin())].source, cause, remedy)

    for name, column in (("track", ids), ("frame", frames)):
        is_whole = (column >= 0) & (column < 2**31 - 2) & (column == np.floor(column))
        require(is_whole, f"the {name} is not a whole number from 0", "correct it")
    is_placed = np.maximum(np.abs(x), np.abs(y)) <= mot.MAX_COORDINATE_PX
    require(is_placed, "the spot has no position, or one over a million", "remove the line")
    cause = "the track is in this frame twice"
    require(mot.is_first(frames, ids), cause, "track with no splitting or merging")
    check_frame_count(path, int(np.ptp(frames)) + 1)
    check_cell_count(path, int(np.unique(frames, return_counts=True)[1].max()))

    indices = np.arange(frames.min(), frames.max() + 1).astype(np.int32)
    if fps is None:
        stated_s = np.array([numbers.read(row, "t") for row in rows]) * (unit_s or 1)
        require(np.isfinite(stated_s), "the spot has no time", "give --fps")
        times_s, fps = _frame_times(path, indices, frames, stated_s)
    else:
        times_s = indices / fps
    scale = um_per_px or 1.0
    points = np.zeros(len(rows), POINT)
    points["frame"], points["track"] = frames, ids + (ids == 0).any()
    points["time_s"] = times_s[points["frame"] - indices[0]]
    points["x"], points["y"] = x * (x_um / scale), y * (y_um / scale)
    points["live_id"], points["score"], points["measured"] = -1, 1, True
    return Spots(Tracks(points[np.lexsort((ids, frames))]), indices, times_s, fps, scale)


def _text(row: TableRow, key: str) -> str:
    return row.cells[key].text if key in row.cells else ""


def _unit(
    path: Path, table: Table, above: list[TableRow], key: str, units: dict[str, float | None]
) -> float | None:
    """The size of a column's unit in µm or seconds. None for pixels, frames or no unit."""
    heading = next(plain_heading(heading) for heading, its in table.columns if its == key)
    stated = [text for row in above if (text := _text(row, key)).startswith("(")]
    if not stated:
        return units.get(heading.split()[-1])
    if (unit := plain_heading(stated[0])) not in units:
        remedy = "give --fps" if key == "t" else "calibrate the stack in µm, and track it again"
        raise InputError(path, f"{key} is in {stated[0]}, which is no known unit", remedy)
    return units[unit]


def _frame_times(
    path: Path,
    indices: NDArray[np.int32],
    frames: NDArray[np.float64],
    stated_s: NDArray[np.float64],
) -> tuple[NDArray[np.float64], float]:
    """Each frame's time, and the usual rate. Times that were only rounded are made even."""
    seen, first = np.unique(frames, return_index=True)
    times_s = stated_s[first]
    if len(seen) < 2 or (np.diff(times_s) <= 0).any():
        raise InputError(path, "its times do not rise from frame to frame", "give --fps")
    frame_s, start_s = np.polyfit(seen, times_s, 1)
    if np.abs(start_s + frame_s * seen - times_s).max() < frame_s / 3:
        frame_s = 1 / round(1 / frame_s, 3) if frame_s < 1 else frame_s
        times_s = start_s + frame_s * seen
    else:
        frame_s = np.median(np.diff(times_s) / np.diff(seen))
    if not STATED_FPS[0] <= 1 / frame_s <= STATED_FPS[1]:
        raise InputError(path, f"its times say {1 / frame_s:.3g} frames a second", "give --fps")
    return np.interp(indices, seen, times_s), float(1 / frame_s)
