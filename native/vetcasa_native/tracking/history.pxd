cimport cython
from libc.stdint cimport int64_t

from vetcasa_native.tracking.grid cimport Site
from vetcasa_native.tracking.table cimport Table

# Points and frames are known by serial numbers, which outlast moves in memory.
cdef enum:
    NONE = -1


cdef struct Point:
    float x, y, w, h, score  # centre and size in pixels, with the picture's movement taken out
    float seen_x, seen_y  # the centre in the picture
    int live_id  # or NONE
    int64_t frame, next
    int track  # 0 until settled; NONE if it belongs to no track that counts
    # What casa's live pass leaves for its hindsight pass:
    short misses  # frames before this point in which its cell was in plain view and not detected
    char sure  # no rival came close to the guess that leads here
    char duplicate  # weak, and close beside a stronger point
    int64_t guess  # the next point, as it seemed at the time
    int64_t checkpoint  # the cell's saved state, where that guess was in doubt


cdef struct Frame:
    double time_s
    int64_t first, end  # its points
    int index
    float shift_x, shift_y  # how far the picture has moved, as a mean over its points


cdef struct Rules:
    int min_points
    float min_score  # a point adds its score's excess over this to its track's evidence
    float miss_cost, hidden_cost  # evidence lost per frame of a gap, in plain view and under cover
    float proof  # evidence from which a track counts, whatever follows
    float credit  # the most that a weak stretch may lose and still be part of the track


@cython.final
cdef class History:
    cdef Table points, frames, gaps, settled
    cdef int64_t first_point, first_frame, end_frame, next_to_settle
    cdef int tracks
    cdef Rules rules

    cdef int add(
        self,
        const float* xyxy,
        const float* scores,
        const double complex* offsets,
        const Site* order,
        int count,
        double time_s,
        int index,
    ) except -1 nogil
    cdef int settle(self, int64_t end_frame) except -1 nogil
    cdef int settle_frame(self, int64_t serial) except -1 nogil
    cdef float evidence(self, Point* before, Point* point) noexcept nogil
    cdef int confirm_track(self, Point* start) noexcept nogil
    cdef bint goes_on(self, Point* start) noexcept nogil

    cdef inline Point* point(self, int64_t serial) noexcept nogil:
        return <Point*>self.points.rows + (serial - self.first_point)

    cdef inline Frame* frame(self, int64_t serial) noexcept nogil:
        return <Frame*>self.frames.rows + (serial - self.first_frame)
