"""BoT-SORT (Aharon et al., 2022) with the thresholds of IEGS-BoT, and no appearance model.

Confident detections are matched first; doubtful ones may then only continue a track.
"""

from libc.math cimport INFINITY

from vetcasa_native.tracking.kalman cimport Lanes, alike, corrected, lanes, predicted, started
from vetcasa_native.tracking.history cimport NONE
from vetcasa_native.tracking.published.overlap cimport Box, OverlapTracker, Track, box_of

cdef float HIGH_SCORE = 0.5, LOW_SCORE = 0.1
# Standard deviations, as shares of the box's sides.
cdef float PLACE_NOISE = 1.0 / 20, SPEED_NOISE = 1.0 / 160


cdef inline Lanes variance(float w, float h, float noise, float times) noexcept nogil:
    w, h = times * (noise * w) ** 2 + <float>1e-12, times * (noise * h) ** 2 + <float>1e-12
    return lanes(w, h, w, h)


cdef class BotSort(OverlapTracker):
    def __init__(self, double fps):
        super().__init__(fps)
        self.min_birth_score, self.min_hits, self.first_frames = 0.6, 2, 1

    cdef int associate(self) except -1 nogil:
        cdef int row
        for row in range(self.tracks.size):
            self.track(row).seeking = self.track(row).id != NONE
        self.match(HIGH_SCORE, INFINITY, 0.2)
        for row in range(self.tracks.size):
            self.track(row).seeking &= self.track(row).seen_in[0] == self.now - 1
        self.match(LOW_SCORE, HIGH_SCORE, 0.5)
        for row in range(self.tracks.size):
            self.track(row).seeking = self.track(row).id == NONE
        return self.match(HIGH_SCORE, INFINITY, 0.3)

    cdef float gain(self, Track* track, int detection, float iou, float min_iou) noexcept nogil:
        return iou - min_iou

    cdef void start(self, Track* track, int detection) noexcept nogil:
        cdef Box box = box_of(&self.detections[detection])
        track.filter = started(
            lanes(box.x, box.y, box.w, box.h),
            variance(box.w, box.h, PLACE_NOISE, 4),
            variance(box.w, box.h, SPEED_NOISE, 100),
        )

    cdef void predict(self, Track* track) noexcept nogil:
        cdef float* value = track.filter.value
        if track.seen_in[0] < self.now - 1:
            track.filter.rate[2] = track.filter.rate[3] = 0
        track.filter = predicted(
            track.filter,
            self.elapsed,
            variance(value[2], value[3], PLACE_NOISE, self.elapsed),
            alike(0),
            variance(value[2], value[3], SPEED_NOISE, self.elapsed),
        )
        track.box = Box(value[0], value[1], value[2], value[3])

    cdef void correct(self, Track* track, int detection) noexcept nogil:
        cdef Box box = box_of(&self.detections[detection])
        track.filter = corrected(
            track.filter,
            lanes(box.x, box.y, box.w, box.h),
            variance(track.box.w, track.box.h, PLACE_NOISE, 1),
        )
