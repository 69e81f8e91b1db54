"""The passes over grey levels that every frame takes, and that NumPy and OpenCV are slow at."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.stdlib cimport calloc, free

ctypedef fused Level:
    uint8_t
    uint16_t


def tails_and_median(const Level[:, :] pixels):
    """The levels a thousandth of the way from each end, and the middle one, darkest first."""
    cdef Py_ssize_t count = pixels.shape[0] * pixels.shape[1], below = 0, row, column
    cdef Py_ssize_t[3] ranks = [count // 1000, count // 2, count - 1 - count // 1000]
    cdef int[3] levels
    cdef int level = -1, i
    if not count:
        raise ValueError("an empty picture has no levels")
    cdef int64_t* counts = <int64_t*>calloc(1 << 8 * sizeof(Level), sizeof(int64_t))
    if counts == NULL:
        raise MemoryError
    with nogil:
        for row in range(pixels.shape[0]):
            for column in range(pixels.shape[1]):
                counts[pixels[row, column]] += 1
        for i in range(3):
            while below <= ranks[i]:
                level += 1
                below += counts[level]
            levels[i] = level
    free(counts)
    return levels[0], levels[1], levels[2]


cdef void _widen(const uint8_t* source, uint8_t* target, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t level
    for i in range(count):
        level = min(max(source[i], <uint8_t>16), <uint8_t>235) - 16
        # For each of these levels it equals round(level * 255 / 219), and it fits 16-bit lanes.
        target[i] = level + <uint16_t>((<uint16_t>(level + 3) * 10776u) >> 16)


def full_range(const uint8_t[:, :] video):
    """Video's levels, 16 to 235, as 0 to 255. Each row must be contiguous."""
    if video.shape[1] > 1 and video.strides[1] != 1:
        raise ValueError("the rows are not contiguous")
    result = np.empty((video.shape[0], video.shape[1]), np.uint8)
    cdef uint8_t[:, ::1] target = result
    cdef Py_ssize_t row
    with nogil:
        for row in range(video.shape[0]):
            _widen(&video[row, 0], &target[row, 0], video.shape[1])
    return result


def compare(const Level[:, ::1] earlier, const Level[:, ::1] later, uint8_t least):
    """The greatest difference, and how many pixels differ at all, and by at least `least`."""
    if earlier.shape[0] != later.shape[0] or earlier.shape[1] != later.shape[1]:
        raise ValueError("the pictures differ in size")
    cdef const Level* a = &earlier[0, 0]
    cdef const Level* b = &later[0, 0]
    cdef Level peak = 0, difference
    cdef int32_t changed = 0, moved = 0
    cdef Py_ssize_t i
    for i in range(earlier.shape[0] * earlier.shape[1]):
        difference = max(a[i], b[i]) - min(a[i], b[i])
        peak = max(peak, difference)
        changed += difference != 0
        moved += difference >= least
    return peak, changed, moved
