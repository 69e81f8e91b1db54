"""From a path to the reader for what it holds."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from vetcasa.capture import images
from vetcasa.capture.clip import Clip, Frames, choose_fps, replaced_fps
from vetcasa.capture.folders import TIFF_SUFFIXES, list_frames, list_images
from vetcasa.capture.grey import eight_bit_mapping
from vetcasa.capture.timestamps import Timing
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_fps
from vetcasa.core.records import Frame, Pixels


def open_clip(path: Path, *, fps: float | None = None, alone: bool = False) -> Clip:
    """Open a video, a TIFF stack or a folder of frames. `fps` replaces the rate that it records.

    A stack in several files is opened whole, by any of them or by a folder that holds no other.
    With `alone`, a file that is one such part gives only its own frames.
    """
    if fps is not None:
        check_fps(fps)
    if not path.is_dir():
        return _open_file(path, fps, alone)
    if stack := only_stack(path):
        return replace(_open_file(stack, fps), path=path)
    return _open_folder(path, fps)


def is_still(path: Path) -> bool:
    """Return whether the file holds one picture, which is no part of a stack."""
    _check_file(path)
    if not _is_tiff(path):
        return path.suffix.lower() in images.SUFFIXES
    from vetcasa.capture.series import list_runs
    from vetcasa.capture.stacks import open_stack

    with open_stack(path) as stack:
        return len(stack) == 1 and len(list_runs(stack, path)) == 1


def list_parts(path: Path, *, with_description: bool = False) -> list[Path]:
    """List the files that hold one recording with this one, first part first, missing or not.

    `with_description` adds a file that only describes it, and may hold another recording.
    """
    if not (_is_tiff(path) and path.is_file()):
        return [path]
    from vetcasa.capture.series import list_runs
    from vetcasa.capture.stacks import open_stack

    try:
        with open_stack(path) as stack:
            parts = [*(run.path for run in list_runs(stack, path)), path]
            if with_description and stack.ome and stack.ome.described_in:
                parts.append(stack.ome.described_in)
    except (InputError, OSError):  # opening it will say what is wrong
        return [path]
    return list(dict.fromkeys(parts))


def join_parts(paths: Iterable[Path]) -> list[Path]:
    """Return the paths, with the first that is named of a stack's parts standing for the others."""
    joined, taken = [], set[Path]()
    for path in paths:
        if (whole := path.resolve()) not in taken:
            joined.append(path)
            taken |= {part.resolve() for part in list_parts(path)} - {whole}
    return joined


def only_stack(folder: Path) -> Path | None:
    """Return the stack, if a folder's TIFF files are all parts of one."""
    pictures = list_images(folder)
    tiffs = [path for path in pictures if _is_tiff(path)]
    if len(pictures) - len(tiffs) > 1:  # frames, beside which a stack is a stray
        return None
    if tiffs and set(tiffs) <= set(list_parts(tiffs[0])) and not is_still(tiffs[0]):
        return tiffs[0]
    return None


def read_still(path: Path) -> Pixels:
    """Read one picture, in 8-bit grey."""
    grey = _read_grey(path)
    return eight_bit_mapping(lambda _: grey)(grey)


def read_pages(path: Path) -> Generator[Pixels, None, None]:
    """Yield every picture in an image file, a stack or a video, whatever its frame rate."""
    if is_still(path):
        yield read_still(path)
    else:
        yield from (frame.pixels for frame in _open_file(path, fps=1.0).frames())


def _open_file(path: Path, fps: float | None, alone: bool = False) -> Clip:
    if is_still(path):
        raise InputError(path, "is a single picture", "give a video, a stack or a folder of frames")
    if not _is_tiff(path):
        from vetcasa.capture.video import open_video

        return open_video(path, fps)
    from vetcasa.capture.series import open_series

    series = open_series(path, alone=alone)
    return _clip(path, series.pictures, series.timing, range(len(series.pages)), fps)


def _open_folder(folder: Path, fps: float | None) -> Clip:
    paths, periods = list_frames(folder)
    timing = None
    if _is_tiff(paths[0]):
        from vetcasa.capture.series import time_files

        timing = time_files(paths, periods)
    return _clip(folder, lambda: _read_series(paths), timing, periods, fps)


def _clip(
    path: Path,
    pictures: Callable[[], Iterable[Pixels]],
    timing: Timing | None,
    numbers: Sequence[int],
    fps: float | None,
) -> Clip:
    """`numbers` count frame periods, for a recording that states no times."""
    recorded = timing.fps if timing else None
    chosen = choose_fps(path, fps, recorded)
    periods = timing.periods if timing else numbers

    def frames() -> Frames:
        for index, pixels in enumerate(pictures()):
            yield Frame(index, float(periods[index]) / chosen, pixels)

    return Clip(path, chosen, len(numbers), frames, replaced_fps(chosen, recorded))


def _read_series(paths: Sequence[Path]) -> Iterable[Pixels]:
    first = _read_grey(paths[0])
    convert = eight_bit_mapping(lambda at: _read_grey(paths[at]) if at else first, len(paths))
    yield convert(first)
    for path in paths[1:]:
        grey = _read_grey(path)
        if (grey.shape, grey.dtype) != (first.shape, first.dtype):
            cause = f"differs from {paths[0].name} in size or depth"
            raise InputError(path, cause, "keep each recording in its own folder")
        yield convert(grey)


def _read_grey(path: Path) -> Pixels:
    _check_file(path)
    if not _is_tiff(path):
        return images.read_image(path)
    from vetcasa.capture.stacks import open_stack

    with open_stack(path) as stack:
        if len(stack) > 1:
            raise InputError(path, "is a stack, not one picture", "name it as an input of its own")
        return stack.read(0)


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in TIFF_SUFFIXES


def _check_file(path: Path) -> None:
    if not path.is_file():
        cause = "is not an ordinary file" if path.exists() else "does not exist"
        raise InputError(path, cause, "check the path")
    if not path.stat().st_size:
        raise InputError(path, "is empty", "copy or record it again")
