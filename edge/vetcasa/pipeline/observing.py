"""Frames to tracked cells."""

import math
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.capture import Window, find_window, skip_black_start
from vetcasa.core.errors import InputError
from vetcasa.core.limits import MAX_FRAME_PIXELS, check_cell_count, check_scale
from vetcasa.core.records import Detections, Frame, Observation, Pixels
from vetcasa.core.registration import Places, Registration
from vetcasa.core.tracks import Tracks
from vetcasa.detection import CensusTaker
from vetcasa.morphology.forms.model import shows_forms
from vetcasa.morphology.forms.voting import FormVoter
from vetcasa.morphology.live import HeadVoter, resolves_heads
from vetcasa.pipeline.album import Album
from vetcasa.pipeline.networks import Networks
from vetcasa.pipeline.objects import ObjectLog
from vetcasa.pipeline.workers import aside, map_in_order, usable_cores
from vetcasa.profiles import Species
from vetcasa.registration.frames import Registrar
from vetcasa.registration.repeats import drop_repeats
from vetcasa.tracking import Tracker, create_tracker

SMALL_FRAME_PIXELS = 1_000_000


class Observer:
    """Looks at stills and clips of one species at one scale. `cores` never changes a result."""

    def __init__(
        self,
        networks: Networks,
        *,
        head_length_um: float,
        um_per_px: float,
        tracker: str = "casa",
        cores: int | None = None,
        morphology: Species | None = None,
        form_model: str | PathLike[str] | None = None,
    ) -> None:
        """With a species as `morphology`, each cell gets a form, by the built-in model or by
        `form_model`, and clips that resolve its heads get a verdict on each."""
        check_scale(um_per_px)
        self._shapes = morphology if morphology and resolves_heads(morphology, um_per_px) else None
        self._forms = None
        if morphology and shows_forms(morphology, um_per_px):
            self._forms = networks.forms.get(form_model), morphology, um_per_px
        self._networks, self._um_per_px, self._tracker = networks, um_per_px, tracker
        self._cores = cores or usable_cores()
        self._head_px = head_length_um / um_per_px
        self._detector, self._follower = networks.detectors(self._head_px)

    def stills(self, pictures: Iterable[tuple[str, Pixels]]) -> Generator[Detections, None, None]:
        """Find the objects in each named picture, from that picture alone."""

        def look(named: tuple[str, Pixels]) -> Detections:
            source, pixels = named
            window = find_window(pixels)
            self._network_pixels(source, window)
            found = self._detector.classify(window.crop(pixels))
            check_cell_count(source, len(found))
            if self._forms:
                found = replace(
                    found, forms=FormVoter(*self._forms).still(window.crop(pixels), found)
                )
            offset_px = np.array([window.left, window.top, 0, 0], np.float32)
            return replace(found, xywh=found.xywh + offset_px)

        pictures = iter(pictures)
        for first in islice(pictures, 1):
            pixels = self._network_pixels(first[0], find_window(first[1]))
            named = chain([first], pictures)
            yield from map_in_order(look, named, cores=self._cores, pixels_per_item=pixels)

    def clip(
        self,
        frames: Iterable[Frame],
        *,
        source: str,
        fps: float,
        progress: Callable[[int], None] | None = None,
        objects: ObjectLog | None = None,
        album: Album | None = None,
    ) -> Observation:
        """Track one field, on those of its frames that are fit to measure.

        `progress` gets the frames done. `objects` keeps all that was found, and then no frame is
        left out. `album` keeps what the result's page shows.
        """
        frames = skip_black_start(frames)
        start = list(islice(frames, 2))
        if len(start) < 2:
            raise InputError(source, "holds fewer than two frames", "give a clip of the field")
        first, window = start[0], find_window(start[0].pixels)
        frames_read, distinct = 0, array("i")

        def inside_window() -> Iterator[Frame]:
            nonlocal frames_read
            for frame in chain(start, frames):
                frames_read = frame.index + 1 - first.index
                yield Frame(frame.index, frame.time_s, window.crop(frame.pixels))

        def noted(
            detected: Iterable[tuple[Frame, Detections]],
        ) -> Iterator[tuple[Frame, Detections]]:
            for frame, found in detected:
                distinct.append(frame.index)
                if progress:
                    progress(frame.index + 1)
                if album:
                    album.offer(frame)
                yield frame, found

        scale: dict[str, Any] = {"fps": fps, "um_per_px": self._um_per_px}
        has_follower = self._follower is not self._detector
        registrar = Registrar(**scale, head_px=self._head_px, leave_out=objects is None)
        with (
            closing(self._detected(source, window, drop_repeats(inside_window()))) as detected,
            aside(self._cores) as census_later,
            aside(self._cores) as forms_later,
        ):
            for registered in registrar.register(noted(detected)):
                frame = registered.frame
                if registered.starts_over:
                    tracker = create_tracker(self._tracker, **scale, registered=True)
                    taker = CensusTaker(
                        self._detector, has_follower=has_follower, later=census_later
                    )
                    voter = self._shapes and HeadVoter(self._shapes, self._um_per_px)
                    tails = self._forms and FormVoter(*self._forms, forms_later)
                    opening = frame
                found = taker.admit(frame, registered.found, registered.pose)
                check_cell_count(source, len(found))
                heads = found.sperm
                ids = _linked(tracker, frame, heads, registered.offsets_px(heads))
                taker.schedule.note_tracks(ids, heads.scores)
                if voter:
                    voter.observe(frame, heads.xywh[:, :2], ids)
                if tails:
                    tails.observe(frame, heads.xywh[:, :2], ids)
                if objects:
                    objects.add_frame(frame.index, found, ids)
                if album:
                    album.add(frame, found, starts_over=registered.starts_over)
            tracks, registration = tracker.finish(), registrar.finish((window.left, window.top))
            sperm, census = taker.verdict(tracks)
            forms = tails.forms(sperm) if tails else None

        if objects:
            objects.add_tracks(
                tracks, sperm, window, registration.frame_indices, frames_read, forms
            )
        if album:
            album.finish(tracks, sperm)
        return Observation(
            source=source,
            tracks=_placed(sperm, window, registration),
            frame_indices=registration.frame_indices,
            times_s=registration.times_s,
            frames_read=frames_read,
            fps=fps,
            um_per_px=self._um_per_px,
            size_px=(window.width, window.height),
            origin_px=(window.left, window.top),
            first_frame=replace(opening, pixels=window.paste(opening.pixels, first.pixels)),
            left_out={reason.value: count for reason, count in registrar.left_out.items() if count},
            left_out_indices=np.setdiff1d(np.array(distinct), registration.frame_indices),
            registration=registration,
            typical_frame=registrar.typical_frame,
            census=census,
            heads=voter.verdicts(sperm) if voter else None,
            heads_model=voter.classifier.info.sha256 if voter else None,
            forms=forms,
            forms_model=tails.model.info.sha256 if tails else None,
            forms_validated=bool(tails and tails.is_validated),
        )

    def follow(
        self, frames: Iterable[Frame], *, fps: float
    ) -> Iterator[tuple[Frame, Detections, NDArray[np.int32]]]:
        """Give each frame's heads and their ids before the next is drawn, with no hindsight."""
        tracker = create_tracker(self._tracker, fps=fps, um_per_px=self._um_per_px)
        least_score = self._detector.manifest.thresholds["candidate"]
        for frame in frames:
            (found,) = self._follower.find([frame.pixels])
            heads = found.sperm[found.sperm.scores >= least_score]
            yield frame, heads, _linked(tracker, frame, heads)

    def _detected(
        self, source: str, window: Window, frames: Iterator[Frame]
    ) -> Generator[tuple[Frame, Detections], None, None]:
        def detect(batch: list[Frame]) -> Iterable[tuple[Frame, Detections]]:
            pictures, step = [frame.pixels for frame in batch], self._follower.batch
            parts = (pictures[start : start + step] for start in range(0, len(batch), step))
            return zip(batch, [*chain(*map(self._follower.find, parts))], strict=True)

        pixels = self._network_pixels(source, window)
        # Small frames go in pairs even to a CPU, so that the threads hand over half as often.
        wanted = max(self._follower.batch, 2 if pixels <= SMALL_FRAME_PIXELS else 1)
        size = max(1, min(wanted, MAX_FRAME_PIXELS // pixels))
        batches = iter(lambda: list(islice(frames, size)), [])
        results = map_in_order(detect, batches, cores=self._cores, pixels_per_item=size * pixels)
        with closing(results):
            yield from chain.from_iterable(results)

    def _network_pixels(self, source: str, window: Window) -> int:
        """The size of a frame or of its enlargement, which must keep to the limit too."""
        if self._head_px > min(window.width, window.height):
            cause = f"a head would be {self._head_px:.0f} px long, larger than the picture"
            raise InputError(source, cause, "check --um-per-px and the species")
        pixels = math.ceil(window.width * window.height * max(1, self._detector.factor) ** 2)
        if pixels > MAX_FRAME_PIXELS:
            cause = (
                f"its small heads need enlarging to {pixels / 1e6:.0f} megapixels, over the limit"
            )
            raise InputError(source, cause, "check the scale and the species, or crop it")
        return pixels


def _linked(
    tracker: Tracker, frame: Frame, heads: Detections, offsets_px: Places | None = None
) -> NDArray[np.int32]:
    return tracker.update(
        heads.xyxy,
        heads.scores,
        time_s=frame.time_s,
        frame=frame.pixels,
        index=frame.index,
        offsets_px=offsets_px,
    )


def _placed(tracks: Tracks, window: Window, registration: Registration) -> Tracks:
    """The tracks in the whole frame's pixels, and in the frames' final times."""
    placed = Tracks()
    for chunk in tracks.chunks():
        points = chunk.copy()
        points["x"] += window.left
        points["y"] += window.top
        ranks = np.searchsorted(registration.frame_indices, points["frame"])
        points["time_s"] = registration.times_s[ranks]
        placed.append(points)
    return placed
