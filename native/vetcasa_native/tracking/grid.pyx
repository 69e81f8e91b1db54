"""Gating: which points lie near a place, at a cost that does not grow with the field."""

cimport cython
from libc.math cimport fabsf, sqrtf
from libc.string cimport memset

from vetcasa_native.tracking.table cimport Table

cdef enum:
    # Heads that touch on all sides give each track some tens of neighbours. Far more is a pile
    # of boxes, on which exact assignment would take minutes.
    PAIRS_PER_SITE = 100
    SPARE_PAIRS = 100_000


cdef inline int cell_of(float offset, float cells_per_unit, int count) noexcept nogil:
    cdef float cell = offset * cells_per_unit
    if not cell > 0:
        return 0
    return <int>cell if cell < count else count - 1


@cython.final
cdef class Grid:
    """Fill the sites that `reset` returns, `build`, then ask what is `near`."""

    def __cinit__(self):
        self.sites, self.ordered = Table(sizeof(Site)), Table(sizeof(Site))
        self.starts, self.cells = Table(sizeof(int)), Table(sizeof(int))
        self.hits = Table(sizeof(int))

    cdef Site* reset(self, Py_ssize_t count) except NULL nogil:
        """Make room for up to `count` sites."""
        return <Site*>self.sites.resize(count)

    cdef int build(self, Py_ssize_t count) except -1 nogil:
        """Sort the first `count` sites into about as many square cells."""
        cdef Site* sites = <Site*>self.sites.rows
        cdef Site* ordered = <Site*>self.ordered.resize(count)
        cdef int* cells = <int*>self.cells.resize(count)
        cdef float left = 0, right = 0, top = 0, bottom = 0, side
        cdef Py_ssize_t i
        if count:
            left = right = sites[0].x
            top = bottom = sites[0].y
        for i in range(count):
            left, right = min(left, sites[i].x), max(right, sites[i].x)
            top, bottom = min(top, sites[i].y), max(bottom, sites[i].y)
        side = sqrtf((right - left) * (bottom - top) / (count + 1))
        side = max(side, (right - left + bottom - top) / (count + 1), 1e-3)
        self.left, self.top, self.cells_per_unit = left, top, 1 / side
        self.columns = cell_of(right - left, self.cells_per_unit, count + 1) + 1
        self.rows = cell_of(bottom - top, self.cells_per_unit, count + 1) + 1

        cdef int* starts = <int*>self.starts.resize(self.columns * self.rows + 2)
        memset(starts, 0, self.starts.size * sizeof(int))
        for i in range(count):
            cells[i] = (
                cell_of(sites[i].y - top, self.cells_per_unit, self.rows) * self.columns
                + cell_of(sites[i].x - left, self.cells_per_unit, self.columns)
            )
            starts[cells[i] + 2] += 1
        for i in range(2, self.starts.size):
            starts[i] += starts[i - 1]
        for i in range(count):
            ordered[starts[cells[i] + 1]] = sites[i]
            starts[cells[i] + 1] += 1
        self.found = <int*>self.hits.resize(count + 1)
        self.budget = SPARE_PAIRS + PAIRS_PER_SITE * count
        return 0

    cdef int near(self, float x, float y, float reach_x, float reach_y) noexcept nogil:
        """Put the items within a rectangle in `found`, and return how many there are.

        Once too many pairs have been handed out, it finds nothing and sets `overrun`.
        """
        if self.budget < 0:
            self.overrun = True
            return 0
        cdef Site* ordered = <Site*>self.ordered.rows
        cdef int* starts = <int*>self.starts.rows
        cdef int* found = self.found
        cdef int first = cell_of(x - reach_x - self.left, self.cells_per_unit, self.columns)
        cdef int last = cell_of(x + reach_x - self.left, self.cells_per_unit, self.columns)
        cdef int first_row = cell_of(y - reach_y - self.top, self.cells_per_unit, self.rows)
        cdef int last_row = cell_of(y + reach_y - self.top, self.cells_per_unit, self.rows)
        cdef int row, i, count = 0
        cdef int* line
        for row in range(first_row, last_row + 1):
            line = starts + row * self.columns
            for i in range(line[first], line[last + 1]):
                found[count] = ordered[i].item
                count += (fabsf(ordered[i].x - x) <= reach_x) & (fabsf(ordered[i].y - y) <= reach_y)
        self.budget -= count
        return count
