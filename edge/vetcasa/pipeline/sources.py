"""Files and folders through the observer."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path

from vetcasa import capture
from vetcasa.capture import Clip
from vetcasa.core.records import Detections, Frame, Observation
from vetcasa.pipeline.album import Album
from vetcasa.pipeline.objects import ObjectLog
from vetcasa.pipeline.observing import Observer

Progress = Callable[[str, int, int | None], None]
"""Gets what is being worked on, the frames done, and their total if it is known."""
Found = tuple[Path, int, Detections]
"""A source, a frame of it, and the objects there."""


def observe_clip(
    observer: Observer,
    clip: Clip,
    progress: Progress | None = None,
    objects: ObjectLog | None = None,
    album: Album | None = None,
    split: Clip | None = None,
) -> Observation:
    """Track one clip. `split` is what `capture.deinterlaced` returns, if the caller has it."""
    split = split or capture.deinterlaced(clip)

    def report(done: int) -> None:
        if progress:
            progress(clip.path.name, done if split is clip else (done + 1) // 2, clip.frame_count)

    with closing(split.frames()) as frames:
        observation = observer.clip(
            frames,
            source=str(clip.path),
            fps=split.fps,
            progress=report,
            objects=objects,
            album=album,
        )
    return replace(observation, deinterlaced=split is not clip, replaced_fps=clip.replaced_fps)


def replay(clip: Clip, progress: Progress | None = None) -> Iterator[Frame]:
    """The frames that `observe_clip` saw, read again when they are asked for."""
    split = capture.deinterlaced(clip)
    for frame in split.frames():
        if progress:
            progress(f"{clip.path.name}, overlay", frame.index + 1, split.frame_count)
        yield frame


def list_sources(inputs: Sequence[Path]) -> list[Path]:
    """The files to detect in: a folder stands for its images."""
    return [
        file for path in inputs for file in (capture.list_images(path) if path.is_dir() else [path])
    ]


def detect_in(
    observer: Observer,
    sources: Sequence[Path],
    fps: float | None = None,
    progress: Progress | None = None,
) -> Generator[Found, None, None]:
    """The objects in each frame of each source.

    In a clip they are those that an analysis would count, after tracking. Stills, and frames with
    no known rate, are classified one by one.
    """
    kinds = [(path, capture.is_still(path)) for path in sources]
    for still, group in groupby(kinds, key=lambda kind: kind[1]):
        paths = [path for path, _ in group]
        if not still:
            for path in paths:
                yield from _detect_in_clip(observer, path, fps, progress)
            continue
        pictures = ((str(path), capture.read_still(path)) for path in paths)
        with closing(observer.stills(pictures)) as results:
            for done, path, found in zip(count(1), paths, results):
                if progress:
                    progress("stills", done, len(paths))
                yield path, 0, found


def _detect_in_clip(
    observer: Observer, path: Path, fps: float | None, progress: Progress | None
) -> Iterator[Found]:
    try:
        clip = capture.open_clip(path, fps=fps)
    except capture.MissingRateError:
        pages = ((str(path), pixels) for pixels in capture.read_pages(path))
        with closing(observer.stills(pages)) as results:
            for index, found in enumerate(results):
                if progress:
                    progress(path.name, index + 1, None)
                yield path, index, found
        return
    objects = ObjectLog()
    # Of a woven frame's two moments, the first stands for it.
    per_frame = observe_clip(observer, clip, progress, objects).moments_per_frame
    for index, found in objects:
        if index % per_frame == 0:
            yield path, index // per_frame, found
