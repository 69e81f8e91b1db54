cimport cython
from libc.stdint cimport int64_t

from vetcasa_native.tracking.assignment cimport Pair
from vetcasa_native.tracking.casa.cell cimport Cell
from vetcasa_native.tracking.casa.linker cimport Linker
from vetcasa_native.tracking.table cimport Table


cdef struct Checkpoint:
    int64_t frame
    Cell cell


@cython.final
cdef class LivePass(Linker):
    cdef Table checkpoints
    cdef int64_t first_checkpoint

    cdef int advance(self) except -1 nogil
    cdef void mark_duplicates(self) noexcept nogil
    cdef int match(self) except -1 nogil
    cdef void mark_sure(self) noexcept nogil
    cdef float swap_loss(self, const Pair* pair, int other) noexcept nogil
    cdef int close(self) except -1 nogil
    cdef void learn(self, int row, int column) noexcept nogil
    cdef void forget(self, int64_t before_frame) noexcept nogil

    cdef inline Cell* recall(self, int64_t checkpoint) noexcept nogil:
        return &(<Checkpoint*>self.checkpoints.rows)[checkpoint - self.first_checkpoint].cell
