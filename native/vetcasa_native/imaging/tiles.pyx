"""Local contrast normalisation: measure square tiles, smooth what they give, then stretch."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint16_t

ctypedef fused Level:
    uint8_t
    uint16_t

cdef enum:
    MEANS, LOWS, HIGHS, SPARE, PLANES
    BORDER = 2  # tiles around each plane, which repeat its edge


cdef struct Grid:
    Py_ssize_t rows, columns, step


cdef void _gather(
    const Level* row, int32_t* sums, Level* lows, Level* highs, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        sums[i] += row[i]
        lows[i] = min(lows[i], row[i])
        highs[i] = max(highs[i], row[i])


cdef void _measure(
    const Level[:, :] pixels, int side, Grid grid, float** planes, int32_t* sums, Level* ends
) noexcept nogil:
    """Each tile's mean, darkest and brightest level. The last pixels repeat to fill a tile."""
    cdef Py_ssize_t height = pixels.shape[0], width = pixels.shape[1], row, column, i, x, at
    cdef int32_t total
    cdef Level low, high
    for row in range(grid.rows):
        for x in range(width):
            sums[x], ends[x], ends[width + x] = 0, <Level>-1, 0
        for i in range(row * side, (row + 1) * side):
            _gather(&pixels[min(i, height - 1), 0], sums, ends, ends + width, width)
        for column in range(grid.columns):
            total, low, high, at = 0, <Level>-1, 0, row * grid.step + column
            for i in range(column * side, (column + 1) * side):
                x = min(i, width - 1)
                total += sums[x]
                low, high = min(low, ends[x]), max(high, ends[width + x])
            planes[<int>MEANS][at] = <float>total / (side * side)
            planes[<int>LOWS][at], planes[<int>HIGHS][at] = low, high


cdef inline float _middle(const float* at, Py_ssize_t gap) noexcept nogil:
    """The median of five."""
    cdef float a = at[-2 * gap], b = at[-gap], c = at[gap], d = at[2 * gap]
    a, b = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return max(min(a, b), min(max(a, b), at[0]))


cdef inline float _greatest(const float* at, Py_ssize_t gap) noexcept nogil:
    return max(at[-gap], at[0], at[gap])


cdef inline float _mean(const float* at, Py_ssize_t gap) noexcept nogil:
    return (at[-gap] + at[0] + at[gap]) / <float>3


cdef inline void _filter(
    float* plane, float* spare, Grid grid, float (*rule)(const float*, Py_ssize_t) noexcept nogil
) noexcept nogil:
    """Apply a rule along the rows, and then down the columns."""
    cdef Py_ssize_t row, i
    cdef float* line
    for row in range(-BORDER, grid.rows + BORDER):
        line = plane + min(max(row, 0), grid.rows - 1) * grid.step
        (line - 2)[0] = (line - 1)[0] = line[0]
        line[grid.columns + 1] = line[grid.columns] = line[grid.columns - 1]
        for i in range(grid.columns):
            spare[row * grid.step + i] = rule(line + i, 1)
    for row in range(grid.rows):
        for i in range(row * grid.step, row * grid.step + grid.columns):
            plane[i] = rule(spare + i, grid.step)


cdef float _select(float* values, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """The value of that rank, by Hoare's method. The values are reordered."""
    cdef Py_ssize_t low = 0, high = count - 1, i, j
    cdef float pivot
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return values[rank]


cdef void _find_gains(Grid grid, float** planes, float strong_grey, double quantile) noexcept nogil:
    """Turn MEANS into each tile's background, and HIGHS into its gain."""
    cdef float* background = planes[<int>MEANS]
    cdef float* peaks = planes[<int>HIGHS]
    cdef float* spare = planes[<int>SPARE]
    cdef Py_ssize_t row, i, count = 0
    cdef double total = 0
    _filter(background, spare, grid, _middle)
    for row in range(grid.rows):
        for i in range(row * grid.step, row * grid.step + grid.columns):
            peaks[i] = max(peaks[i] - background[i], background[i] - planes[<int>LOWS][i])
    _filter(peaks, spare, grid, _greatest)
    for row in range(grid.rows):
        for i in range(row * grid.step, row * grid.step + grid.columns):
            spare[count], total, count = peaks[i], total + background[i], count + 1
    # The floor keeps the noise of an empty field from being stretched into objects.
    cdef float least = max(total / count / 16, 1.0 / 8)
    cdef float usual = max(_select(spare, count, <Py_ssize_t>(quantile * count)), least)
    _filter(peaks, spare, grid, _mean)
    for row in range(grid.rows):
        for i in range(row * grid.step, row * grid.step + grid.columns):
            peaks[i] = strong_grey / max(<float>0.75 * peaks[i], usual)


cdef void _widen(const float* tiles, Py_ssize_t count, int side, float* wide) noexcept nogil:
    """Interpolate a row of tiles at each pixel. `wide` needs half a tile's room on each side."""
    cdef Py_ssize_t tile
    cdef int i
    cdef float left, slope
    for tile in range(count + 1):
        left = tiles[max(tile - 1, 0)]
        slope = (tiles[min(tile, count - 1)] - left) / side
        for i in range(side):
            wide[tile * side - side // 2 + i] = left + slope * (i + <float>0.5)


cdef void _stretch_row(
    const Level* row, float** bands, float share, uint8_t* target, Py_ssize_t count
) noexcept nogil:
    """`bands` has the backgrounds and the gains above the row, and then those below it."""
    cdef const float* ground_above = bands[0]
    cdef const float* gain_above = bands[1]
    cdef const float* ground_below = bands[2]
    cdef const float* gain_below = bands[3]
    cdef Py_ssize_t i
    cdef float background, gain
    cdef int32_t level
    for i in range(count):
        background = ground_above[i] + share * (ground_below[i] - ground_above[i])
        gain = gain_above[i] + share * (gain_below[i] - gain_above[i])
        level = <int32_t>((row[i] - background) * gain + <float>128.5)
        target[i] = min(max(level, 0), 255)


def normalise_tiles(const Level[:, :] pixels, int side, float strong_grey, double quantile):
    """128 + (pixels - background) * gain, as bytes. Rows must be contiguous, and `side` even.

    The gain puts the peak of the tile at `quantile` `strong_grey` from 128, and is less near
    stronger peaks.
    """
    cdef Py_ssize_t height = pixels.shape[0], width = pixels.shape[1], row, band, i
    if not (height and width and side > 0 and side % 2 == 0 and 0 <= quantile < 1):
        raise ValueError("an empty picture, an odd side or a quantile out of range")
    cdef Grid grid = Grid((height + side - 1) // side, (width + side - 1) // side, 0)
    grid.step = grid.columns + 2 * BORDER
    cdef Py_ssize_t plane = (grid.rows + 2 * BORDER) * grid.step, line = (grid.columns + 1) * side
    cdef float[::1] room = np.empty(PLANES * plane + 4 * line + 2 * width, np.float32)
    result = np.empty((height, width), np.uint8)
    cdef uint8_t[:, ::1] target = result
    cdef float* planes[PLANES]
    cdef float* bands[4]
    cdef float* rest = &room[PLANES * plane + 4 * line]
    for i in range(4):
        planes[i] = &room[i * plane + BORDER * grid.step + BORDER]
        bands[i] = &room[PLANES * plane + i * line + side // 2]
    with nogil:
        _measure(pixels, side, grid, planes, <int32_t*>rest, <Level*>(rest + width))
        _find_gains(grid, planes, strong_grey, quantile)
        for band in range(-1, grid.rows + 1):
            bands[0], bands[1], bands[2], bands[3] = bands[2], bands[3], bands[0], bands[1]
            i = min(max(band, 0), grid.rows - 1) * grid.step
            _widen(planes[<int>MEANS] + i, grid.columns, side, bands[2])
            _widen(planes[<int>HIGHS] + i, grid.columns, side, bands[3])
            i = band * side - side // 2
            for row in range(max(i, 0), min(i + side, height)):
                _stretch_row(&pixels[row, 0], bands, (row - i + 0.5) / side, &target[row, 0], width)
    return result
