"""From anyone's tracks to a result."""

from pathlib import Path

import numpy as np

from vetcasa.api.paths import AnyPath, Inputs, as_paths
from vetcasa.api.sample import finish_sample, new_sample
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_fps, check_frame_count, check_frame_size, check_scale
from vetcasa.core.records import Observation
from vetcasa.core.results import Method, SampleResult
from vetcasa.formats.mot import read_tracks
from vetcasa.reporting import begin_results


def measure(
    inputs: Inputs,
    *,
    species: AnyPath,
    fps: float,
    um_per_px: float,
    out: AnyPath | None = None,
    size_px: tuple[int, int] | None = None,
    chamber: AnyPath | None = None,
    dilution: str | None = None,
    state: str | None = None,
    confirm_dilution: bool = False,
) -> SampleResult:
    """Measure one sample from MOTChallenge tracks, one file a field. Raises `InputError`.

    Such a file does not say how large the field was, so concentration needs `size_px`: its width
    and height. With `out`, the result's files are written to that folder.
    """
    if out is not None:
        begin_results(Path(out))
    check_scale(um_per_px)
    sample = new_sample(species, chamber, dilution, state, confirm_dilution)
    check_fps(fps)
    if size_px:
        check_frame_size("--size-px", *size_px)
    fields = (_read_field(path, fps, um_per_px, size_px) for path in as_paths(inputs))
    return finish_sample(sample, fields, Method(), out)


def _read_field(
    path: Path, fps: float, um_per_px: float, size_px: tuple[int, int] | None
) -> Observation:
    """The field lasts from the file's first frame to its last."""
    tracks = read_tracks(path, fps)
    ends = [int(chunk["frame"][end]) for chunk in tracks.chunks() for end in (0, -1)]
    if not ends:
        cause = "holds no tracks, so not even the length of the clip is known"
        raise InputError(path, cause, "give a MOTChallenge file with at least one box")
    check_frame_count(path, ends[-1] + 1 - ends[0])
    indices = np.arange(ends[0], ends[-1] + 1, dtype=np.int32)
    return Observation(
        str(path), tracks, indices, indices / fps, len(indices), fps, um_per_px, size_px
    )
