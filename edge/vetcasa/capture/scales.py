"""The scale of a recording or a still: the one that its file states, or the one given."""

import math
from collections.abc import Sequence
from pathlib import Path

from vetcasa.capture.folders import TIFF_SUFFIXES, list_frames
from vetcasa.capture.inputs import is_still, only_stack
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_scale

SCALE_TOLERANCE = 0.02
"""Two scales this close are one, rounded or measured twice."""


def stated_scale(path: Path) -> float | None:
    """Return the µm per pixel that a file, or the first frame in a folder, states."""
    if path.is_dir():
        path = only_stack(path) or list_frames(path)[0][0]
    if path.suffix.lower() not in TIFF_SUFFIXES or not path.is_file():
        is_still(path)  # which refuses a file that is not there
        return None
    from vetcasa.capture.stacks import open_stack

    with open_stack(path) as stack:
        return stack.um_per_px


def choose_scales(
    paths: Sequence[Path], um_per_px: float | None, *, force: bool = False, in_file: bool = False
) -> list[float]:
    """Return each input's scale: `um_per_px` if it is given, or else the one that the input states.

    Raises `InputError` where there is neither, or where the two disagree, unless `force` is set.
    With `in_file`, its remedy names the keys of a settings file, and not the command's options.
    """
    option, insist = "--um-per-px", "--force-scale"
    if in_file:
        option, insist = "um_per_px", "force_scale = true"
    if um_per_px is not None:
        check_scale(um_per_px)
        if force:
            return [um_per_px] * len(paths)
    scales = []
    for path in paths:
        stated = stated_scale(path)
        if (scale := um_per_px or stated) is None:
            remedy = (
                f"give {option}. `vetcasa scale PICTURE` measures it from a stage micrometer, and "
                "with --species estimates it from a clip"
            )
            raise InputError(path, "states no scale", remedy)
        if stated and not math.isclose(scale, stated, rel_tol=SCALE_TOLERANCE):
            cause = f"states {stated:g} µm per pixel, and {option} says {scale:g}"
            remedy = f"leave {option} out, or add {insist} if the file is wrong"
            raise InputError(path, cause, remedy)
        scales.append(scale)
    return scales


def choose_one_scale(
    paths: Sequence[Path], um_per_px: float | None, *, force: bool = False
) -> float:
    """Return the scale that all the inputs share, chosen as `choose_scales` does."""
    scales = choose_scales(paths, um_per_px, force=force)
    for path, scale in zip(paths, scales, strict=True):
        if not math.isclose(scale, scales[0], rel_tol=SCALE_TOLERANCE):
            cause = f"states {scale:g} µm per pixel, and {paths[0].name} states {scales[0]:g}"
            raise InputError(path, cause, "give pictures of one magnification")
    return scales[0]
