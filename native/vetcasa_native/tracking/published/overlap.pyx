"""What the trackers that match on box overlap share. They work in pixels and frames."""

from libc.math cimport fabsf
from libc.stdint cimport int64_t

from vetcasa_native.tracking.engine cimport Engine, frames_in
from vetcasa_native.tracking.grid cimport Site
from vetcasa_native.tracking.history cimport NONE, Frame, History, Point
from vetcasa_native.tracking.table cimport Table

# The published trackers keep a lost track for 30 frames of 30 fps video.
cdef double LOST_S = 1


cdef inline float iou_of(Box a, Box b) noexcept nogil:
    cdef float w = min((a.w + b.w) * <float>0.5 - fabsf(a.x - b.x), a.w, b.w)
    cdef float h = min((a.h + b.h) * <float>0.5 - fabsf(a.y - b.y), a.h, b.h)
    return w * h / (a.w * a.h + b.w * b.h - w * h) if w > 0 and h > 0 else 0


cdef inline float reach(float side, float largest, float min_iou) noexcept nogil:
    """The farthest that a match can lie, given that each must cover `min_iou` of the other."""
    return (side + min(largest, side / min_iou)) * <float>0.5 - min_iou * side


cdef class OverlapTracker(Engine):
    """A policy sets its thresholds and gives `associate`, `start`, `predict` and `correct`."""

    def __init__(self, double fps):
        self.fps = fps
        self.max_lost_frames = frames_in(LOST_S, fps, 3, 1000)
        self.delay_frames = self.max_lost_frames + 1
        self.history = History()
        self.tracks, self.owners = Table(sizeof(Track)), Table(sizeof(int))

    cdef int step(self) except -1 nogil:
        self.prepare()
        self.associate()
        self.close()
        self.now += 1
        return 0

    cdef int prepare(self) except -1 nogil:
        cdef Frame* frame = self.history.frame(self.now)
        cdef Track* track
        cdef int i
        self.detections, self.count = self.history.point(frame.first), frame.end - frame.first
        if self.now:
            self.elapsed = self.frames_to(self.now)
        cdef Site* sites = self.grid.reset(self.count)
        cdef int* owners = <int*>self.owners.resize(self.count)
        self.largest_w = self.largest_h = 0
        for i in range(self.count):
            sites[i], owners[i] = Site(self.detections[i].x, self.detections[i].y, i), NONE
            self.largest_w = max(self.largest_w, self.detections[i].w)
            self.largest_h = max(self.largest_h, self.detections[i].h)
        for i in range(self.tracks.size):
            track = self.track(i)
            track.found, track.seeking = NONE, True
            self.predict(track)
        return self.grid.build(self.count)

    cdef int match(self, float min_score, float max_score, float min_iou) except -1 nogil:
        """One round, between the tracks still seeking and the free detections of these scores."""
        cdef int* owners = <int*>self.owners.rows
        cdef Track* track
        cdef Point* point
        cdef float reach_x, reach_y, iou
        cdef int row, i, column
        self.matcher.reset(self.tracks.size, self.count)
        for row in range(self.tracks.size):
            track = self.track(row)
            if not track.seeking or track.found != NONE:
                continue
            reach_x = reach(track.box.w, self.largest_w, min_iou)
            reach_y = reach(track.box.h, self.largest_h, min_iou)
            for i in range(self.grid.near(track.box.x, track.box.y, reach_x, reach_y)):
                column = self.grid.found[i]
                point = &self.detections[column]
                if owners[column] == NONE and min_score <= point.score < max_score:
                    iou = iou_of(track.box, box_of(point))
                    if iou >= min_iou:
                        self.matcher.offer(row, column, self.gain(track, column, iou, min_iou))
        self.reweigh()
        self.matcher.solve()
        for row in range(self.tracks.size):
            column = self.matcher.rows[row].column
            if column != NONE:
                self.track(row).found, owners[column] = column, row
        return 0

    cdef int close(self) except -1 nogil:
        """Extend, end and start tracks."""
        cdef int* owners = <int*>self.owners.rows
        cdef int64_t first = self.history.frame(self.now).first
        cdef Track* track
        cdef int row, i
        for row in reversed(range(self.tracks.size)):
            track = self.track(row)
            if track.found != NONE:
                self.correct(track, track.found)
                self.history.point(track.last).next = first + track.found
            elif track.id == NONE or self.now - track.seen_in[0] >= self.max_lost_frames:
                self.tracks.remove(row)
        for i in range(self.count):
            if owners[i] == NONE and self.detections[i].score >= self.min_birth_score:
                track = <Track*>self.tracks.append()
                track.found, track.id, track.hits = i, NONE, 0
                track.heading_x = track.heading_y = 0
                for row in range(KEPT_BOXES):
                    track.seen[row], track.seen_in[row] = box_of(&self.detections[i]), self.now
                self.start(track, i)
        for row in range(self.tracks.size):
            track = self.track(row)
            if track.found == NONE:
                continue
            for i in reversed(range(1, KEPT_BOXES)):
                track.seen[i], track.seen_in[i] = track.seen[i - 1], track.seen_in[i - 1]
            track.seen[0], track.seen_in[0] = box_of(&self.detections[track.found]), self.now
            track.when_seen, track.last = track.filter, first + track.found
            if track.id == NONE:
                track.hits += 1
                if track.hits >= self.min_hits or self.now < self.first_frames:
                    track.id = self.new_id()
            self.detections[track.found].live_id = track.id
        return 0

    cdef int associate(self) except -1 nogil:
        return 0

    cdef void start(self, Track* track, int detection) noexcept nogil:
        pass

    cdef void predict(self, Track* track) noexcept nogil:
        """Advance the filter by `elapsed` frames, and set `box`."""

    cdef void correct(self, Track* track, int detection) noexcept nogil:
        pass

    cdef float gain(self, Track* track, int detection, float iou, float min_iou) noexcept nogil:
        return iou

    cdef int reweigh(self) except -1 nogil:
        """A last look at a round's pairs, all together."""
        return 0
