"""Recorded fields in place of a camera. A file that disappears acts as an unplugged camera."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle

from vetcasa.capture.cameras.playback import Playback, Reel
from vetcasa.capture.cameras.settings import CameraSettings
from vetcasa.capture.cameras.source import CameraInfo, Shot
from vetcasa.capture.clip import Clip
from vetcasa.capture.colour import read_colour_still
from vetcasa.capture.folders import list_images
from vetcasa.capture.inputs import is_still, open_clip
from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.core.records import Frame, Pixels

MAX_BYTES = 2_000_000_000
"""For all the files, shared equally. Of a longer file, only the start is played."""


class Replay(Playback):
    def __init__(self, settings: CameraSettings) -> None:
        self._files = settings.files
        clips = [open_clip(path, fps=settings.fps) for path in self._files]
        with closing(clips[0].frames()) as frames:
            height, width = next(frames).pixels.shape
        self.info = CameraInfo(
            "replay", f"{width}x{height}", width, height, clips[0].fps, None, None, locked=True
        )
        folders = [list_images(path) for path in self._files if path.is_dir()]
        self._stills = cycle([path for paths in folders if is_still(paths[0]) for path in paths])
        most_s = MAX_BYTES / (len(clips) * width * height * self.info.fps)
        super().__init__([Reel(self._load(clip, most_s), math.inf) for clip in clips])

    def _load(self, clip: Clip, most_s: float) -> Iterator[Frame]:
        info = self.info
        with closing(clip.frames()) as frames:
            for frame in frames:
                alike = frame.pixels.shape == (info.height, info.width)
                if not (alike and math.isclose(clip.fps, info.fps, rel_tol=0.01)):
                    cause = f"differs from {self._files[0].name} in size or frame rate"
                    raise InputError(clip.path, cause, "replay the clips of one camera")
                if frame.time_s > most_s:
                    return
                yield frame

    def colour(self, shot: Shot) -> Pixels:
        """Return the folders' next picture in colour, or with no folder the frame in grey."""
        path = next(self._stills, None)
        return read_colour_still(path) if path else super().colour(shot)

    def read(self, timeout_s: float) -> Shot | None:
        for path in self._files:
            if not path.exists():
                raise UnavailableError(path, "does not exist", "check the path")
        return super().read(timeout_s)


connect = Replay
