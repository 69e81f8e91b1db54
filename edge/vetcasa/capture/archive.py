"""Which samples a folder holds, and which recordings are the fields of each."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from vetcasa.capture.folders import IMAGE_SUFFIXES, TIFF_SUFFIXES, in_name_order
from vetcasa.capture.inputs import is_still, join_parts
from vetcasa.core.errors import InputError

_VIDEO_KINDS = (
    "3gp asf avi cine dv flv h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts mxf nut "
    "ogv ser ts webm wmv y4m"
)
VIDEO_SUFFIXES = frozenset(f".{kind}" for kind in _VIDEO_KINDS.split())
_SYSTEM_FOLDERS = {"$recycle.bin", "system volume information", "lost+found", "__macosx"}

Ignored = Callable[[Path], bool]


@dataclass(frozen=True, slots=True)
class Archived:
    name: str
    """No two in a folder are equal, in any letter case."""
    path: Path
    """A recording, or a folder of them."""

    @property
    def stem(self) -> str:
        return _stem(self.path)


def list_samples(folder: Path, ignored: Ignored) -> tuple[list[Archived], list[Path]]:
    """List the samples, each a recording or a sub-folder, and the files that are neither."""
    if not folder.is_dir():
        cause = "is not a folder" if folder.exists() else "does not exist"
        raise InputError(folder, cause, "name the folder that holds the samples")
    entries = join_parts(_entries(folder, ignored))
    names = {path: _stem(path) for path in entries if path.is_dir() or _is_recording(path)}
    if not names:
        cause = "holds no videos, TIFF stacks or sub-folders"
        raise InputError(folder, cause, "name the folder that holds the samples")
    uses = Counter(name.casefold() for name in names.values())
    samples, taken = [], set[str]()
    for path, name in names.items():
        name = name if uses[name.casefold()] == 1 else path.name
        while name.casefold() in taken:  # results may go to a disk that knows no letter case
            name += "+"
        taken.add(name.casefold())
        samples.append(Archived(name, path))
    return samples, [path for path in entries if path not in names]


def list_fields(sample: Path, ignored: Ignored) -> list[Path]:
    """List the recordings and folders of frames in a sample's folder, or else the sample itself."""
    if not sample.is_dir():
        return [sample]
    fields = []
    for path in join_parts(_entries(sample, ignored)):
        inside = _entries(path, ignored) if path.is_dir() else []
        if any(each.is_dir() or each.suffix.lower() in VIDEO_SUFFIXES for each in inside):
            cause = "lies too deep to be a field, and may be another sample"
            raise InputError(
                path, cause, "keep each sample's recordings in one folder, or give --levels"
            )
        if _is_recording(path) or any(each.suffix.lower() in IMAGE_SUFFIXES for each in inside):
            fields.append(path)
    return fields or [sample]


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def _entries(folder: Path, ignored: Ignored) -> list[Path]:
    return in_name_order(
        path
        for path in folder.iterdir()
        if not (path.name.startswith(".") or path.name.lower() in _SYSTEM_FOLDERS or ignored(path))
    )


def _is_recording(path: Path) -> bool:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix not in TIFF_SUFFIXES:
        return not path.is_dir() and suffix in VIDEO_SUFFIXES
    try:
        return not is_still(path)
    except (InputError, OSError):  # its analysis will say what is wrong with it
        return True
