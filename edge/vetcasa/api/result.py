"""The result that the Python calls return."""

import tempfile
import weakref
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import MeasuredField
from vetcasa.core.results import SampleResult
from vetcasa.core.tracks import POINT

TRACKS = np.dtype(
    [
        *((name, np.int32) for name in ("field", "track", "frame")),
        ("time_s", np.float64),
        *((name, np.float32) for name in ("x", "y", "x_um", "y_um")),
        ("measured", np.bool_),
    ]
)
_IN_MEMORY_BYTES = 8_000_000


class Result(SampleResult):
    """The keys of result.json, with `cells` and `tracks` as arrays that pandas takes directly."""

    cells: NDArray[Any]
    """The rows of cells.csv."""
    _scales: dict[int, tuple[int, float]]
    _points: Any

    @classmethod
    def of(
        cls, result: SampleResult, cells: NDArray[Any], fields: Mapping[int, MeasuredField]
    ) -> "Result":
        made = cls(**vars(result))
        # Long clips' points wait on the disk, since most callers never ask for them.
        points, scales = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES), {}  # noqa: SIM115
        weakref.finalize(made, points.close)
        for number, field in fields.items():
            size = sum(points.write(c.tobytes()) for c in field.observation.input_tracks().chunks())
            scales[number] = size, field.observation.um_per_px
        vars(made).update(cells=cells, _points=points, _scales=scales)
        return made

    @cached_property
    def tracks(self) -> NDArray[Any]:
        """Every point as it was filmed, in order of field, track and frame."""
        parts = [np.empty(0, TRACKS)]
        self._points.seek(0)
        for number, (size, um_per_px) in self._scales.items():
            points = np.frombuffer(self._points.read(size), POINT)
            points = points[np.argsort(points["track"], kind="stable")]
            parts.append(part := np.zeros(len(points), TRACKS))
            for name in ("track", "frame", "time_s", "x", "y", "measured"):
                part[name] = points[name]
            part["field"] = number
            part["x_um"], part["y_um"] = points["x"] * um_per_px, points["y"] * um_per_px
        return np.concatenate(parts)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tracks": self.tracks, "_points": None}
