"""From anyone's tracks to a result."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from vetcasa.api.paths import AnyPath, Inputs, as_paths
from vetcasa.api.result import Result
from vetcasa.api.sample import finish_sample, new_sample
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_fps, check_frame_count, check_frame_size, check_scale
from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import Observation
from vetcasa.core.results import Method
from vetcasa.core.tracks import Tracks
from vetcasa.formats.mot import read_tracks
from vetcasa.formats.spots import is_spots_table, read_spots
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.regrading import regrade_field
from vetcasa.profiles import Species
from vetcasa.reporting import begin_results
from vetcasa.reporting.kept import read_kept_field
from vetcasa.reporting.locking import holds_out

_ROUNDING_PX = 0.02
"""Of a position in the tracks file."""
_SAME_SETTING = 1e-3

Size = tuple[int, int] | None


@holds_out
def measure(
    inputs: Inputs,
    *,
    species: AnyPath,
    fps: float | None = None,
    um_per_px: float | None = None,
    out: AnyPath | None = None,
    size_px: Size = None,
    chamber: AnyPath | None = None,
    dilution: str | None = None,
    state: str | None = None,
    confirm_dilution: bool = False,
) -> Result:
    """Measure one sample from tracks, one file a field. Raises `InputError`.

    A file is MOTChallenge, TrackMate's spots, or a table of track, frame, x and y. It needs `fps`
    and `um_per_px` unless it states its times and units. None says how large the field was, so
    concentration needs `size_px`. With `out`, the result's files are written to that folder.
    """
    if out is not None:
        begin_results(Path(out))
    if um_per_px is not None:
        check_scale(um_per_px)
    sample = new_sample(species, chamber, dilution, state, confirm_dilution)
    if fps is not None:
        check_fps(fps)
    if size_px:
        check_frame_size("--size-px", *size_px)
        if um_per_px is None:
            raise InputError("--size-px", "needs the size of a pixel", "give --um-per-px")
    fields = (_field(path, sample.species, fps, um_per_px, size_px) for path in as_paths(inputs))
    return finish_sample(sample, fields, Method(), out)


def _field(
    path: Path, species: Species, fps: float | None, um_per_px: float | None, size_px: Size
) -> MeasuredField:
    """The field lasts from the file's first frame to its last."""
    if is_spots_table(path):
        spots = read_spots(path, fps, um_per_px)
        tracks, indices, times_s = spots.tracks, spots.frame_indices, spots.times_s
        fps, um_per_px = spots.fps, spots.um_per_px
    else:
        tracks = read_tracks(path, fps or 1)
        if fps is None or um_per_px is None:
            cause = "is MOTChallenge, which states no frame rate and no scale"
            raise InputError(path, cause, "give --fps and --um-per-px")
        ends = [int(chunk["frame"][end]) for chunk in tracks.chunks() for end in (0, -1)]
        if not ends:
            cause = "holds no tracks, so not even the length of the clip is known"
            raise InputError(path, cause, "give a MOTChallenge file with at least one box")
        check_frame_count(path, ends[-1] + 1 - ends[0])
        indices = np.arange(ends[0], ends[-1] + 1, dtype=np.int32)
        times_s = indices / fps
    seen = Observation(str(path), tracks, indices, times_s, len(indices), fps, um_per_px, size_px)
    return _as_analysed(path, seen, species) or measure_field(seen, species)


def _as_analysed(path: Path, given: Observation, species: Species) -> MeasuredField | None:
    """The field from the kept file beside it, if these are an analysis's own tracks, unedited.

    The tracks file alone lacks the frames' true times and the picture's movement.
    """
    kept_file = path.with_name(path.name.removesuffix(".tracks.txt") + ".kept.npz")
    if not kept_file.is_file():
        return None
    with suppress(InputError):  # then the tracks must do
        kept = read_kept_field(kept_file)
        seen = kept.field.observation
        settings = seen.fps / seen.moments_per_frame, seen.um_per_px
        if (
            seen.is_filmed
            and np.allclose(settings, (given.fps, given.um_per_px), rtol=_SAME_SETTING)
            and given.size_px in (None, seen.size_px)
            and _are_same(seen.input_tracks(), given.tracks)
        ):
            field = regrade_field(kept.field, kept.sample.species, species, str(path))
            return replace(field, observation=replace(seen, source=str(path), first_frame=None))
    return None


def _are_same(ours: Tracks, read: Tracks) -> bool:
    one, other = ours.points, read.points
    return len(one) == len(other) and all(
        np.allclose(one[name], other[name], rtol=0, atol=_ROUNDING_PX)
        for name in ("frame", "track", "x", "y")
    )
