"""The [camera] table of the analyzer's configuration."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from vetcasa.core.forms import DEFECTS
from vetcasa.core.limits import FPS_RANGE, MAX_CELLS_PER_FRAME, MIN_FRAME_SIDE_PX, UM_PER_PX_RANGE
from vetcasa.core.settings import Checked

USUAL_FPS = 60
ARAVIS, ARGUS = "aravissrc", "nvarguscamerasrc"

Side = Annotated[int, Field(ge=MIN_FRAME_SIDE_PX, le=8192)]

_FOR_ALL = {"kind", "name", "fps", "buffer_mb", "stall_s"}
_FOR_REAL = {"size", "exposure_us", "gain"}
_OF_THE_SAMPLE = {"species", "cells", "motile_fraction", "stain", "defects", "contrast"}
_KEYS = {
    "v4l2": _FOR_REAL | {"device", "pixel_format"},
    "gstreamer": _FOR_REAL | {"pipeline"},
    "replay": {"files"},
    "simulator": {"size", "um_per_px", "seed", "slides"} | _OF_THE_SAMPLE,
}


class CameraSettings(Checked):
    kind: Literal["v4l2", "gstreamer", "replay", "simulator"]
    name: str | None = Field(default=None, min_length=1, max_length=80)
    """Replaces the identity that the camera gives, to which the scale is tied."""
    fps: float | None = Field(default=None, ge=FPS_RANGE[0], le=FPS_RANGE[1])
    size: tuple[Side, Side] | None = None
    """Width and height, in pixels."""
    exposure_us: float | None = Field(default=None, gt=0, le=1e6)
    gain: float | None = Field(default=None, ge=0, le=1e6)
    """In the camera's own unit."""
    buffer_mb: float | None = Field(default=None, gt=0)
    """For all the recordings that wait to be analysed. By default, the memory that is free."""
    stall_s: float = Field(default=2, ge=0.1, le=10)
    """A camera that sends nothing for this long counts as lost."""

    device: Path = Path("/dev/video0")
    pixel_format: Literal["GREY", "YUYV", "UYVY", "NV12", "MJPG"] | None = None

    pipeline: str = ""
    """A GStreamer description, without its sink."""

    files: tuple[Path, ...] = ()
    """Videos, TIFF stacks or folders of frames: one field each."""

    species: str = "bull"
    cells: float = Field(default=150, ge=0, le=MAX_CELLS_PER_FRAME)
    motile_fraction: float = Field(default=0.7, ge=0, le=1)
    defects: dict[str, Annotated[float, Field(ge=0, le=1)]] | None = None
    """The share of the cells that have each, by the name of the form."""
    contrast: Literal["positive-phase", "negative-phase"] = "positive-phase"
    stain: str = "coomassie"
    """Of the smear that a still shows."""
    um_per_px: float = Field(default=1, ge=UM_PER_PX_RANGE[0], le=UM_PER_PX_RANGE[1])
    seed: int | None = Field(default=None, ge=0)
    """Without one, each start shows other cells."""
    slides: int = Field(default=3, ge=1, le=20)
    """How many are rendered. Each is shown as four fields, mirrored in turn."""

    @property
    def element(self) -> str:
        """The first element of the pipeline."""
        return "".join(self.pipeline.partition("!")[0].split()[:1])

    @model_validator(mode="after")
    def _fits_its_kind(self) -> "CameraSettings":
        for key, field in type(self).model_fields.items():
            if key not in _FOR_ALL | _KEYS[self.kind] and getattr(self, key) != field.default:
                raise ValueError(f"{key} is no setting of a {self.kind} camera")
        if self.defects and (self.defects.keys() - DEFECTS or sum(self.defects.values()) > 1):
            raise ValueError(f"defects are shares, of at most 1 in all, of {', '.join(DEFECTS)}")
        if self.kind == "replay" and not self.files:
            raise ValueError("a replay needs files")
        if self.kind == "gstreamer" and not self.element:
            raise ValueError("a gstreamer camera needs a pipeline")
        has_controls = self.kind == "v4l2" or self.element in (ARAVIS, ARGUS)
        if not has_controls and (self.exposure_us, self.gain) != (None, None):
            raise ValueError(f"give {self.element} its exposure and gain inside the pipeline")
        for key, own in (("exposure_us", "exposure(timerange)?"), ("gain", "gain(range)?")):
            source = self.pipeline.partition("!")[0]
            if getattr(self, key) is not None and re.search(rf"\s{own} *=", source):
                raise ValueError(f"{key} is set in the pipeline as well; keep one")
        if self.fps and self.exposure_us and self.exposure_us * self.fps > 1e6:
            raise ValueError(f"at {self.fps:g} fps, exposure_us is {1e6 // self.fps:.0f} at most")
        return self
