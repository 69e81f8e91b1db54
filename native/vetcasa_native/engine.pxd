from vetcasa_native.assignment cimport Matcher
from vetcasa_native.grid cimport Grid
from vetcasa_native.ledger cimport Ledger


cdef class Engine:
    cdef Ledger ledger
    cdef Grid grid
    cdef Matcher matcher
    cdef int delay_frames, last_id
    cdef bint busy

    cdef int step(self) except -1 nogil
    cdef int conclude(self) except -1 nogil
    cdef int new_id(self) noexcept nogil
    cdef int claim(self) except -1


cdef inline int frames_in(double duration_s, double fps, int least, int most) noexcept nogil:
    return <int>min(max(duration_s * fps + 0.5, least), most)
