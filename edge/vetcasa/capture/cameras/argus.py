"""Checking that a Jetson CSI camera will film what it is asked to.

nvarguscamerasrc stretches whichever sensor mode it picks to the size asked for, and goes on with
another exposure or gain than one that it cannot give. It tells only standard output, so a child
process films one frame first.
"""

import os
import re
import subprocess
from dataclasses import dataclass

from vetcasa.capture.cameras.settings import CameraSettings
from vetcasa.core.errors import UnavailableError

DEFAULT_SIZE = (1920, 1080)
ASPECT_TOLERANCE = 0.005
"""An IMX219's 1640 x 1232 is 0.2% from 4:3."""
TRIAL_S = 8
SOURCE = "CSI camera"

_MODE = re.compile(
    r"(\d+) x (\d+) FR = ([\d.]+) fps.*Gain range min ([\d.]+), max ([\d.]+); "
    r"Exposure Range min (\d+), max (\d+)"
)
_CROPS_OR_TURNS = re.compile(r"\b(left|right|top|bottom) *=|flip-method *= *[1357a-z]")


@dataclass(frozen=True)
class SensorMode:
    width: float
    height: float
    fps: float
    min_gain: float
    max_gain: float
    min_exposure_ns: float
    max_exposure_ns: float

    def __str__(self) -> str:
        return f"{self.width:.0f}x{self.height:.0f} at {self.fps:.0f} fps"

    def gives(self, width: int, height: int) -> bool:
        """Return whether this mode comes to that size with square pixels, and none made up."""
        stretch = width * self.height / (height * self.width)
        return width <= self.width and abs(stretch - 1) <= ASPECT_TOLERANCE


def check(settings: CameraSettings, elements: list[str]) -> None:
    """Refuse settings that Argus would alter. `elements` is the pipeline, with no sink."""
    printed = _film_one_frame(elements)
    modes = [SensorMode(*map(float, found)) for found in _MODE.findall(printed)]
    chosen = re.search(r"Camera mode *= *(\d+)", printed)
    if not chosen or int(chosen[1]) >= len(modes):
        errors = re.findall(r"(?im)^.*(?:error|erroneous).*$", printed) or ["no mode was listed"]
        cause = f"does not start ({errors[0].strip()})"
        raise UnavailableError(SOURCE, cause, "check its cable, and that no other program has it")
    mode = modes[int(chosen[1])]
    for width, height in _sizes(" ! ".join(elements[1:])):
        if not mode.gives(width, height):
            listed = ", ".join(f"{number}: {each}" for number, each in enumerate(modes))
            cause = f"would stretch its {mode} to {width}x{height}"
            remedy = f"set size to a mode's, or add sensor-mode=N to the pipeline ({listed})"
            raise UnavailableError(SOURCE, cause, remedy)
    exposure_range_us = mode.min_exposure_ns / 1000, mode.max_exposure_ns / 1000
    for key, value, (low, high), words in [
        ("exposure_us", settings.exposure_us, exposure_range_us, "Exposure Time"),
        ("gain", settings.gain, (mode.min_gain, mode.max_gain), "Gain"),
    ]:
        # The element has limits of its own, narrower than some sensors'.
        is_ignored = f"Invalid {words} Range Input" in printed
        if value is not None and (is_ignored or not low <= value <= high):
            remedy = f"set one {'further ' * is_ignored}inside {low:g} to {high:g}"
            raise UnavailableError(SOURCE, f"cannot give {key} = {value:g}", remedy)


def _sizes(description: str) -> list[tuple[int, int]]:
    """Return the sizes that the whole picture is scaled to, on its way down a pipeline."""
    whole = _CROPS_OR_TURNS.split(description)[0]
    widths, heights = (
        map(int, re.findall(rf"\b{side} *= *(?:\(int\))? *(\d+)", whole))
        for side in ("width", "height")
    )
    return list(zip(widths, heights, strict=False)) or [DEFAULT_SIZE]


def _film_one_frame(elements: list[str]) -> str:
    source, *later = elements
    description = " ! ".join([f"{source} num-buffers=1", *later, "fakesink"])
    # gst-launch would escape the spaces inside an argument, so each word is one.
    command = ["gst-launch-1.0", *description.split()]
    plain_numbers = os.environ | {"LC_ALL": "C"}
    try:
        done = subprocess.run(command, env=plain_numbers, capture_output=True, timeout=TRIAL_S)
    except FileNotFoundError as missing:
        remedy = "install gstreamer1.0-tools"
        raise UnavailableError(SOURCE, "needs gst-launch-1.0", remedy) from missing
    except subprocess.TimeoutExpired as late:
        remedy = "check its cable, and restart nvargus-daemon"
        raise UnavailableError(SOURCE, f"sent no picture for {TRIAL_S} s", remedy) from late
    return (done.stdout + done.stderr).decode(errors="replace")
