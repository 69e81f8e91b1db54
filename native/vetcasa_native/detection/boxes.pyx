"""Box decoding and non-maximum suppression. `vetcasa.detection.boxes` checks the arguments."""

import numpy as np

from libc.math cimport isfinite, sqrt


def decode(const float[:, ::1] output, const int[:, ::1] planes, float threshold):
    """A row of x, y, w, h, score and class for each cell whose best score is over `threshold`.

    A plane is its cells, columns and stride. Stride 0 leaves the positions as they are.
    """
    cdef Py_ssize_t cells = output.shape[1], first = 0, count = 0, plane, cell, at, kind, best
    cdef int columns, stride
    result = np.empty((cells, 6), np.float32)
    cdef float[:, ::1] rows = result
    with nogil:
        for plane in range(planes.shape[0]):
            columns, stride = planes[plane, 1], planes[plane, 2]
            for cell in range(planes[plane, 0]):
                at = first + cell
                best = 4
                for kind in range(5, output.shape[0]):
                    if output[kind, at] > output[best, at]:
                        best = kind
                if not output[best, at] > threshold:
                    continue
                if not isfinite(output[0, at] + output[1, at] + output[2, at] + output[3, at]):
                    continue
                rows[count, 0] = output[0, at] + (cell % columns + 0.5) * stride
                rows[count, 1] = output[1, at] + (cell // columns + 0.5) * stride
                rows[count, 2] = output[2, at]
                rows[count, 3] = output[3, at]
                rows[count, 4] = output[best, at]
                rows[count, 5] = best - 4
                count += 1
            first += planes[plane, 0]
    return result[:count]


cdef struct Axis:
    double start, pitch
    int cells


cdef Axis _axis(const float[:, ::1] rows, int axis) noexcept nogil:
    """Grid cells about a box wide, and no more of them than the root of the number of boxes."""
    cdef Py_ssize_t row, count = rows.shape[0]
    cdef double low = rows[0, axis], high = low, total = 0, pitch
    for row in range(count):
        low, high = min(low, rows[row, axis]), max(high, rows[row, axis])
        total += rows[row, axis + 2]
    pitch = max(total / count, (high - low) / sqrt(count), 1e-6)
    return Axis(low, pitch, <int>((high - low) / pitch) + 1)


cdef inline int _cell(Axis axis, double position) noexcept nogil:
    return <int>min(max((position - axis.start) / axis.pitch, 0), axis.cells - 1)


cdef inline double _shared(const float* a, const float* b, int axis) noexcept nogil:
    cdef double half_a = a[axis + 2] / 2, half_b = b[axis + 2] / 2
    return max(0, min(a[axis] + half_a, b[axis] + half_b) - max(a[axis] - half_a, b[axis] - half_b))


cdef inline bint _overlap(const float* a, const float* b, double limit) noexcept nogil:
    cdef double shared = _shared(a, b, 0) * _shared(a, b, 1)
    return shared > 0 and shared > limit * (<double>a[2] * a[3] + <double>b[2] * b[3] - shared)


def suppress(const float[:, ::1] rows, double limit):
    """Which boxes, given best first, overlap no better kept box by an IoU of more than `limit`."""
    kept = np.zeros(rows.shape[0], np.uint8)
    if rows.shape[0] == 0:
        return kept.view(np.bool_)
    cdef unsigned char[::1] keep = kept
    cdef Axis across = _axis(rows, 0), down = _axis(rows, 1)
    cdef int[:, ::1] newest = np.full((down.cells, across.cells), -1, np.intc)
    cdef int[::1] older = np.empty(rows.shape[0], np.intc)
    # However large the other box, its centre is within this many widths of this one's.
    cdef double reach = (1 - limit) / (2 * limit)
    cdef const float* box
    cdef int row, x, y, other
    cdef bint free
    with nogil:
        for row in range(rows.shape[0]):
            box, free = &rows[row, 0], True
            for y in range(
                _cell(down, box[1] - reach * box[3]), _cell(down, box[1] + reach * box[3]) + 1
            ):
                for x in range(
                    _cell(across, box[0] - reach * box[2]),
                    _cell(across, box[0] + reach * box[2]) + 1,
                ):
                    other = newest[y, x]
                    while free and other >= 0:
                        free = not _overlap(box, &rows[other, 0], limit)
                        other = older[other]
            if free:
                x, y = _cell(across, box[0]), _cell(down, box[1])
                keep[row], older[row] = True, newest[y, x]
                newest[y, x] = row
    return kept.view(np.bool_)
