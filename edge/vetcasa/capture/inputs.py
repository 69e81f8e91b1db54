"""From a path to the reader for what it holds."""

from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

from vetcasa.capture import images
from vetcasa.capture.clip import Clip, Frames, choose_fps
from vetcasa.capture.folders import TIFF_SUFFIXES, list_frames
from vetcasa.capture.grey import eight_bit_mapping
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_fps
from vetcasa.core.records import Frame, Pixels


def open_clip(path: Path, *, fps: float | None = None) -> Clip:
    """A video, a TIFF stack or a folder of frames. `fps` replaces the rate that it records."""
    if fps is not None:
        check_fps(fps)
    return _open_folder(path, fps) if path.is_dir() else _open_file(path, fps)


def is_still(path: Path) -> bool:
    """Whether the file holds one picture."""
    _check_file(path)
    if not _is_tiff(path):
        return path.suffix.lower() in images.SUFFIXES
    from vetcasa.capture.stacks import open_stack

    with open_stack(path) as stack:
        return len(stack) == 1


def read_still(path: Path) -> Pixels:
    """One picture, in 8-bit grey."""
    grey = _read_grey(path)
    return eight_bit_mapping(lambda _: grey)(grey)


def read_pages(path: Path) -> Generator[Pixels, None, None]:
    """Every picture in an image file, a stack or a video, whatever its frame rate."""
    if is_still(path):
        yield read_still(path)
    else:
        yield from (frame.pixels for frame in _open_file(path, fps=1.0).frames())


def _open_file(path: Path, fps: float | None) -> Clip:
    if is_still(path):
        raise InputError(path, "is a single picture", "give a video, a stack or a folder of frames")
    if not _is_tiff(path):
        from vetcasa.capture.video import open_video

        return open_video(path, fps)
    from vetcasa.capture.stacks import open_stack, read_stack

    with open_stack(path) as stack:
        count, recorded = len(stack), stack.fps
    chosen = choose_fps(path, fps, recorded)
    return Clip(path, chosen, count, lambda: _timed(read_stack(path), range(count), chosen))


def _open_folder(folder: Path, fps: float | None) -> Clip:
    paths, periods = list_frames(folder)
    chosen = choose_fps(folder, fps, None)
    return Clip(folder, chosen, len(paths), lambda: _timed(_read_series(paths), periods, chosen))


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


def _timed(pictures: Iterable[Pixels], periods: Sequence[int], fps: float) -> Frames:
    for index, pixels in enumerate(pictures):
        yield Frame(index, periods[index] / fps, pixels)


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
