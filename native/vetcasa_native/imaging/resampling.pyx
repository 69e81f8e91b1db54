"""Reading a picture between its pixels, where OpenCV takes several times as long."""

import numpy as np

from libc.math cimport nextafterf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

ctypedef fused Level:
    uint8_t
    uint16_t

ctypedef fused Sample:
    uint8_t
    float

cdef enum:
    RUN = 256  # values that are worked on at once, in loops that the compiler can vectorise


def shrink_rows(const Level[:, ::1] pixels, Py_ssize_t rows):
    """Return the picture in fewer rows, each the mean of the part that it covers."""
    cdef int64_t height = pixels.shape[0], width = pixels.shape[1], top, bottom
    if not 0 < rows <= height:
        raise ValueError("the rows must be no more than the picture's, and at least one")
    result = np.empty((rows, width), np.uint8 if Level is uint8_t else np.uint16)
    cdef Level[:, ::1] target = result
    cdef Py_ssize_t row, source, run, count, i
    cdef uint32_t[RUN] sums
    cdef uint16_t weight, given
    cdef const Level* levels
    cdef Level* means
    with nogil:
        for row in range(rows):
            top, bottom = row * height, (row + 1) * height  # a source row is `rows` of these
            for run in range((width + RUN - 1) // RUN):
                count, given = min(RUN, width - run * RUN), 0
                for i in range(count):
                    sums[i] = 1 << 14
                for source in range(top // rows, (bottom + rows - 1) // rows):
                    weight = ((min((source + 1) * rows, bottom) - top) << 15) // height - given
                    given += weight
                    levels = &pixels[source, run * RUN]
                    for i in range(count):
                        sums[i] += <uint32_t>weight * <uint16_t>levels[i]
                means = &target[row, run * RUN]
                for i in range(count):
                    means[i] = sums[i] >> 15
    return result


def sample_patterns(
    const Level[:, ::1] pixels,
    const float[:, ::1] poses,
    const float[:, ::1] pattern,
    Sample[:, ::1] samples,
):
    """Fill a row of `samples` for each pose, with the grey at the pattern's points.

    `pattern` is a row of x and a row of y. A pose is x, y, cosine, sine, gain and offset: the
    pattern is turned, scaled and moved by the first four, and the grey is changed by the last two.
    Pixels' centres are at whole numbers, and the edge repeats. Bytes are clipped and rounded.
    """
    cdef Py_ssize_t points = pattern.shape[1], row, run, count, i
    if min(pixels.shape[0], pixels.shape[1]) < 2 or pixels.shape[0] * pixels.shape[1] >> 31:
        raise ValueError("the picture is too small or too large")
    if poses.shape[1] != 6 or pattern.shape[0] != 2:
        raise ValueError("the poses or the pattern have the wrong shape")
    if samples.shape[0] != poses.shape[0] or samples.shape[1] != points:
        raise ValueError("the samples need a row for each pose and a column for each point")
    cdef int32_t width = pixels.shape[1], left, top
    cdef Py_ssize_t below = width
    cdef float last_x = nextafterf(width - 1, 0), last_y = nextafterf(pixels.shape[0] - 1, 0)
    cdef int32_t[RUN] corners
    cdef float[RUN] across, down
    cdef Level[2 * RUN] uppers, lowers
    cdef float x, y, cosine, sine, gain, offset, u, v, upper, lower, grey
    cdef const float* along
    cdef const float* aside
    cdef const Level* first = &pixels[0, 0]
    cdef Sample* target
    with nogil:
        for row in range(poses.shape[0]):
            x, y, cosine, sine = poses[row, 0], poses[row, 1], poses[row, 2], poses[row, 3]
            gain, offset = poses[row, 4], poses[row, 5] + (0 if Sample is float else 0.5)
            for run in range((points + RUN - 1) // RUN):
                count, target = min(RUN, points - run * RUN), &samples[row, run * RUN]
                along, aside = &pattern[0, run * RUN], &pattern[1, run * RUN]
                for i in range(count):
                    u = _within(x + cosine * along[i] - sine * aside[i], last_x)
                    v = _within(y + sine * along[i] + cosine * aside[i], last_y)
                    left, top = <int32_t>u, <int32_t>v
                    corners[i], across[i], down[i] = top * width + left, u - left, v - top
                for i in range(count):
                    memcpy(uppers + 2 * i, first + corners[i], 2 * sizeof(Level))
                    memcpy(lowers + 2 * i, first + below + corners[i], 2 * sizeof(Level))
                for i in range(count):
                    upper = _between(uppers[2 * i], uppers[2 * i + 1], across[i])
                    lower = _between(lowers[2 * i], lowers[2 * i + 1], across[i])
                    grey = offset + gain * _between(upper, lower, down[i])
                    target[i] = <Sample>(grey if Sample is float else _within(grey, 255))


cdef inline float _within(float value, float most) noexcept nogil:
    """NaN gives 0."""
    value = value if value > 0 else 0
    return value if value < most else most


cdef inline float _between(float start, float end, float share) noexcept nogil:
    return start + share * (end - start)
