cimport cython

from vetcasa_native.tracking.table cimport Table


cdef struct Pair:
    int row, column
    float gain


cdef struct Row:
    int first, end  # its pairs
    int pair  # the chosen one, or -1
    int column  # or -1


cdef struct Column:
    int row  # or -1
    double price, distance
    int via, reached, settled  # the search's own


@cython.final
cdef class Matcher:
    cdef Table pairs, row_table, column_table, heap, visited
    cdef Row* rows
    cdef Column* columns

    cdef int reset(self, Py_ssize_t rows, Py_ssize_t columns) except -1 nogil
    cdef int offer(self, int row, int column, float gain) except -1 nogil
    cdef int solve(self) except -1 nogil
    cdef int augment(self, int start) except -1 nogil
