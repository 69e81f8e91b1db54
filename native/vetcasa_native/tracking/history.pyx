"""The last few seconds of detections and the links between them.

A tracker only links points. When a frame is old enough that its links cannot change, the history
settles it: the stretches of each chain that have evidence enough get a track number, their gaps
are filled, and the rest is dropped.
"""

cimport cython
from libc.math cimport hypotf
from libc.stdint cimport int64_t

from vetcasa_native.tracking.grid cimport Site
from vetcasa_native.tracking.table cimport Table


cdef packed struct Settled:  # vetcasa.core.tracks.POINT
    double time_s
    int frame, track, live_id
    float x, y, w, h, score
    char measured


cdef struct Gap:
    Settled before
    int64_t after


@cython.final
cdef class History:
    """With its `rules` left at 0, every chain that has a live id counts, whole."""

    def __cinit__(self):
        self.points, self.frames = Table(sizeof(Point)), Table(sizeof(Frame))
        self.gaps, self.settled = Table(sizeof(Gap)), Table(sizeof(Settled))

    cdef int add(
        self,
        const float* xyxy,
        const float* scores,
        const double complex* offsets,
        const Site* order,
        int count,
        double time_s,
        int index,
    ) except -1 nogil:
        """Take in a frame. `offsets`, unless NULL, is how far the picture has moved at each box.

        `order`, unless NULL, lists the boxes in the order in which their points are to be kept.
        """
        cdef int64_t first = self.first_point + self.points.size
        cdef const float* box
        cdef double complex offset, shift = 0
        cdef float x, y
        cdef int i, row
        self.points.resize(self.points.size + count)
        for i in range(count):
            row = order[i].item if order else i
            box, offset = xyxy + 4 * row, offsets[row] if offsets else 0
            x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
            shift += offset * (1.0 / count)
            self.point(first + i)[0] = Point(
                x - offset.real, y - offset.imag, box[2] - box[0], box[3] - box[1], scores[row],
                x, y, NONE, self.end_frame, NONE, 0, 0, False, False, NONE, NONE,
            )
        (<Frame*>self.frames.append())[0] = Frame(
            time_s, first, first + count, index, shift.real, shift.imag
        )
        self.end_frame += 1
        return 0

    cdef int settle(self, int64_t end_frame) except -1 nogil:
        """Settle every frame before this one."""
        cdef int64_t spent
        while self.next_to_settle < end_frame:
            self.settle_frame(self.next_to_settle)
            self.next_to_settle += 1
        spent = self.next_to_settle - self.first_frame
        if spent and 2 * spent >= self.frames.size:
            self.points.remove_first(self.frame(self.next_to_settle - 1).end - self.first_point)
            self.first_point = self.frame(self.next_to_settle - 1).end
            self.frames.remove_first(spent)
            self.first_frame = self.next_to_settle
        return 0

    cdef int settle_frame(self, int64_t serial) except -1 nogil:
        cdef Frame* frame = self.frame(serial)
        cdef Py_ssize_t size = self.settled.size, i
        cdef Settled* out = <Settled*>self.settled.resize(
            size + self.gaps.size + frame.end - frame.first
        )
        cdef Settled* before
        cdef Point* point
        cdef double gap_s
        cdef float share
        for i in reversed(range(self.gaps.size)):
            before = &(<Gap*>self.gaps.rows)[i].before
            point = self.point((<Gap*>self.gaps.rows)[i].after)
            if point.frame == serial:
                self.gaps.remove(i)
                continue
            gap_s = self.frame(point.frame).time_s - before.time_s
            share = (frame.time_s - before.time_s) / gap_s
            out[size] = Settled(
                frame.time_s, frame.index, before.track, NONE,
                before.x + share * (point.seen_x - before.x),
                before.y + share * (point.seen_y - before.y),
                before.w + share * (point.w - before.w), before.h + share * (point.h - before.h),
                0, False,
            )
            size += 1
        for i in range(frame.end - frame.first):
            point = self.point(frame.first + i)
            if point.track == 0:
                point.track = self.confirm_track(point)
            if point.track == NONE:
                continue
            out[size] = Settled(
                frame.time_s, frame.index, point.track, point.live_id,
                point.seen_x, point.seen_y, point.w, point.h, point.score, True,
            )
            if point.next != NONE and (self.point(point.next).track or self.goes_on(point)):
                if self.point(point.next).frame > serial + 1:
                    (<Gap*>self.gaps.append())[0] = Gap(out[size], point.next)
            size += 1
        self.settled.size = size
        return 0

    cdef float evidence(self, Point* before, Point* point) noexcept nogil:
        """What a point adds to the case for its track, less the cost of the gap before it."""
        cdef float evidence = point.score - self.rules.min_score, cost
        cdef int gap = point.frame - before.frame - 1
        if gap <= 0:
            return evidence
        cost = point.misses * self.rules.miss_cost + (gap - point.misses) * self.rules.hidden_cost
        if 2 * hypotf(point.x - before.x, point.y - before.y) < max(point.w, point.h):
            cost = min(cost, self.rules.miss_cost)  # where it was left, it is surely the same cell
        return evidence - cost

    cdef int confirm_track(self, Point* start) noexcept nogil:
        """A new track number, or NONE for this point alone: the next is judged afresh."""
        cdef Point* point = start
        cdef float evidence = self.evidence(start, start)
        # A clip of a frame or two can ask for no more points than it has frames.
        cdef int wanted = min(self.rules.min_points, self.end_frame) - 1
        cdef bint live = start.live_id != NONE
        while evidence >= 0:
            if live and wanted <= 0 and (evidence >= self.rules.proof or point.next == NONE):
                self.tracks += 1
                return self.tracks
            if point.next == NONE:
                break
            evidence += self.evidence(point, self.point(point.next))
            point = self.point(point.next)
            live, wanted = live or point.live_id != NONE, wanted - 1
        return NONE

    cdef bint goes_on(self, Point* start) noexcept nogil:
        """Number the points after this one, as far as it takes to make good any weak stretch."""
        cdef Point* point = start
        cdef float evidence = 0
        while point.next != NONE and evidence >= -self.rules.credit:
            evidence += self.evidence(point, self.point(point.next))
            point = self.point(point.next)
            if evidence >= 0:
                while start != point:
                    self.point(start.next).track = start.track
                    start = self.point(start.next)
                return True
        return False
