cimport cython
from libc.stdint cimport int64_t

from vetcasa_native.cell cimport Cell
from vetcasa_native.linker cimport Linker
from vetcasa_native.table cimport Table


cdef struct Memo:
    int64_t frame
    Cell cell


@cython.final
cdef class LivePass(Linker):
    cdef Table memos
    cdef int64_t first_memo
    cdef float frame_s

    cdef int advance(self) except -1 nogil
    cdef void mark_echoes(self) noexcept nogil
    cdef int match(self) except -1 nogil
    cdef void mark_sure(self) noexcept nogil
    cdef int close(self) except -1 nogil
    cdef void learn(self, int row, int column) noexcept nogil
    cdef void forget(self, int64_t before_frame) noexcept nogil

    cdef inline Cell* recall(self, int64_t memo) noexcept nogil:
        return &(<Memo*>self.memos.rows)[memo - self.first_memo].cell
