"""Pairs the points of two sets one to one."""

import numpy as np

from libc.stdlib cimport qsort


cdef struct Entry:
    float key
    int first, second


cdef int _least_first(const void* left, const void* right) noexcept nogil:
    cdef const Entry* a = <const Entry*>left
    cdef const Entry* b = <const Entry*>right
    if a.key != b.key:
        return -1 if a.key < b.key else 1
    return a.first - b.first if a.first != b.first else a.second - b.second


cdef enum:
    RIVALS = 4  # pairs a point, on average, for which there is room


def pair_nearest(const float[:, :] points, const float[:, :] others, float reach):
    """For each point the row of its partner among `others`, or -1. The nearest pair goes first.

    Each row begins with x and y.
    """
    cdef Py_ssize_t count = points.shape[0], total = others.shape[0], room = RIVALS * count
    cdef Py_ssize_t i, j, low, high, used = 0
    partners = np.full(count, -1, np.intp)
    cdef Py_ssize_t[::1] partner = partners
    cdef unsigned char[::1] taken = np.zeros(total, np.uint8)
    cdef int[:, ::1] storage = np.empty((total + room + 1, sizeof(Entry) // sizeof(int)), np.intc)
    cdef Entry* by_x = <Entry*>&storage[0, 0]
    cdef Entry* pairs = by_x + total
    cdef float x, y
    with nogil:
        for j in range(total):
            by_x[j] = Entry(others[j, 0], j, 0)
        qsort(by_x, total, sizeof(Entry), _least_first)
        for i in range(count):
            low, high = 0, total
            while low < high:
                j = (low + high) // 2
                if by_x[j].key < points[i, 0] - reach:
                    low = j + 1
                else:
                    high = j
            for j in range(low, total):
                x, y = by_x[j].key - points[i, 0], others[by_x[j].first, 1] - points[i, 1]
                if x > reach:
                    break
                if x * x + y * y <= reach * reach and used < room:
                    pairs[used] = Entry(x * x + y * y, i, by_x[j].first)
                    used += 1
        qsort(pairs, used, sizeof(Entry), _least_first)
        for i in range(used):
            if partner[pairs[i].first] < 0 and not taken[pairs[i].second]:
                partner[pairs[i].first], taken[pairs[i].second] = pairs[i].second, 1
    return partners
