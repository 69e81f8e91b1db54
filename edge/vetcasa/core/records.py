"""What capture, detection and the pipeline hand on.

Positions are in the input's pixels, with (0, 0) at the top-left corner of the first pixel.
"""

from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.forms import FIELD_FORMS, UNCLEAR
from vetcasa.core.registration import Registration
from vetcasa.core.tracks import Tracks

Pixels = NDArray[Any]
"""A grey image, uint8 or uint16, as (rows, columns)."""


@dataclass(frozen=True, slots=True)
class Frame:
    index: int
    """Position in the input, from 0. Dropping a repeated frame leaves a hole."""
    time_s: float
    pixels: Pixels


class LeftOut(str, Enum):
    """Why a distinct frame was not measured."""

    BLURRED = "blurred"
    BADLY_EXPOSED = "badly_exposed"
    STAGE_MOVING = "stage_moving"
    STALE = "stale"
    """It shows another moment or another place than the frames around it."""


class CellClass(IntEnum):
    SPERM = 0
    PINHEAD = 1
    CLUSTER = 2
    DEBRIS = 3


@dataclass(frozen=True, slots=True)
class Detections:
    """The objects found in one frame, one row each."""

    xywh: NDArray[np.float32]
    """Centre and size."""
    scores: NDArray[np.float32]
    classes: NDArray[np.uint8]
    cells: NDArray[np.float32]
    """The estimated number of cells in the object: 1, except for a cluster."""
    model_classes: NDArray[np.int32] | None = None
    """From a box detector: the index among its own classes, or -1 if unknown."""
    forms: NDArray[np.uint8] | None = None
    """Places in `FIELD_FORMS`, where they were asked for."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Detections":
        own = None if self.model_classes is None else self.model_classes[rows]
        forms = None if self.forms is None else self.forms[rows]
        return Detections(
            self.xywh[rows], self.scores[rows], self.classes[rows], self.cells[rows], own, forms
        )

    @property
    def sperm(self) -> "Detections":
        return self[self.classes == CellClass.SPERM.value] if self.classes.any() else self

    @property
    def xyxy(self) -> NDArray[np.float32]:
        centres, halves = self.xywh[:, :2], self.xywh[:, 2:] / 2
        return np.concatenate([centres - halves, centres + halves], axis=1)


@dataclass(frozen=True, slots=True)
class Census:
    """What a field held besides free sperm, as means per frame."""

    pinheads: float
    debris: float
    clustered_cells: float
    covered_share: float = 0
    """Of the picture, the part under bubbles, captions and lumps, where no cell could be seen."""
    expected_errors: float = 0
    """The heads that the detector is likely to have missed or made up, by its own scores."""
    tracked_swimmers: float = 0
    untracked_swimmers: float = 0
    """Of the head-like spots that plainly left their places, those with a track and without."""
    clutter: float = 0
    """The expected errors in 100,000 pixels, at the scale that the detector sees."""


class HeadVerdict(IntEnum):
    """What morphology while tracking proposes."""

    NORMAL = 0
    ABNORMAL = 1
    UNCLASSIFIABLE = 2


HEAD = np.dtype(
    [
        ("track", np.int32),
        ("verdict", np.uint8),
        ("vacuole", np.bool_),  # False too where the head is unclassifiable
        ("looks", np.int32),  # the frames that voted
    ]
)
Heads = NDArray[Any]
"""An array of `HEAD`, in order of track."""

TRACK_FORM = np.dtype([("track", np.int32), ("form", np.uint8)])
TrackForms = NDArray[Any]
"""An array of `TRACK_FORM`, in order of track. A form is a place in `FIELD_FORMS`."""


def forms_of(forms: TrackForms | None, tracks: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the form of each of these tracks; `unclear` for one that has none."""
    found = np.full(len(tracks), FIELD_FORMS.index(UNCLEAR), np.uint8)
    if forms is not None:
        known = np.isin(tracks, forms["track"])
        found[known] = forms["form"][np.searchsorted(forms["track"], tracks[known])]
    return found


@dataclass(frozen=True, slots=True)
class Observation:
    """One field, tracked and not yet measured. Tracks read from a file leave the defaults."""

    source: str
    tracks: Tracks
    """Free sperm only."""
    frame_indices: NDArray[np.int32]
    """Every frame that was used, with or without cells."""
    times_s: NDArray[np.float64]
    frames_read: int
    """Those that were repeated or left out included."""
    fps: float
    """The input's nominal rate. Measures use `times_s`."""
    um_per_px: float
    size_px: tuple[int, int] | None = None
    """Width and height of the area in which cells were counted."""
    first_frame: Frame | None = None
    census: Census | None = None
    origin_px: tuple[int, int] = (0, 0)
    """The top-left corner of the counted area, past any black bars."""
    deinterlaced: bool = False
    """Then each of the input's frames is two here: every index, count and rate is doubled."""
    heads: Heads | None = None
    """None where no head was looked at, as at low magnification."""
    heads_model: str | None = None
    """The fingerprint of the model that looked."""
    forms: TrackForms | None = None
    """None where no tail was looked at."""
    forms_model: str | None = None
    forms_validated: bool = False
    """Whether the laboratory had validated that model for this species and scale."""
    left_out: dict[str, int] = field(default_factory=dict)
    """The number of frames for each `LeftOut` that applied."""
    left_out_indices: NDArray[np.int32] | None = None
    """Those frames, less their repeats."""
    head_length_um: float | None = None
    """Of the typical head, as the picture shows it. It checks the scale, and is no morphometry."""
    checksum: int | None = None
    """Of the first frame's pixels, by which a copy of the clip is known."""
    registration: Registration | None = None
    """From the pixels. It serves the measuring alone, and the store does not keep it."""
    typical_frame: Frame | None = None
    """Of middling sharpness among those used, cut to the counted area. It is never kept."""
    replaced_fps: float | None = None
    """The file's own rate, where the user gave one that contradicts it."""

    @property
    def is_filmed(self) -> bool:
        """Whether it came from pictures, even if none of them is at hand now."""
        return self.first_frame is not None or self.census is not None

    @property
    def open_area_px(self) -> float | None:
        """The area in which a cell could have been seen, in square pixels."""
        covered_share = self.census.covered_share if self.census else 0
        return self.size_px and self.size_px[0] * self.size_px[1] * (1 - covered_share)

    @property
    def moments_per_frame(self) -> int:
        return 2 if self.deinterlaced else 1

    def measured_as(self, index: int) -> int | None:
        """The frame whose cells this one shows: itself, the one that it repeats, or None if it was
        left out."""
        used = int(self.frame_indices[self.frame_indices <= index].max(initial=-1))
        unfit = self.left_out_indices
        is_unfit = unfit is not None and ((unfit > used) & (unfit <= index)).any()
        return None if used < 0 or is_unfit else used

    def in_input_frames(self, count: int) -> int:
        return -(-count // self.moments_per_frame)

    def input_tracks(self) -> Tracks:
        """Numbered as the input's frames are. A woven frame's first moment stands for it."""
        if not self.deinterlaced:
            return self.tracks
        tracks = Tracks()
        for chunk in self.tracks.chunks():
            points = chunk[chunk["frame"] % 2 == 0]
            points["frame"] //= 2
            tracks.append(points)
        return tracks
