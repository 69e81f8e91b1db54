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
    float noise_var, noise_samples, size_samples
    float width, height, size_spread, size_noise
    float left, top, right, bottom
    int max_gap_frames
    float P[50]


cdef struct Look:
    float w, h, doubt, noise


cdef struct Cell:
    Motion motion
    Look look


cdef struct Head:
    Cell cell
    double time_s
    int64_t last, frame
    int own, misses, count
    float odds, exit
    bint covered, lost


cdef struct Sighting:
    float x, y, rarity, clutter
    double time_s
    Point* point


cdef struct Tail:
    Sighting first
    int64_t serial
    double alone
    float birth, rival
    bint open


@cython.final
cdef class Linker:
    cdef Ledger ledger
    cdef Grid grid
    cdef Matcher matcher
    cdef Field* field
    cdef Table heads, tails, forecasts
    cdef int lookahead
    cdef int64_t now

    cdef int advance(self) except -1 nogil
    cdef int gather(self) except -1 nogil
    cdef int propose(self, int row) except -1 nogil
    cdef float gain(self, Head* head, Forecast* ahead, Tail* tail) noexcept nogil
    cdef double follow(self, Cell* cell, Sighting seen) noexcept nogil
    cdef void mark_sure(self) noexcept nogil
    cdef void extend(self, Head* head, Forecast* ahead, Tail* tail) noexcept nogil
    cdef Sighting sight(self, int64_t serial) noexcept nogil
    cdef float birth(self, Sighting* seen) noexcept nogil
