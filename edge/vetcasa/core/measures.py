"""One measured field: what motility and quality hand on to the sample and the reports."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.notices import CELLS, Notice, withheld_by
from vetcasa.core.records import HEAD, HeadVerdict, Observation, forms_of


class Grade(IntEnum):
    STATIC = 0
    SLOW = 1
    MEDIUM = 2
    RAPID = 3
    UNGRADED = 4
    """Seen too briefly to tell a swimmer from noise. It still counts as a cell."""


KINEMATICS = (
    "vcl_um_s",
    "vsl_um_s",
    "vap_um_s",
    "lin_pct",
    "str_pct",
    "wob_pct",
    "alh_um",
    "bcf_hz",
    "mad_deg",
)
MIN_KINEMATIC_S = 0.3
"""Shorter windows are graded, but stay out of the mean kinematics."""
MIN_KNOWN_SHARE = 0.25
"""A beat found in fewer of the windows than this may be chance, and speaks for no field."""

GATES = ("motile", "medium", "rapid", "progressive")
"""A rapid cell passes the first three."""

WINDOW = np.dtype(
    [
        ("track", np.int32),
        ("first_frame", np.int32),  # the input's index of the first frame that it stands for
        ("last_frame", np.int32),
        ("frames", np.int32),  # how many analysed frames it stands for
        ("weight", np.float32),  # in the shares: `frames`, plus those of ungraded windows like it
        ("duration_s", np.float32),
        ("x", np.float32),  # where it starts, in the input's pixels
        ("y", np.float32),
        ("extent_um", np.float32),  # the diagonal of the box round its path, leaps left out
        ("confidence", np.float32),  # the mean score, with 0 for a frame in which it was missed
        ("moves", np.bool_),  # by more than noise and Brownian motion explain
        ("is_long", np.bool_),  # enough for its own noise to decide that
        ("speed_error_um_s", np.float32),
        ("grade", np.uint8),
        ("progressive", np.bool_),
        ("borderline", np.float32, (4,)),  # added to its yes or no for each of `GATES`
        *((name, np.float32) for name in KINEMATICS),  # NaN where there is no value
    ]
)
Windows = NDArray[Any]
"""An array of `WINDOW`: up to one second of one track each."""


def is_motile(windows: Windows) -> NDArray[np.bool_]:
    return (windows["grade"] != Grade.STATIC) & (windows["grade"] != Grade.UNGRADED)


def is_timed(windows: Windows) -> NDArray[np.bool_]:
    """Tell which windows are motile, and long enough to count towards the kinematics."""
    return is_motile(windows) & (windows["duration_s"] >= MIN_KINEMATIC_S)


def passing_shares(windows: Windows) -> NDArray[np.float64]:
    """Return how much of each window passes each of `GATES`: 0 or 1, unless near a cut-off."""
    least = [Grade.SLOW, Grade.MEDIUM, Grade.RAPID]
    passes = (windows["grade"][:, None] >= least) & is_motile(windows)[:, None]
    return np.column_stack([passes, windows["progressive"]]) + windows["borderline"].astype(float)


@dataclass(frozen=True, slots=True)
class Motility:
    """A field's motion, before anything is withheld."""

    windows: Windows
    """In order of track, then of time."""
    frames: int
    duration_s: float
    frame_rate_hz: float
    """Of distinct frames, which may be below the input's nominal rate."""
    noise_um: float
    """Position noise per axis."""
    noise_speed_um_s: float
    """The VCL that this noise gives a static cell."""
    drift_um_s: float
    """The mean speed of the liquid across the picture, which was taken out of every path."""
    one_way_um_s: float
    """Above 0 when the moving cells glide one way with no beat, as a flow might carry them."""
    shake_um: float = 0
    """What is left of the picture's shaking, as a root mean square."""
    watched_s: float = 0
    """For how long a cell that stays in place should have been seen; 0 with no picture."""
    flow_um: NDArray[np.complex128] | None = None
    """How far the liquid has carried things, by frame. None in a field from version 0.1.0, whose
    windows do not say whether they move either, so it cannot be graded again."""

    def __post_init__(self) -> None:
        if self.windows.dtype != WINDOW:  # stored with fewer columns; the others default to 0
            windows = np.zeros(len(self.windows), WINDOW)
            for name in self.windows.dtype.names or ():
                windows[name] = self.windows[name]
            object.__setattr__(self, "windows", windows)

    @property
    def cells_per_frame(self) -> float:
        return int(self.windows["frames"].sum()) / max(self.frames, 1)

    def cells_by_grade(self) -> NDArray[np.float64]:
        """Mean cells per frame, indexed by `Grade`."""
        weights = self.windows["weight"].astype(np.float64)
        ungraded = weights[self.windows["grade"] == Grade.UNGRADED].sum()
        at_least = [weights.sum() - ungraded, *(weights @ passing_shares(self.windows)[:, :3]), 0]
        return np.append(-np.diff(at_least), ungraded).clip(min=0) / max(self.frames, 1)

    def progressive_cells(self) -> float:
        return float(self.windows["weight"] @ passing_shares(self.windows)[:, 3]) / max(
            self.frames, 1
        )

    def cell_weights(self, name: str, *, progressive: bool = False) -> NDArray[np.float64]:
        """Return the cells per frame that each window gives to the mean of a kinematic value."""
        windows = self.windows
        weights = windows["frames"] * is_timed(windows) / max(self.frames, 1)
        if progressive:
            weights *= windows["progressive"]
        known = weights * np.isfinite(windows[name])
        return known * (known.sum() > MIN_KNOWN_SHARE * weights.sum())

    def mean(self, name: str) -> tuple[float, float]:
        """Return a mean over motile cells, and the cells per frame behind it; 0, 0 for none."""
        weights = self.cell_weights(name)
        if not (cells := float(weights.sum())):
            return 0, 0
        return float(np.nansum(self.windows[name] * weights)) / cells, cells


@dataclass(frozen=True, slots=True)
class MeasuredField:
    observation: Observation
    motility: Motility
    notices: tuple[Notice, ...]

    @property
    def judged_tracks(self) -> NDArray[np.int32]:
        """The tracks that were given a form. Where the count is withheld, they may not be cells."""
        forms = self.observation.forms
        if forms is None or CELLS in withheld_by(self.notices):
            return np.empty(0, np.int32)
        return forms["track"]

    def forms(self, tracks: NDArray[Any]) -> NDArray[np.uint8]:
        """Return the proposed form of each of these tracks, as its place in `FIELD_FORMS`."""
        return forms_of(self.observation.forms if len(self.judged_tracks) else None, tracks)

    def head_verdicts(self, tracks: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """Return the `HeadVerdict` and the vacuole flag of each of these tracks."""
        heads = np.array([(-1, HeadVerdict.UNCLASSIFIABLE, False, 0)], HEAD)
        # Where the count is withheld, the objects may not be cells, or the scale may be wrong.
        if self.observation.heads is not None and CELLS not in withheld_by(self.notices):
            heads = np.concatenate([self.observation.heads, heads])
        rows = np.searchsorted(heads["track"][:-1], tracks)
        found = heads[np.where(heads["track"][rows] == tracks, rows, -1)]
        return found["verdict"], found["vacuole"]
