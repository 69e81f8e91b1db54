"""When the census looks at a field: often at first, then as doubts and new cells call for it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ScheduleParameters:
    least_wait_s: float = 0.15
    wait_share: float = 0.25
    """Of the time gone by. A short field needs its looks early; a long one has many anyway."""
    clean_wait_share: float = 0.6
    """For a field that the detector is sure of, where more looks would change little."""
    clean_errors_per_cell: float = 0.07
    most_wait_s: float = 1.0
    """While `unseen_share` of the tracks have begun since the last look."""
    settled_wait_s: float = 4.0
    unseen_share: float = 0.15
    likely_score: float = 0.6
    """Of the heads that enter that share. Weaker ones come and go all the time."""


PARAMETERS = ScheduleParameters()


class LookSchedule:
    """For each of a field's frames in turn: ask `take_turn`, and then `note_tracks`."""

    def __init__(self) -> None:
        self._start_s = self._looked_s = math.nan
        self._ids, self._last_seen_id = np.empty(0, np.int32), -1
        self._is_looking = False
        self._errors, self._cells = 0.0, 0

    def take_turn(self, time_s: float) -> bool:
        """Tell whether to look at the frame of this time. The first is always looked at."""
        if is_first := math.isnan(self._start_s):
            self._start_s = time_s
        self._is_looking = is_first or self._is_due(time_s - self._looked_s)
        if self._is_looking:
            self._looked_s = time_s
        return self._is_looking

    def note_tracks(self, live_ids: NDArray[np.int32], scores: NDArray[np.float32]) -> None:
        """Take in the ids of that frame's heads. New tracks of likely ones call for a look."""
        self._ids = live_ids[scores >= PARAMETERS.likely_score]
        if self._is_looking:
            self._last_seen_id = max(self._last_seen_id, int(live_ids.max(initial=-1)))

    def note_look(self, expected_errors: float, cells: int) -> None:
        """Take in how many errors the detector expects among the cells of one look."""
        self._errors, self._cells = self._errors + expected_errors, self._cells + cells

    def _is_due(self, waited_s: float) -> bool:
        is_clean = self._errors < PARAMETERS.clean_errors_per_cell * self._cells
        share = PARAMETERS.clean_wait_share if is_clean else PARAMETERS.wait_share
        wait_s = share * (self._looked_s - self._start_s)
        if waited_s >= min(max(wait_s, PARAMETERS.least_wait_s), PARAMETERS.settled_wait_s):
            return True
        if waited_s < PARAMETERS.most_wait_s:
            return False
        unseen = np.count_nonzero(self._ids > self._last_seen_id)
        return bool(unseen >= PARAMETERS.unseen_share * np.count_nonzero(self._ids >= 0))
