"""A recording in TIFF: the pages of one file, or of the parts of an OME stack."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from vetcasa.capture.clip import cut_off
from vetcasa.capture.grey import eight_bit_mapping
from vetcasa.capture.ome import Run
from vetcasa.capture.stacks import Stack, check_one_axis, check_part, open_stack
from vetcasa.capture.timestamps import Timing, time_frames
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_frame_count
from vetcasa.core.records import Pixels

Page = tuple[Path, int]
"""A file, and a page in it."""
STAMP_TICK_S = 1e-6


@dataclass(frozen=True, slots=True)
class Series:
    pages: list[Page]
    timing: Timing | None

    def pictures(self) -> Generator[Pixels, None, None]:
        """Yield every frame, in 8-bit grey."""
        first = self._read(0)
        convert = eight_bit_mapping(lambda at: self._read(at) if at else first, len(self.pages))
        for path, pages in groupby(self.pages, itemgetter(0)):
            with open_stack(path) as stack:
                for _, page in pages:
                    grey = stack.read(page)
                    if (grey.shape, grey.dtype) != (first.shape, first.dtype):
                        cause = f"page {page + 1} differs from the first in size or depth"
                        raise InputError(path, cause, "save the frames of one recording")
                    yield convert(grey)

    def _read(self, index: int) -> Pixels:
        path, page = self.pages[index]
        with open_stack(path) as stack:
            return stack.read(page)


def list_runs(stack: Stack, path: Path) -> list[Run]:
    """List where the frames are of the recording that the file belongs to.

    Where each file of a set holds one picture, each is a still, and their folder is the recording.
    """
    runs = stack.ome.runs if stack.ome else []
    is_still = len(stack) == 1 and len({run.path for run in runs}) == len(runs)
    if not runs or (is_still and all((run.count or 1) == 1 for run in runs)):
        return [Run(path, None, 0, None)]
    return runs


def open_series(path: Path, *, alone: bool = False) -> Series:
    """Open the whole recording from any of its parts; or with `alone`, only this file's pages."""
    with open_stack(path) as stack:
        if alone:
            stack.do_without_description()
        runs, ome, interval_s = list_runs(stack, path), stack.ome, stack.interval_s
        own_uuid = stack.uuid
    own = [run for run in runs if run.path == path]
    if alone:
        runs = own or [Run(path, None, 0, None)]
    elif not own:
        cause = f"is one part of a stack, whose parts are named like {runs[0].path.name}"
        raise InputError(path, cause, "give it back its own name")
    check_one_axis(path, ome.axes if ome else "")
    pages = list[Page]()
    for part, its_runs in groupby(runs, lambda run: run.path):
        check_part(path, part)
        with open_stack(part) as stack:
            uuid = stack.uuid
            for run in its_runs:
                if part != path and uuid and run.uuid and uuid not in (run.uuid, own_uuid):
                    cause = f"is one part of a stack, and {part.name} is from another recording"
                    raise InputError(path, cause, "keep each recording's parts together")
                end = run.first_page + (run.count or len(stack) - run.first_page)
                if not 0 <= run.first_page < end <= len(stack):
                    raise cut_off(part, f"it should hold {end} pages")
                pages += [(part, page) for page in range(run.first_page, end)]
                check_frame_count(path, len(pages))
    times_s = ome.times_s if ome else []
    return Series(pages, _time_pages(pages, times_s, interval_s, range(len(pages))))


def time_files(paths: Sequence[Path], numbers: Sequence[int]) -> Timing | None:
    """Return the times that the files state, where each holds one frame of that number."""
    with open_stack(paths[0]) as stack:
        times_s, interval_s = stack.ome.times_s if stack.ome else [], stack.interval_s
    return _time_pages([(path, 0) for path in paths], times_s, interval_s, numbers)


def _time_pages(
    pages: Sequence[Page],
    times_s: Sequence[float],
    interval_s: float | None,
    numbers: Sequence[int],
) -> Timing | None:
    """By each frame's own time, if it has one. The interval is only what the camera was asked."""
    fps = round(1 / interval_s, 6) if interval_s else None
    if len(times_s) == len(pages) and (timing := time_frames(times_s, STAMP_TICK_S, [fps])):
        return timing
    if timing := time_frames(_elapsed_s(pages), STAMP_TICK_S, [fps]):
        return timing
    return Timing(fps, np.array(numbers, np.float64)) if fps else None


def _elapsed_s(pages: Sequence[Page]) -> list[float]:
    times_s = []
    for path, its_pages in groupby(pages, itemgetter(0)):
        with open_stack(path) as stack:
            for _, page in its_pages:
                if (time_s := stack.elapsed_s(page)) is None:
                    return []
                times_s.append(time_s)
    return times_s
