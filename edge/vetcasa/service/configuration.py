"""The analyzer's configuration file."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, model_validator

from vetcasa.capture.cameras import CameraSettings
from vetcasa.core.settings import read_toml
from vetcasa.screen import ScreenSettings
from vetcasa.serial_link import SerialSettings
from vetcasa.service.inbox import InboxSettings
from vetcasa.station import StationSettings
from vetcasa.station.delivery.files import FileSettings
from vetcasa.station.settings import ConfiguredScale

M = TypeVar("M", bound=BaseModel)


class Configuration(StationSettings):
    data_dir: Path | None = None
    camera: CameraSettings
    screen: ScreenSettings = ScreenSettings()
    files: FileSettings = FileSettings()
    inbox: InboxSettings = InboxSettings()
    serial: SerialSettings | None = None

    @model_validator(mode="after")
    def _scales_name_their_camera(self) -> "Configuration":
        is_real = self.camera.kind not in ("replay", "simulator")
        if is_real and not all(scale.camera and scale.mode for scale in self.scales):
            raise ValueError("each of the scales needs its camera and mode, as the log gives them")
        return self


def read_configuration(path: Path) -> Configuration:
    """Read the configuration. Relative paths start from the file's own folder."""
    read = read_toml(Configuration, path, "see docs/appliance.md and the examples in configs/")
    if read.camera.kind == "simulator" and not read.scales:
        scale = ConfiguredScale(
            objective=read.objective or "simulated", um_per_px=read.camera.um_per_px
        )
        read = read.model_copy(update={"scales": (scale,)})
    return _anchored(read, path.absolute().parent)


def _anchored(settings: M, folder: Path) -> M:
    def anchor(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(anchor, value))
        if isinstance(value, BaseModel):
            return _anchored(value, folder)
        return folder / value.expanduser() if isinstance(value, Path) else value

    given = settings.model_fields_set
    return settings.model_copy(update={name: anchor(getattr(settings, name)) for name in given})
