"""Any live GStreamer source. Jetson CSI (Argus) and GenICam (Aravis) also get their controls."""

from dataclasses import replace
from fractions import Fraction

from vetcasa.capture.cameras import argus, genicam
from vetcasa.capture.cameras.device import BYTES_PER_PIXEL, Device
from vetcasa.capture.cameras.libgst import Caps, Pipeline
from vetcasa.capture.cameras.settings import ARAVIS, ARGUS, CameraSettings
from vetcasa.capture.cameras.source import CameraInfo, Shot
from vetcasa.core.errors import UnavailableError

FORMATS = {"GRAY8": "GREY", "NV12": "NV12", "YUY2": "YUYV", "UYVY": "UYVY", "BGRx": "BGRX"}
QUEUED_FRAMES = 32
"""Under the 50 buffers of aravissrc, which refills one while it is still queued. So the sink
must also drop its oldest frame and never block."""


def describe(settings: CameraSettings) -> str:
    """Return the whole pipeline. It adds nothing that scales or repeats frames."""
    sink = f"appsink name=frames sync=false drop=true max-buffers={QUEUED_FRAMES}"
    return " ! ".join([*_elements(settings), sink])


def _elements(settings: CameraSettings) -> list[str]:
    source, *later = (part.strip() for part in settings.pipeline.split("!"))
    mode = ""
    if settings.size:
        mode += ",width={},height={}".format(*settings.size)
    if settings.fps:
        rate = Fraction(settings.fps).limit_denominator(1001)
        mode += f",framerate={rate.numerator}/{rate.denominator}"
    element, *properties = source.split(maxsplit=1)
    if element == ARGUS and not later:
        later = [f"video/x-raw(memory:NVMM){mode}", "nvvidconv", "video/x-raw,format=NV12"]
    return [
        " ".join([element, *_controls(settings), *properties, "name=camera"]),
        *later,
        "videoconvert",
        f"video/x-raw,format={{{','.join(FORMATS)}}},pixel-aspect-ratio=1/1{mode}",
    ]


def _controls(settings: CameraSettings) -> list[str]:
    exposure_us, gain = settings.exposure_us, settings.gain
    controls = []
    if settings.element == ARAVIS:
        controls += ["exposure-auto=off", "gain-auto=off"]
        controls += [f"exposure={exposure_us}"] * (exposure_us is not None)
        controls += [f"gain={gain}"] * (gain is not None)
    elif settings.element == ARGUS:
        # Temporal denoising smears swimmers. A range of one value is how Argus fixes a control.
        controls += ["tnr-mode=0", "ee-mode=0", "awblock=true", 'ispdigitalgainrange="1 1"']
        if exposure_us is not None:
            controls += ['exposuretimerange="{0} {0}"'.format(round(1000 * exposure_us))]
        if gain is not None:
            controls += [f'gainrange="{gain:g} {gain:g}"']
    return controls


class GStreamer(Device):
    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._caps: Caps | None = None
        if settings.element == ARGUS:
            argus.check(settings, _elements(settings))
        self._pipeline = Pipeline(describe(settings))
        try:
            if settings.element == ARAVIS:
                genicam.prepare(self._pipeline, settings)
            # With a clock, aravissrc holds each frame until its time by the camera's crystal,
            # and over a day a fast crystal would fill its queue.
            self._pipeline.play(clocked=settings.element != ARAVIS)
        except BaseException:
            self.close()
            raise

    def read(self, timeout_s: float) -> Shot | None:
        if (pulled := self._pipeline.pull(timeout_s)) is None:
            return None
        caps, data, time_s = pulled
        if self._caps is None:
            self._caps, self.info = caps, self._describe_camera(caps)
            self.pixel_format = FORMATS[caps.format]
            self.stride = -(-caps.width * BYTES_PER_PIXEL[self.pixel_format] // 4) * 4
        elif caps != self._caps:
            raise UnavailableError("camera pipeline", "changed its mode", "set size and fps")
        return self._shot(data, time_s)

    def close(self) -> None:
        self._pipeline.close()

    def _describe_camera(self, caps: Caps) -> CameraInfo:
        settings = self._settings
        pipeline = " ".join(settings.pipeline.split())
        mode = f"{caps.width}x{caps.height} {caps.fps:.4g} fps from {pipeline}"
        info = CameraInfo(
            settings.element, mode, caps.width, caps.height, caps.fps, None, None, locked=False
        )
        if settings.element == ARAVIS:
            source = self._pipeline.element("camera")
            info = genicam.read_back(self._pipeline.object_property(source, "camera"), info)
        elif settings.element == ARGUS and None not in (settings.exposure_us, settings.gain):
            # Argus reports nothing back, but the check found that it can give these.
            info = replace(info, exposure_us=settings.exposure_us, gain=settings.gain, locked=True)
        if not info.fps:
            raise UnavailableError("camera pipeline", "has no fixed frame rate", "set fps")
        return info


connect = GStreamer
