"""The connected camera, and the scale that holds for it."""

import json

from vetcasa.capture.cameras import CameraInfo, LiveCamera
from vetcasa.core.errors import InputError, UnavailableError
from vetcasa.station.settings import StationSettings
from vetcasa.station.setup.setup import Setup
from vetcasa.store import Journal

KIND = "configured scale"


class Microscope:
    def __init__(
        self, camera: LiveCamera, settings: StationSettings, setup: Setup, journal: Journal
    ) -> None:
        self.camera, self._settings, self._setup, self._journal = camera, settings, setup, journal

    def camera_info(self) -> CameraInfo:
        """Describe the connected camera, and enter its configured scales in the set-up."""
        if (camera := self.camera.info) is None:
            cause = f"is not connected ({self.camera.problem})"
            raise UnavailableError("camera", cause, "connect it")
        entered = self._journal.latest(KIND)  # each only once, so that a later calibration wins
        for scale in self._settings.scales:
            if scale.camera in (None, camera.identity) and scale.mode in (None, camera.mode):
                name = json.dumps([camera.identity, camera.mode, scale.objective])
                content = {"um_per_px": scale.um_per_px}
                if name not in entered or entered[name].content != content:
                    self._setup.set_scale(
                        camera, scale.objective, scale.um_per_px, basis="configuration"
                    )
                    self._journal.add(KIND, name, content)
        return camera

    def scale(self, objective: str | None = None) -> tuple[str, float]:
        """Return the objective's name and its µm per pixel. A sole objective needs no name."""
        camera, objective = self.camera_info(), objective or self._settings.objective
        known = self._setup.objectives(camera)
        if objective is None and len(known) > 1:
            raise InputError("objective", "is not named", f"choose from {', '.join(known)}")
        objective = objective or next(iter(known), "")
        if (um_per_px := self._setup.scale(camera, objective)) is None:
            raise InputError(
                f"objective {objective}".strip(),
                f"has no scale on the camera {camera.identity!r} in the mode {camera.mode!r}",
                "measure it with a stage micrometer, and enter it in the set-up or configuration",
            )
        return objective, um_per_px
