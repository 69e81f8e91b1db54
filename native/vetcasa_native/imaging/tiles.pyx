"""The two passes of local contrast normalisation: measure square tiles, then stretch."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint16_t

ctypedef fused Level:
    uint8_t
    uint16_t


cdef void _gather(
    const Level* row, int32_t* sums, Level* lows, Level* highs, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        sums[i] += row[i]
        lows[i] = min(lows[i], row[i])
        highs[i] = max(highs[i], row[i])


def tile_levels(const Level[:, :] pixels, int side):
    """Each tile's mean, darkest and brightest level. Rows must be contiguous.

    The last row and column of pixels repeat to fill their tiles.
    """
    cdef Py_ssize_t height = pixels.shape[0], width = pixels.shape[1], row, column, i, x
    levels = np.empty((3, (height + side - 1) // side, (width + side - 1) // side), np.float32)
    cdef float[:, :, ::1] tiles = levels
    cdef int32_t[::1] sums = np.empty(width, np.int32)
    cdef Level[:, ::1] ends = np.empty((2, width), f"u{sizeof(Level)}")
    cdef int32_t total
    cdef Level low, high
    with nogil:
        for row in range(tiles.shape[1]):
            for x in range(width):
                sums[x], ends[0, x], ends[1, x] = 0, <Level>-1, 0
            for i in range(row * side, (row + 1) * side):
                _gather(&pixels[min(i, height - 1), 0], &sums[0], &ends[0, 0], &ends[1, 0], width)
            for column in range(tiles.shape[2]):
                total, low, high = 0, <Level>-1, 0
                for i in range(column * side, (column + 1) * side):
                    x = min(i, width - 1)
                    total += sums[x]
                    low, high = min(low, ends[0, x]), max(high, ends[1, x])
                tiles[0, row, column] = <float>total / (side * side)
                tiles[1, row, column], tiles[2, row, column] = low, high
    return levels


cdef void _stretch_row(
    const Level* row,
    const float* above,
    const float* below,
    float share,
    uint8_t* target,
    Py_ssize_t count,
) noexcept nogil:
    """`above` and `below` each hold a row of backgrounds, and then a row of gains."""
    cdef Py_ssize_t i
    cdef float background, gain
    cdef int32_t level
    for i in range(count):
        background = above[i] + share * (below[i] - above[i])
        gain = above[count + i] + share * (below[count + i] - above[count + i])
        level = <int32_t>((row[i] - background) * gain + <float>128.5)
        target[i] = min(max(level, 0), 255)


def stretch(const Level[:, :] pixels, const float[:, :, ::1] bands, int side):
    """128 + (pixels - background) * gain, as bytes. Rows must be contiguous.

    `bands` has, for each row of tiles, the background and the gain at each column of pixels.
    """
    cdef Py_ssize_t width = pixels.shape[1], last = bands.shape[0] - 1, row, band
    if bands.shape[1] != 2 or bands.shape[2] != width or last < 0:
        raise ValueError("the bands do not fit the picture")
    result = np.empty((pixels.shape[0], width), np.uint8)
    cdef uint8_t[:, ::1] target = result
    cdef float place
    with nogil:
        for row in range(pixels.shape[0]):
            place = max((row + 0.5) / side - 0.5, 0)
            band = min(<Py_ssize_t>place, last)
            _stretch_row(
                &pixels[row, 0],
                &bands[band, 0, 0],
                &bands[min(band + 1, last), 0, 0],
                place - band,
                &target[row, 0],
                width,
            )
    return result
