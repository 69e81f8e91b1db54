"""OC-SORT (Cao et al., 2023): SORT that trusts what was observed over what was predicted."""

from libc.math cimport INFINITY, M_PI, asinf, sqrtf
from libc.stdint cimport int64_t

from vetcasa_native.tracking.published.overlap cimport KEPT_BOXES, Box, Track, box_of
from vetcasa_native.tracking.published.sort cimport Sort, moved_on, shown

cdef float MIN_IOU = 0.3, MOMENTUM_WEIGHT = 0.2


cdef inline void direction(Track* track, int64_t now, Box to, float* x, float* y) noexcept nogil:
    """The unit vector to a box from the oldest detection of the last three frames."""
    cdef int i = KEPT_BOXES - 1
    while i and now - track.seen_in[i] > KEPT_BOXES:
        i -= 1
    cdef float dx = to.x - track.seen[i].x, dy = to.y - track.seen[i].y
    cdef float length = sqrtf(dx * dx + dy * dy) + <float>1e-6
    x[0], y[0] = dx / length, dy / length


cdef class OcSort(Sort):
    def __init__(self, double fps):
        super().__init__(fps)
        self.min_birth_score = 0.6

    cdef int associate(self) except -1 nogil:
        cdef int row
        self.recovering = False
        self.match(self.min_birth_score, INFINITY, MIN_IOU)
        # Recovery: a cell that stopped while unseen is where it was last observed.
        self.recovering = True
        for row in range(self.tracks.size):
            self.track(row).box = self.track(row).seen[0]
        return self.match(self.min_birth_score, INFINITY, MIN_IOU)

    cdef float gain(self, Track* track, int detection, float iou, float min_iou) noexcept nogil:
        """Momentum: favour the detection that lies the way the track has been heading."""
        cdef float x, y, cos
        if self.recovering:
            return iou
        direction(track, self.now, box_of(&self.detections[detection]), &x, &y)
        cos = min(max(x * track.heading_x + y * track.heading_y, -1), 1)
        return iou + MOMENTUM_WEIGHT * self.detections[detection].score * asinf(cos) / M_PI

    cdef void correct(self, Track* track, int detection) noexcept nogil:
        """Re-update: after a gap, run the filter again along a straight path across it."""
        cdef Box box = box_of(&self.detections[detection]), last = track.seen[0]
        cdef int64_t frame
        cdef double last_s = self.history.frame(track.seen_in[0]).time_s
        cdef double gap_s = self.history.frame(self.now).time_s - last_s
        cdef float share
        direction(track, self.now, box, &track.heading_x, &track.heading_y)
        track.filter = track.when_seen
        for frame in range(track.seen_in[0] + 1, self.now + 1):
            share = (self.history.frame(frame).time_s - last_s) / gap_s
            track.filter = shown(
                moved_on(track.filter, self.frames_to(frame)),
                Box(
                    last.x + share * (box.x - last.x), last.y + share * (box.y - last.y),
                    last.w + share * (box.w - last.w), last.h + share * (box.h - last.h),
                ),
            )
