"""Small patches of a picture, found again in a later one, and how much detail a picture has."""

import numpy as np

from libc.math cimport sqrtf
from libc.stdint cimport int16_t, int32_t, uint8_t

from vetcasa_native.motility.plane cimport squared

cdef enum:
    SIDE = 8
    REACH = 4
    LANES = 12  # the 2 * REACH + 1 shifts along a row, rounded up to whole vectors
    STEPS = 4

PATCH_PX = SIDE
cdef float GOOD_CORRELATION = 0.9  # a match this good is not searched for any further
cdef float MAX_GAIN = 1.6  # a bolder or fainter likeness is another object
cdef double SETTLED_PX = 0.15


cdef struct Picture:
    const uint8_t* pixels
    Py_ssize_t width, height


cdef struct Patch:
    const float* filters
    float contrast


def find_patches(
    const uint8_t[:, ::1] picture,
    const float[:, :, :, ::1] filters,
    const float[::1] contrasts,
    const double complex[::1] expected,
):
    """Each patch's top-left corner and its correlation there, which is 0 off the picture.

    A patch has three filters: itself less its mean and over its contrast, which gives it unit
    length, and the two that give its error in x and in y.
    """
    cdef Py_ssize_t i, count = expected.shape[0]
    if tuple(filters.shape)[:4] != (count, 3, SIDE, SIDE) or contrasts.shape[0] != count:
        raise ValueError("a contrast and three filters are needed for each patch")
    corners, correlations = np.array(expected), np.zeros(expected.shape[0])
    cdef double complex[::1] place = corners
    cdef double[::1] correlation = correlations
    cdef Picture image = Picture(&picture[0, 0], picture.shape[1], picture.shape[0])
    cdef double complex other
    cdef float rival
    cdef Patch patch
    with nogil:
        for i in range(count):
            patch, other = Patch(&filters[i, 0, 0, 0], contrasts[i]), expected[i]
            correlation[i] = align(&image, patch, &place[i])
            if correlation[i] < GOOD_CORRELATION and search(&image, patch, &other):
                rival = align(&image, patch, &other)
                if rival > correlation[i]:
                    correlation[i], place[i] = rival, other
    return corners, correlations


cdef inline bint fits(const Picture* image, double x, double y, int w, int h) noexcept nogil:
    return 0 <= x and x + w < image.width and 0 <= y and y + h < image.height


cdef inline bint is_alike(float contrast, Patch patch) noexcept nogil:
    return contrast < MAX_GAIN * patch.contrast and patch.contrast < MAX_GAIN * contrast


cdef float align(const Picture* image, Patch patch, double complex* place) noexcept nogil:
    """Lucas-Kanade steps from `place`, whatever the gain and the level. Returns the correlation."""
    cdef float sums[5][SIDE]  # by column, so that the compiler can use vectors
    cdef float rows[SIDE + 1][SIDE]
    cdef float totals[5]
    cdef float right, down, level, value, variance
    cdef const uint8_t* line
    cdef const float* weights
    cdef double complex error
    cdef Py_ssize_t left, top
    cdef int step, row, column, k
    for step in range(STEPS):
        if not fits(image, place[0].real, place[0].imag, SIDE, SIDE):
            return 0
        left, top = <Py_ssize_t>place[0].real, <Py_ssize_t>place[0].imag
        right, down = place[0].real - left, place[0].imag - top
        line = image.pixels + top * image.width + left
        level = line[0]
        for row in range(SIDE + 1):
            for column in range(SIDE):
                rows[row][column] = line[column] + right * (line[column + 1] - line[column]) - level
            line += image.width
        for k in range(5):
            for column in range(SIDE):
                sums[k][column] = 0
        for row in range(SIDE):
            weights = patch.filters + row * SIDE
            for column in range(SIDE):
                value = rows[row][column] + down * (rows[row + 1][column] - rows[row][column])
                sums[0][column] += value * weights[column]
                sums[1][column] += value * weights[column + SIDE * SIDE]
                sums[2][column] += value * weights[column + 2 * SIDE * SIDE]
                sums[3][column] += value
                sums[4][column] += value * value
        for k in range(5):
            totals[k] = 0
            for column in range(SIDE):
                totals[k] += sums[k][column]
        variance = totals[4] - totals[3] * totals[3] / (SIDE * SIDE)
        if totals[0] <= 0 or variance < 1:
            return 0
        error = (totals[1] + 1j * totals[2]) * (1.0 / totals[0])
        if squared(error) > REACH:
            return 0
        place[0] -= error
        if squared(error) < SETTLED_PX * SETTLED_PX:
            return totals[0] / sqrtf(variance) if is_alike(totals[0], patch) else 0
    return 0


cdef bint search(const Picture* image, Patch patch, double complex* place) noexcept nogil:
    """Move `place` to the whole pixel within reach at which the patch correlates best."""
    cdef float window[SIDE + 2 * REACH][SIDE + LANES]
    cdef float levels[SIDE + 2 * REACH][LANES]  # sums along a row, and of its squares
    cdef float squares[SIDE + 2 * REACH][LANES]
    cdef float products[LANES]
    cdef float level[LANES]
    cdef float square[LANES]
    cdef float value, best = 0
    cdef int up, row, column, lane
    if not fits(image, place[0].real, place[0].imag, SIDE, SIDE):
        return False
    cdef Py_ssize_t left = <Py_ssize_t>(place[0].real + 0.5) - REACH
    cdef Py_ssize_t top = <Py_ssize_t>(place[0].imag + 0.5) - REACH
    cdef const uint8_t* line
    for row in range(SIDE + 2 * REACH):
        line = image.pixels + min(max(top + row, 0), image.height - 1) * image.width
        for column in range(SIDE + LANES):
            window[row][column] = line[min(max(left + column, 0), image.width - 1)] - 128
        for lane in range(LANES):
            level[lane] = square[lane] = 0
        for column in range(SIDE):
            for lane in range(LANES):
                value = window[row][column + lane]
                level[lane] += value
                square[lane] += value * value
        for lane in range(LANES):
            levels[row][lane], squares[row][lane] = level[lane], square[lane]
    for up in range(2 * REACH + 1):
        for lane in range(LANES):
            products[lane] = level[lane] = square[lane] = 0
        for row in range(SIDE):
            for lane in range(LANES):
                level[lane] += levels[up + row][lane]
                square[lane] += squares[up + row][lane]
            for column in range(SIDE):
                value = patch.filters[row * SIDE + column]
                for lane in range(LANES):
                    products[lane] += value * window[up + row][column + lane]
        for lane in range(2 * REACH + 1):
            value = square[lane] - level[lane] * level[lane] / (SIDE * SIDE)
            value = products[lane] / sqrtf(max(value, <float>0) + 1)
            if value > best and is_alike(products[lane], patch):
                best, place[0] = value, (left + lane) + 1j * (top + up)
    return best > 0


def tile_detail(const uint8_t[:, ::1] picture, int tiles):
    """For `tiles` x `tiles` parts: the greatest and the mean size of the Laplacian, and the level."""
    cdef Py_ssize_t height = picture.shape[0] - 2, width = picture.shape[1] - 2, row, i, tile
    result = np.zeros((3, tiles * tiles))
    if min(height, width) < tiles:
        return result
    cdef double[:, ::1] out = result
    cdef const uint8_t* above
    cdef const uint8_t* line
    cdef const uint8_t* below
    cdef int16_t[::1] column_peaks = np.zeros(width, np.int16)
    cdef int32_t[::1] column_sums = np.zeros(width, np.int32)
    cdef int16_t* peaks = &column_peaks[0]
    cdef int32_t* sums = &column_sums[0]
    cdef int16_t value
    cdef Py_ssize_t top, bottom, left, right, part
    with nogil:
        for tile in range(tiles):
            top, bottom = tile * height // tiles, (tile + 1) * height // tiles
            for row in range(top, bottom):
                above, line, below = &picture[row, 1], &picture[row + 1, 1], &picture[row + 2, 1]
                for i in range(width):
                    value = 4 * line[i] - line[i - 1] - line[i + 1] - above[i] - below[i]
                    value = max(value, <int16_t>-value)
                    peaks[i] = max(peaks[i], value)
                    sums[i] += value
            for part in range(tile * tiles, (tile + 1) * tiles):
                left, right = part % tiles * width // tiles, (part % tiles + 1) * width // tiles
                for i in range(left, right):
                    out[0, part] = max(out[0, part], peaks[i])
                    out[1, part] += sums[i]
                    out[2, part] += picture[top + 1, i + 1] + picture[(top + bottom) // 2, i + 1]
                    peaks[i] = sums[i] = 0
                out[1, part] /= (bottom - top) * (right - left)
                out[2, part] /= 2 * (right - left)
    return result
