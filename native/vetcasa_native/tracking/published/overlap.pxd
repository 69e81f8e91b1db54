from libc.stdint cimport int64_t

from vetcasa_native.tracking.engine cimport Engine
from vetcasa_native.tracking.kalman cimport Kalman
from vetcasa_native.tracking.history cimport Frame, Point
from vetcasa_native.tracking.table cimport Table

cdef enum:
    KEPT_BOXES = 3


cdef struct Box:
    float x, y, w, h


cdef struct Track:
    Kalman filter
    Kalman when_seen  # the filter as it was just after the last detection
    Box box  # what detections are compared with
    Box seen[KEPT_BOXES]  # the last detections, newest first
    int64_t seen_in[KEPT_BOXES]  # their frames
    float heading_x, heading_y
    int64_t last  # the newest point
    int id, hits  # the id is NONE until the track is confirmed
    int found  # this frame's detection, or NONE
    bint seeking  # takes part in the next round of matching


cdef class OverlapTracker(Engine):
    cdef Table tracks, owners
    cdef Point* detections
    cdef int count, max_lost_frames, min_hits, first_frames
    cdef int64_t now
    cdef double fps
    cdef float elapsed, largest_w, largest_h, min_birth_score

    cdef int prepare(self) except -1 nogil
    cdef int match(self, float min_score, float max_score, float min_iou) except -1 nogil
    cdef int close(self) except -1 nogil

    cdef int associate(self) except -1 nogil
    cdef void start(self, Track* track, int detection) noexcept nogil
    cdef void predict(self, Track* track) noexcept nogil
    cdef void correct(self, Track* track, int detection) noexcept nogil
    cdef float gain(self, Track* track, int detection, float iou, float min_iou) noexcept nogil
    cdef int reweigh(self) except -1 nogil

    cdef inline float frames_to(self, int64_t serial) noexcept nogil:
        """The time from the frame before, in nominal frames, bounded to keep the filter finite."""
        cdef Frame* frame = self.history.frame(serial)
        return min((frame.time_s - (frame - 1).time_s) * self.fps, 1e4)

    cdef inline Track* track(self, Py_ssize_t row) noexcept nogil:
        return <Track*>(self.tracks.rows + row * self.tracks.row_bytes)


cdef inline Box box_of(const Point* point) noexcept nogil:
    # A box with no extent overlaps nothing, but its ratio and noise must still be numbers.
    return Box(point.x, point.y, max(point.w, <float>1e-3), max(point.h, <float>1e-3))
