"""Which files in a folder are the frames of a recording, and in what order."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise
from pathlib import Path

from vetcasa.capture import images
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_frame_count

TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
IMAGE_SUFFIXES = images.SUFFIXES | TIFF_SUFFIXES
MAX_STRAY_SHARE = 0.25
_NUMBER = re.compile(r"[0-9]+")


def list_images(folder: Path) -> list[Path]:
    """List the folder's images, with 2 before 10. Hidden files and sub-folders are left out."""
    paths = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not path.name.startswith(".")
        and not path.is_dir()
    ]
    if not paths:
        cause = "holds no JPEG, PNG, BMP, PGM or TIFF images"
        raise InputError(folder, cause, "name the video files, or a folder of frames")
    return in_name_order(paths)


def in_name_order(paths: Iterable[Path]) -> list[Path]:
    """Sort paths in natural numeric order, with 2 before 10."""
    return sorted(paths, key=lambda path: (_pattern(path), _numbers(path), path.name))


def list_frames(folder: Path) -> tuple[list[Path], list[int]]:
    """List the numbered series in a folder, and each frame's time in frame periods.

    A number that is missing from the series is a frame that the camera dropped.
    """
    groups = defaultdict(list)
    for path in list_images(folder):
        groups[_pattern(path), path.suffix.lower().replace("jpeg", "jpg")[:4]].append(path)
    paths, *others = sorted(groups.values(), key=len, reverse=True)
    if others and len(others[0]) > max(1, MAX_STRAY_SHARE * len(paths)):
        raise _mixed(folder, paths[0], others[0][0])
    if len(paths) < 2:
        cause = "holds no numbered series of frames"
        raise InputError(folder, cause, "name them like frame1.png, frame2.png")
    check_frame_count(folder, len(paths))
    for counter in zip(*map(_numbers, paths), strict=True):
        steps = [later - earlier for earlier, later in pairwise(counter)]
        if min(steps) > 0:
            unit = 1 if min(steps) == 1 else statistics.median_low(steps)
            return paths, [0, *accumulate(max(1, round(step / unit)) for step in steps)]
    restarts = (pair for pair in pairwise(paths) if _numbers(pair[1])[-1] <= _numbers(pair[0])[-1])
    raise _mixed(folder, *next(restarts))


def _pattern(path: Path) -> str:
    return _NUMBER.sub("0", path.stem.casefold())


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in _NUMBER.findall(path.stem)]


def _mixed(folder: Path, one: Path, other: Path) -> InputError:
    cause = f"holds more than one series of frames ({one.name}, {other.name})"
    return InputError(folder, cause, "keep each recording in its own folder, numbered in order")
