"""One field's frames, registered half a second at a time."""

from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import Detections, Frame, LeftOut, Pixels
from vetcasa.core.registration import Places, Poses, Registration
from vetcasa.core.tracks import Tracks
from vetcasa.imaging import as_places
from vetcasa.registration.fitness import Look, sort_by_fitness
from vetcasa.registration.picture_motion import PictureMotion
from vetcasa.registration.timing import Heads, Pace, usual_interval_s, with_padding_spread

SPAN_S = 0.5
SPAN_FRAMES = (12, 100)
"""What each fit looks at."""
MAX_BLOCK_FRAMES = 16
"""The newest part of a span, whose pictures are held until it is fitted."""
MIN_SHOT_S = 0.25
"""What lasts less between two cuts is left over from another moment, or from another place."""
CUT_JUMP = 2.1
PLAIN_JUMP = 1.2
"""Of the heads' usual step."""
MAX_STAGE_UM_S = 150
STAGE_WINDOW_S = 0.2
SURE_SCORE, LIKELY_SCORE = 0.6, 0.2
TYPICAL_FRAMES = 4


@dataclass(slots=True)
class RegisteredFrame:
    """A frame that is fit to measure, with its true time. `finish` may still stretch the times."""

    frame: Frame
    found: Detections
    starts_over: bool
    """Every frame before it has proved unfit."""
    pose: Poses | None
    """None while the picture has not moved."""

    def offsets_px(self, boxes: Detections) -> Places | None:
        """Return how far the picture has moved at each of these."""
        return self.pose.offsets_px(0, as_places(boxes.xywh)) if self.pose else None


@dataclass(slots=True)
class _Held:
    """A frame on its way through the stage."""

    frame: Frame
    found: Detections
    picture: Pixels
    look: Look
    repeats: int
    """Of the frame before, which were dropped."""
    serial: int = 0
    pose: Poses | None = None
    time_s: float = 0
    shot: int = 0


class Registrar:
    """Settles the time, the pose and the fitness of one field's frames.

    With `leave_out` off, every frame is passed on, fit or not.
    """

    def __init__(
        self, *, fps: float, um_per_px: float, head_px: float, leave_out: bool = True
    ) -> None:
        self._fps, self._um_per_px, self._head_px = fps, um_per_px, head_px
        self._span = min(max(round(SPAN_S * fps), SPAN_FRAMES[0]), SPAN_FRAMES[1])
        self._leave_out = leave_out
        self.left_out = Counter[LeftOut]()
        self._start()

    def _start(self) -> None:
        self._motion = PictureMotion(self._head_px, self._span)
        self._pace = Pace(self._span)
        self._poses: list[Poses] = []
        self._serial = self._shot = 0
        self._waiting: list[_Held] = []
        """The start of a shot that has yet to prove long enough."""
        self._used = {name: array("d") for name in ("index", "serial", "shot", "stated", "true")}
        self._after_repeats = array("b")
        self._typical: list[_Held] = []
        self._typical_stride = 1

    def register(self, frames: Iterable[tuple[Frame, Detections]]) -> Iterator[RegisteredFrame]:
        """Yield a field's distinct frames that are fit, in order, a block behind the input."""
        block: list[_Held] = []
        unfit = deque[_Held](maxlen=2)
        last_fault, frames_before = None, 0
        reach = min(2 * self._span // 3, MAX_BLOCK_FRAMES)
        for held, fault, earlier in sort_by_fitness(self._looked_at(frames), reach):
            frames_before += held.repeats
            if last_fault:  # faint frames change so little that they pass for repeats
                self.left_out[last_fault] += held.repeats
                held.repeats = 0
            if earlier and self._leave_out:
                self.left_out[earlier] += frames_before - self.left_out.total()
                self._start()
                block = []
            frames_before += 1
            if last_fault := fault if self._leave_out else None:
                self.left_out[last_fault] += 1
            else:
                block.append(held)
            if not self._after_repeats:
                unfit.append(held)
            if len(block) == min(self._span, MAX_BLOCK_FRAMES):
                yield from self._lasting(self._placed(block))
                block = []
                if self._after_repeats:
                    unfit.clear()
        if block:
            yield from self._lasting(self._placed(block))
        if self._after_repeats:
            self.left_out[LeftOut.STALE] += len(self._waiting)
        elif self._waiting:
            yield from map(self._use, self._waiting)
        elif unfit:  # every value will be withheld, but the report needs a picture
            self._start()
            self._leave_out = False
            self.left_out[self.left_out.most_common(1)[0][0]] -= len(unfit)
            yield from self._lasting(self._placed(list(unfit)))

    def finish(self, origin_px: tuple[int, int] = (0, 0)) -> Registration:
        """Return the registration of the frames that were passed on since the last start.

        `origin_px` is where their top-left corner lies in the frames that tracks will refer to.
        """
        indices, serials, shots, stated_s, true_s = map(np.array, self._used.values())
        repeated = np.array(self._after_repeats, bool)[1:] & (np.diff(serials) == 1)
        intervals_s = with_padding_spread(np.diff(stated_s), np.diff(true_s), repeated)
        if not np.array_equal(intervals_s, np.diff(true_s)):
            true_s = true_s[0] + np.append(0, np.cumsum(intervals_s))
        poses = replace(Poses.join(self._poses)[serials.astype(np.intp)], origin_px=origin_px)
        floating = Tracks()
        for chunk in self._motion.floating.chunks():
            points = chunk[np.isin(chunk["frame"], indices)]
            points["x"] += origin_px[0]
            points["y"] += origin_px[1]
            floating.append(points)
        return Registration(
            frame_indices=indices.astype(np.int32),
            times_s=true_s,
            frame_s=usual_interval_s(intervals_s) if len(intervals_s) else 1 / self._fps,
            distinct=np.ones(len(indices), bool),
            shots=shots.astype(np.intp),
            poses=poses if poses.moves else None,
            floating=floating,
        )

    @property
    def typical_frame(self) -> Frame:
        """Of middling sharpness among a few that were used."""
        ranked = sorted(self._typical, key=lambda held: held.look.detail)
        return ranked[(len(ranked) - 1) // 2].frame

    def _looked_at(
        self, frames: Iterable[tuple[Frame, Detections]]
    ) -> Iterator[tuple[_Held, Look]]:
        following = None
        for frame, found in frames:
            picture = self._motion.shrink(frame.pixels)
            look, repeats = Look.of(picture), frame.index - (following or frame.index)
            following = frame.index + 1
            yield _Held(frame, found, picture, look, repeats), look

    def _placed(self, block: list[_Held]) -> Iterator[_Held]:
        """The block's frames with their poses, times and shots, less those of a moving stage."""
        indices = [held.frame.index for held in block]
        poses, new_place = self._motion.follow([held.picture for held in block], indices)
        self._poses.append(replace(poses, rows_px=poses.rows_px.astype(np.complex64)))
        heads_um, moves = [], poses.moves
        for rank, held in enumerate(block):
            likely = held.found.scores >= LIKELY_SCORE
            heads = as_places(held.found.xywh)[likely]
            sure = held.found.scores[likely] >= SURE_SCORE
            if moves:
                held.pose, heads = poses[rank : rank + 1], heads - poses.offsets_px(rank, heads)
            heads = heads * self._um_per_px
            heads_um.append(Heads(heads[sure], heads))
        stated_s = [held.frame.time_s for held in block]
        moves_px = np.diff(poses.shifts_px, prepend=poses.shifts_px[0])
        new_shares = abs(moves_px.real) / poses.size_px[0] + abs(moves_px.imag) / poses.size_px[1]
        repeated = [held.repeats > 0 for held in block]
        times_s, jumps = self._pace.add(stated_s, repeated, heads_um, new_shares)
        # A key frame or a lapse of focus can cost every landmark too, while the heads carry on.
        shots = self._shot + np.cumsum((jumps > CUT_JUMP) | (new_place & ~(jumps < PLAIN_JUMP)))
        is_swept = _is_swept(times_s, poses.shifts_px * self._um_per_px, shots) & self._leave_out
        for held, time_s, shot, swept in zip(block, times_s, shots, is_swept, strict=True):
            held.serial, held.time_s, held.shot = self._serial, float(time_s), int(shot)
            self._serial, self._shot = self._serial + 1, held.shot
            if swept:
                self.left_out[LeftOut.STAGE_MOVING] += 1
            else:
                yield held

    def _lasting(self, frames: Iterable[_Held]) -> Iterator[RegisteredFrame]:
        """Those that belong to a shot that is long enough."""
        for held in frames:
            if self._waiting and self._waiting[0].shot != held.shot:
                self.left_out[LeftOut.STALE] += len(self._waiting)
                self._waiting = []
            self._waiting.append(held)
            is_proven = not self._leave_out or self._used["shot"][-1:] == array("d", [held.shot])
            if is_proven or held.time_s - self._waiting[0].time_s >= MIN_SHOT_S:
                yield from map(self._use, self._waiting)
                self._waiting = []

    def _use(self, held: _Held) -> RegisteredFrame:
        count, frame = len(self._after_repeats), held.frame
        values = frame.index, held.serial, held.shot, frame.time_s, held.time_s
        for column, value in zip(self._used.values(), values, strict=True):
            column.append(value)
        self._after_repeats.append(held.repeats > 0)
        if count % self._typical_stride == 0:  # evenly spread over a clip of any length
            self._typical.append(held)
            if len(self._typical) > TYPICAL_FRAMES:
                self._typical, self._typical_stride = self._typical[::2], 2 * self._typical_stride
        timed = Frame(frame.index, held.time_s, frame.pixels)
        return RegisteredFrame(timed, held.found, not count, held.pose)


def _is_swept(
    times_s: NDArray[np.float64], shifts_um: Places, shots: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """The frames that were taken while the stage was being moved: not before or after a knock,
    and not in a vibration, which gets nowhere."""
    if len(times_s) < 3 or not shifts_um.any():
        return np.zeros(len(times_s), bool)
    is_fast = np.abs(np.diff(shifts_um)) > MAX_STAGE_UM_S / 2 * np.diff(times_s)
    is_fast &= np.diff(shots) == 0
    before, after = (
        np.interp(times_s + side * STAGE_WINDOW_S / 2, times_s, shifts_um) for side in (-1, 1)
    )
    spans_s = np.minimum(times_s + STAGE_WINDOW_S / 2, times_s[-1])
    spans_s -= np.maximum(times_s - STAGE_WINDOW_S / 2, times_s[0])
    travels = np.abs(after - before) > MAX_STAGE_UM_S * spans_s
    return travels & np.append(is_fast[1], is_fast) & np.append(is_fast, is_fast[-2])
