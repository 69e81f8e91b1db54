"""Detections as CSV: each object's centre and size, in the input's pixels."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vetcasa.core.records import CellClass, Detections

HEADER = "source,frame,x,y,w,h,score,class\n"


def write_detections(path: Path, frames: Iterable[tuple[Path, int, Detections]]) -> Counter[str]:
    """Write each frame's objects as they come. Returns the number of `frames` and of each class."""
    totals: Counter[str] = Counter()
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(HEADER)
        for source, index, found in frames:
            totals["frames"] += 1
            start = f"{_as_text(source)},{index},".replace("%", "%%")
            values = np.column_stack([found.xywh, found.scores])
            for kind in CellClass:
                rows, name = values[found.classes == kind], kind.name.lower()
                line = f"{start}%.2f,%.2f,%.2f,%.2f,%.3f,{name}\n"
                file.write(line * len(rows) % tuple(rows.ravel().tolist()))
                totals[name] += len(rows)
    return totals


def _as_text(source: Path) -> str:
    """A spreadsheet would run a name that starts like a formula. `./` keeps it the same path."""
    text = str(source)
    if text.startswith(("=", "+", "-", "@", "\t", "\r")):
        text = f"./{text}"
    quoted = '"' + text.replace('"', '""') + '"'
    return quoted if any(mark in text for mark in ',;"\r\n\t') else text
