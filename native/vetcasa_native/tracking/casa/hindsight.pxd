cimport cython

from vetcasa_native.tracking.casa.cell cimport Cell
from vetcasa_native.tracking.casa.linker cimport Candidate, Linker, Track
from vetcasa_native.tracking.casa.live cimport LivePass
from vetcasa_native.tracking.casa.motion cimport Forecast
from vetcasa_native.tracking.casa.scene cimport Sighting
from vetcasa_native.tracking.table cimport Table

cdef enum:
    LOOKAHEAD = 6  # points
    ABREAST = 32  # chains that are fetched from memory together


cdef struct Future:  # where the live pass took a candidate next
    Sighting steps[LOOKAHEAD]
    int count
    Sighting far


cdef struct Rival:
    int column
    float odds


@cython.final
cdef class HindsightPass(Linker):
    cdef LivePass live
    cdef Table futures, rivals

    cdef int advance(self) except -1 nogil
    cdef void add_guesses(self) noexcept nogil
    cdef int propose(self, int row) except -1 nogil
    cdef int find_rivals(self, int row, int found) except -1 nogil
    cdef float gain(self, Track* track, Forecast* ahead, Candidate* candidate) noexcept nogil
    cdef void find_futures(self) noexcept nogil
    cdef void fetch_chains(self, const int* columns, int count) noexcept nogil
    cdef void look_ahead(self, Future* future, Sighting* seen) noexcept nogil
    cdef double follow(self, Cell* cell, Sighting* seen, Future* future) noexcept nogil
    cdef Sighting sight_after(self, Sighting* seen, float wait_s) noexcept nogil
    cdef float end_chance(self, Cell* cell, Sighting* last) noexcept nogil
    cdef int close(self) except -1 nogil
