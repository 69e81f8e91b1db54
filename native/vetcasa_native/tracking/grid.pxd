cimport cython

from vetcasa_native.tracking.table cimport Table


cdef struct Site:
    float x, y
    int item


@cython.final
cdef class Grid:
    cdef Table sites, ordered, starts, cells, hits
    cdef float left, top, cells_per_unit
    cdef int columns, rows
    cdef Py_ssize_t budget
    cdef int* found
    cdef bint overrun

    cdef Site* reset(self, Py_ssize_t count) except NULL nogil
    cdef int build(self, Py_ssize_t count) except -1 nogil
    cdef int near(self, float x, float y, float reach_x, float reach_y) noexcept nogil
