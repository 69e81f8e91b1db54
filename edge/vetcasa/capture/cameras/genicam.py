"""Setting up a GenICam camera and reading it back, where aravissrc does too little."""

import math
import re
from ctypes import POINTER, byref, c_char_p, c_double, c_int
from dataclasses import replace
from functools import partial
from typing import Any

from vetcasa.capture.cameras.libgst import GError, Pipeline, Pointer, function, take_message
from vetcasa.capture.cameras.settings import CameraSettings
from vetcasa.capture.cameras.source import CameraInfo
from vetcasa.core.errors import UnavailableError

LIBRARY = "libaravis-0.8.so.0"


def _call(camera: Pointer, name: str, kind: Any, *arguments: Any) -> Any:
    """Call one of Aravis's camera functions. It gives None for a feature that the camera lacks."""
    error = POINTER(GError)()
    value = function(f"arv_camera_{name}", kind, library=LIBRARY)(camera, *arguments, byref(error))
    if error:
        take_message(error)
        return None
    return value


def prepare(pipeline: Pipeline, settings: CameraSettings) -> None:
    """Set the exposure, and a region in the sensor's middle, before the pipeline starts.

    aravissrc reads the limits of the frame rate first, so it would refuse a rate that only a
    smaller region or a shorter exposure allows. And it would crop at the corner, where a
    microscope's picture is darkest and least sharp.
    """
    source = pipeline.element("camera")
    get, put = partial(function("g_object_get", None), source), function("g_object_set", None)
    if not (camera := pipeline.object_property(source, "camera")):
        get(b"camera-name", byref(name := c_char_p()), None)
        put(source, b"camera-name", name, None)  # this opens it; with no name, the first one
        function("g_free", None)(name)
        if not (camera := pipeline.object_property(source, "camera")):
            return  # starting the pipeline will say why
    call = partial(_call, camera)
    if settings.exposure_us is not None:
        call("set_exposure_time_auto", None, 0)
        call("set_exposure_time", None, c_double(settings.exposure_us))
    if not settings.size:
        return
    get(b"h-binning", byref(across := c_int()), b"v-binning", byref(down := c_int()), None)
    call("set_binning", None, across, down)
    call("set_region", None, 0, 0, -1, -1)  # an offset would lower the greatest size
    offsets = []
    for axis, side, wanted in zip("xy", ("width", "height"), settings.size, strict=True):
        call(f"get_{side}_bounds", None, byref(c_int()), byref(most := c_int()))
        if wanted > most.value:
            return  # starting the pipeline will refuse it
        # An odd offset would shift a colour camera's mosaic.
        step = math.lcm(call(f"get_{axis}_offset_increment", c_int) or 1, 2)
        given = re.search(rf"\boffset-{axis} *= *(\d+)", settings.pipeline)
        offsets.append(int(given[1]) if given else (most.value - wanted) // 2 // step * step)
    call("set_region", None, *offsets, *settings.size)
    put(source, b"offset-x", offsets[0], b"offset-y", offsets[1], None)


def read_back(camera: Pointer, info: CameraInfo) -> CameraInfo:
    """Return `info` as the camera has it. The properties of aravissrc only echo what was asked."""

    def get(feature: str, kind: Any, *outputs: Any) -> Any:
        return _call(camera, f"get_{feature}", kind, *outputs)

    names = [get(part, c_char_p) for part in ("vendor_name", "model_name", "device_serial_number")]
    across, down = c_int(1), c_int(1)
    get("binning", None, byref(across), byref(down))
    binning = f"binning {across.value}x{down.value}"
    if max(across.value, 1) != max(down.value, 1):
        remedy = "give h-binning and v-binning one value in the pipeline"
        raise UnavailableError("camera", f"its pixels are not square with {binning}", remedy)
    automatic = get("exposure_time_auto", c_int) or get("gain_auto", c_int)
    return replace(
        info,
        identity=b" ".join(filter(None, names)).decode(errors="replace"),
        mode=f"{info.mode}, {binning}",
        fps=get("frame_rate", c_double) or info.fps,
        exposure_us=None if automatic else get("exposure_time", c_double),
        gain=None if automatic else get("gain", c_double),
        locked=not automatic,
    )
