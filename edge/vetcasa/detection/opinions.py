"""What the detector said of the follower's candidates, carried on from frame to frame.

The follower makes the same mistake about a dead cell in every frame. Left to it, a faint one would
never get a track.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vetcasa_native.detection.pairing import pair_nearest

Rows = NDArray[np.float32]
"""Rows that begin with x and y."""
Scores = NDArray[np.float32]


class Candidates(NamedTuple):
    """One frame's candidates."""

    places: Rows
    """Less the movement of the picture."""
    scores: Scores
    chains: NDArray[np.intp]
    """A candidate within a step of one in the frame before has that one's number."""


class Opinions:
    """Holds a head's score for as long as it stays within `step_px` from frame to frame."""

    def __init__(self, step_px: float) -> None:
        nothing = np.empty((0, 2), np.float32)
        self._last = Candidates(nothing, nothing[:, 0], np.empty(0, np.intp))
        self._step_px, self._chains = step_px, 0
        self.held = nothing[:, 0]
        """For each of the latest candidates; 0 where the detector has said nothing."""

    def follow(self, places: Rows, scores: Scores) -> Candidates:
        """Move on to the next frame's candidates."""
        rows = pair_nearest(places, self._last.places, self._step_px)
        chains, held = np.arange(self._chains, self._chains + len(rows)), np.zeros_like(scores)
        goes_on = rows >= 0
        rows = rows[goes_on]
        chains[goes_on], held[goes_on] = self._last.chains[rows], self.held[rows]
        self._last, self.held = Candidates(places, scores, chains), held
        self._chains += len(chains)
        return self._last

    def hear(self, asked: Candidates, said: Scores) -> None:
        """Take in the detector's scores for this frame's candidates, or an earlier frame's."""
        _, now, then = np.intersect1d(self._last.chains, asked.chains, True, return_indices=True)
        self.held[now] = said[then]
