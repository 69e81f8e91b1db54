cimport cython
from libc.stdint cimport int64_t

from vetcasa_native.assignment cimport Matcher
from vetcasa_native.grid cimport Grid
from vetcasa_native.ledger cimport Ledger, Point
from vetcasa_native.motion cimport Forecast, Gaits, Motion
from vetcasa_native.table cimport Table


cdef struct Field:
    Gaits gaits
    float um_per_px, frame_s
    float noise_var  # µm², of a detected position
    float width, height, size_spread, size_noise  # px and px²: among cells, and within one
    int max_gap_frames
    float P[40]


cdef struct Look:
    float w, h, doubt, noise


cdef struct Head:
    Motion motion
    Look look
    double time_s
    int64_t last, guess, frame
    int own
    int count, misses, live_id
    float belief


cdef struct Sighting:
    float x, y
    double time_s
    Point* point


cdef struct Tail:
    Sighting first
    int64_t serial
    float rarity, alone, best, second
    bint open, scored


@cython.final
cdef class Linker:
    cdef Ledger ledger
    cdef Grid grid
    cdef Matcher matcher
    cdef Field* field
    cdef Table heads, tails, forecasts, covered
    cdef int lookahead
    cdef int64_t now

    cdef int advance(self) except -1 nogil
    cdef int gather(self) except -1 nogil
    cdef int propose(self, int row) except -1 nogil
    cdef float gain(self, Head* head, Forecast* ahead, Tail* tail) noexcept nogil
    cdef float follow(self, Motion* motion, Look look, Sighting seen) noexcept nogil
    cdef void mark_sure(self) noexcept nogil
    cdef void extend(self, Head* head, Forecast* ahead, Tail* tail) noexcept nogil
    cdef Sighting sight(self, int64_t serial) noexcept nogil
