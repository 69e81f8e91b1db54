cimport cython


@cython.final
cdef class Table:
    cdef char* rows
    cdef Py_ssize_t size, capacity, row_bytes

    cdef void* resize(self, Py_ssize_t size) except NULL nogil
    cdef void* append(self) except NULL nogil
    cdef void remove(self, Py_ssize_t row) noexcept nogil
    cdef void remove_first(self, Py_ssize_t count) noexcept nogil
