"""Detections as CSV: each object's centre and size, in the input's pixels."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.forms import FIELD_FORMS, UNCLEAR
from vetcasa.core.records import CellClass, Detections

HEADER = "source,frame,x,y,w,h,score,class"


def write_detections(
    path: Path,
    frames: Iterable[tuple[Path, int, Detections]],
    model_classes: Sequence[str] = (),
    *,
    forms: bool = False,
) -> Counter[str]:
    """Write each frame's objects as they come. Returns the number of `frames` and of each class.

    With the names of `model_classes` there is one more column, and totals such as `sperm/normal`.
    With `forms` there is a last column of that name.
    """
    totals: Counter[str] = Counter()
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(HEADER + ",model_class" * bool(model_classes) + ",form" * forms + "\n")
        for source, index, found in frames:
            totals["frames"] += 1
            # `./` keeps a name that starts like a formula the same path.
            start = _as_text(str(source), guard="./")
            values = np.column_stack([found.xywh, found.scores])
            if forms:
                named = UNCLEAR if found.forms is None else np.array(FIELD_FORMS)[found.forms]
                values = np.column_stack(
                    [values.astype(object), np.broadcast_to(named, len(found))]
                )
            for name, own, chosen in _by_class(found, model_classes):
                end = "," + _as_text(own, guard="'") if model_classes else ""
                line = f"{start},{index},%.2f,%.2f,%.2f,%.2f,%.3f,{name}{end}{',%s' * forms}\n"
                rows = values[chosen]
                file.write(line * len(rows) % tuple(rows.ravel().tolist()))
                totals.update(dict.fromkeys([name, f"{name}/{own}"] if own else [name], len(rows)))
    return totals


def _by_class(
    found: Detections, model_classes: Sequence[str]
) -> Iterator[tuple[str, str, NDArray[np.bool_]]]:
    """The analyzer's class, the model's if it is known, and which objects have both."""
    for kind in CellClass:
        chosen = found.classes == kind
        if not model_classes or found.model_classes is None:
            yield kind.name.lower(), "", chosen
            continue
        for own in np.unique(found.model_classes[chosen]).tolist():
            name = model_classes[own] if own >= 0 else ""
            yield kind.name.lower(), name, chosen & (found.model_classes == own)


def _as_text(text: str, guard: str) -> str:
    """A cell, ready for `%`, that a spreadsheet will not run as a formula."""
    if text.startswith(("=", "+", "-", "@", "\t", "\r")):
        text = guard + text
    if any(mark in text for mark in ',;"\r\n\t'):
        text = '"' + text.replace('"', '""') + '"'
    return text.replace("%", "%%")
