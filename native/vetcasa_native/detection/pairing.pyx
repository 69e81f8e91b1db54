"""Finds, for the points of one set, those of another that lie near them."""

import numpy as np

from libc.stdlib cimport free, malloc, qsort


cdef struct Pair:
    float distance2
    int first, second


cdef struct Found:
    Pair* pairs
    Py_ssize_t count


cdef int _nearest_first(const void* left, const void* right) noexcept nogil:
    cdef const Pair* a = <const Pair*>left
    cdef const Pair* b = <const Pair*>right
    if a.distance2 != b.distance2:
        return -1 if a.distance2 < b.distance2 else 1
    return a.first - b.first if a.first != b.first else a.second - b.second


cdef enum:
    RIVALS = 16  # pairs a point, on average, for which there is room


cdef inline unsigned int _bucket(int column, int row, unsigned int mask) noexcept nogil:
    return (<unsigned int>column + 0x9E3779B1u * <unsigned int>row) & mask


cdef inline int _square(float place, float side) noexcept nogil:
    """Any place, even NaN, gets a square."""
    return <int>(place / side + 1e6) if abs(place) < 1e6 * side else 0


cdef Found _within(const float[:, :] points, const float[:, :] others, float reach) except *:
    """Every pair within reach, for the caller to free. `others` are hashed by squares."""
    cdef Py_ssize_t count = points.shape[0], total = others.shape[0], room = RIVALS * count, i
    cdef unsigned int mask = 63
    while mask < 2 * total:
        mask = 2 * mask + 1
    cdef Found found = Found(<Pair*>malloc((room + mask + total + 1) * sizeof(Pair)), 0)
    if found.pairs == NULL:
        raise MemoryError
    cdef int* heads = <int*>(found.pairs + room)
    cdef int* links = heads + mask + 1
    cdef int j, column, row
    cdef unsigned int bucket
    cdef float x, y, side = 2 * reach + <float>1e-3
    for bucket in range(mask + 1):
        heads[bucket] = -1
    for j in range(total):
        bucket = _bucket(_square(others[j, 0], side), _square(others[j, 1], side), mask)
        links[j], heads[bucket] = heads[bucket], j
    for i in range(count):
        for row in range(
            _square(points[i, 1] - reach, side), _square(points[i, 1] + reach, side) + 1
        ):
            for column in range(
                _square(points[i, 0] - reach, side), _square(points[i, 0] + reach, side) + 1
            ):
                j = heads[_bucket(column, row, mask)]
                while j >= 0:
                    x, y = others[j, 0] - points[i, 0], others[j, 1] - points[i, 1]
                    if x * x + y * y <= reach * reach and found.count < room:
                        found.pairs[found.count] = Pair(x * x + y * y, i, j)
                        found.count += 1
                    j = links[j]
    return found


def pair_nearest(const float[:, :] points, const float[:, :] others, float reach):
    """For each point the row of its partner among `others`, or -1. The nearest pair goes first.

    Each row begins with x and y.
    """
    partners = np.empty(points.shape[0], np.intp)
    cdef Py_ssize_t[::1] partner = partners
    cdef unsigned char[::1] taken = np.zeros(others.shape[0], np.uint8)
    cdef Found found = _within(points, others, reach)
    cdef Pair pair
    partner[:] = -1
    qsort(found.pairs, found.count, sizeof(Pair), _nearest_first)
    for pair in found.pairs[: found.count]:
        if partner[pair.first] < 0 and not taken[pair.second]:
            partner[pair.first], taken[pair.second] = pair.second, 1
    free(found.pairs)
    return partners


def nearby_scores(const float[:, :] points, const float[:, :] others, float reach):
    """For each point, the sum of the scores of `others`, each fading to nothing at `reach`.

    A score is a row's third value.
    """
    totals = np.zeros(points.shape[0], np.float32)
    cdef float[::1] total = totals
    if others.shape[1] < 3:
        raise ValueError("the other points have no scores")
    cdef Found found = _within(points, others, reach)
    cdef Pair pair
    for pair in found.pairs[: found.count]:
        total[pair.first] += others[pair.second, 2] * (1 - pair.distance2 / (reach * reach))
    free(found.pairs)
    return totals
