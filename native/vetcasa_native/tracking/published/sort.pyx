"""SORT (Bewley et al., 2016): one round of matching on the overlap with predicted boxes."""

from libc.math cimport INFINITY

from vetcasa_native.tracking.kalman cimport alike, lanes, started
from vetcasa_native.tracking.published.overlap cimport OverlapTracker, Track, box_of


cdef class Sort(OverlapTracker):
    def __init__(self, double fps):
        super().__init__(fps)
        self.min_birth_score, self.min_hits, self.first_frames = 0.5, 3, 3

    cdef int associate(self) except -1 nogil:
        return self.match(self.min_birth_score, INFINITY, 0.3)

    cdef void start(self, Track* track, int detection) noexcept nogil:
        track.filter = started(
            measured(box_of(&self.detections[detection])), alike(10), lanes(1e4, 1e4, 1e4, 0)
        )

    cdef void predict(self, Track* track) noexcept nogil:
        track.filter = moved_on(track.filter, self.elapsed)
        track.box = estimate(&track.filter)

    cdef void correct(self, Track* track, int detection) noexcept nogil:
        track.filter = shown(track.filter, box_of(&self.detections[detection]))
