"""A flat, growing array of C structs: tracks, points, pairs."""

cimport cython
from libc.stdlib cimport free, realloc
from libc.string cimport memmove


@cython.final
cdef class Table:
    """Growing moves the rows, so a pointer to one lasts only until the next resize or append."""

    def __cinit__(self, Py_ssize_t row_bytes):
        self.row_bytes = row_bytes

    def __dealloc__(self):
        free(self.rows)

    cdef void* resize(self, Py_ssize_t size) except NULL nogil:
        """Return the first row. New rows are not initialised."""
        cdef Py_ssize_t capacity = size + size // 2 + 16
        cdef void* grown
        if size >= self.capacity:
            grown = realloc(self.rows, capacity * self.row_bytes)
            if grown == NULL:
                with gil:
                    raise MemoryError()
            self.rows, self.capacity = <char*>grown, capacity
        self.size = size
        return self.rows

    cdef void* append(self) except NULL nogil:
        """Return a new last row."""
        self.resize(self.size + 1)
        return self.rows + (self.size - 1) * self.row_bytes

    cdef void remove(self, Py_ssize_t row) noexcept nogil:
        """Put the last row in this one's place."""
        self.size -= 1
        memmove(
            self.rows + row * self.row_bytes, self.rows + self.size * self.row_bytes, self.row_bytes
        )

    cdef void remove_first(self, Py_ssize_t count) noexcept nogil:
        self.size -= count
        memmove(self.rows, self.rows + count * self.row_bytes, self.size * self.row_bytes)
