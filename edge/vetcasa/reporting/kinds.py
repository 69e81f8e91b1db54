"""What a cell was doing at each point of its track, which gives its ring a colour."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import Grade, MeasuredField, is_motile
from vetcasa.core.notices import TOTAL_MOTILITY, withheld_by
from vetcasa.core.tracks import Points


def point_kinds(field: MeasuredField) -> Callable[[Points], NDArray[np.integer]]:
    """Return a look-up of points' kinds: 0 progressive, 1 other motile, 2 static, 3 ungraded."""
    windows = field.motility.windows
    keys = _keys(windows["track"], windows["first_frame"])
    graded = windows["grade"] != Grade.UNGRADED
    graded &= TOTAL_MOTILITY not in withheld_by(field.notices)
    kinds = np.select([~graded, windows["progressive"], is_motile(windows)], [3, 0, 1], 2)
    return lambda points: kinds[
        np.searchsorted(keys, _keys(points["track"], points["frame"]), side="right") - 1
    ]


def _keys(tracks: NDArray[np.int32], frames: NDArray[np.int32]) -> NDArray[np.int64]:
    return (tracks.astype(np.int64) << 32) + frames
