"""A file of detections to tracks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from vetcasa.capture import open_clip
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_frame_count
from vetcasa.core.records import Detections, Frame, Pixels
from vetcasa.core.registration import Places
from vetcasa.core.tracks import Points, Tracks
from vetcasa.formats.mot import read_detections
from vetcasa.registration.frames import Registrar
from vetcasa.registration.repeats import drop_repeats
from vetcasa.tracking import create_tracker


def link_detections(
    path: Path,
    tracker_name: str,
    *,
    fps: float,
    um_per_px: float,
    video: Path | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Tracks:
    """Track a MOTChallenge file. With the video, its frames are registered as in `analyze`."""
    tracker = create_tracker(tracker_name, fps=fps, um_per_px=um_per_px, registered=bool(video))
    if tracker.needs_frames and video is None:
        raise InputError(tracker_name, "compares how cells look", "give the recording with --video")
    points = read_detections(path)
    if not len(points):
        return tracker.finish()
    first, end = int(points["frame"][0]), int(points["frame"][-1]) + 1
    check_frame_count(path, end - first)
    xywh, ones = (
        np.column_stack([points[name] for name in "xywh"]),
        np.ones(len(points), np.float32),
    )
    boxes = Detections(xywh, points["score"].copy(), np.zeros(len(points), np.uint8), ones)
    xyxy, starts = boxes.xyxy, np.searchsorted(points["frame"], np.arange(first, end + 1)).tolist()

    def rows(index: int) -> slice:
        return slice(starts[index - first], starts[index - first + 1])

    moments: Iterable[tuple[int, float, Pixels | None, Places | None]]
    if video is None:
        moments = ((index, index / fps, None, None) for index in range(first, end))
    else:
        head_px = float(np.median(xywh[:, 2:].max(axis=1))) or 1
        registrar = Registrar(fps=fps, um_per_px=um_per_px, head_px=head_px, leave_out=False)
        frames = (f for f in _covering(path, points, video, fps) if first <= f.index < end)
        moments = (
            (each.frame.index, each.frame.time_s, each.frame.pixels, each.offsets_px(each.found))
            for each in registrar.register((frame, boxes[rows(frame.index)]) for frame in frames)
        )
    for index, time_s, pixels, offsets_px in moments:
        found = xyxy[rows(index)], boxes.scores[rows(index)]
        try:
            tracker.update(*found, time_s=time_s, frame=pixels, index=index, offsets_px=offsets_px)
        except InputError as error:
            raise InputError(f"{path}, frame {index + 1}", error.cause, error.remedy) from error
        if progress:
            progress(path.name, index + 1, end)
    return tracker.finish()


def _covering(path: Path, points: Points, video: Path, fps: float) -> Iterator[Frame]:
    """The video's distinct frames, refused if the detections cannot have come from it."""
    remedy = "give the recording that the detections came from"
    reach_x = (points["x"] - points["w"] / 2).max()
    reach_y = (points["y"] - points["h"] / 2).max()
    count = 0

    def checked(frames: Iterable[Frame]) -> Iterator[Frame]:
        nonlocal count
        for frame in frames:
            height, width = frame.pixels.shape
            if reach_x > width or reach_y > height:
                cause = f"has boxes outside the {width} x {height} pixels of {video}"
                raise InputError(path, cause, remedy)
            count = frame.index + 1
            yield frame

    with closing(open_clip(video, fps=fps).frames()) as frames:
        yield from drop_repeats(checked(frames))
    if points["frame"][-1] >= count:
        cause = f"goes on to frame {points['frame'][-1] + 1}, but {video} has {count}"
        raise InputError(path, cause, remedy)
