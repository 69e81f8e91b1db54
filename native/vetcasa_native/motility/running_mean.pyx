"""VAP and ALH about a running mean of a fixed number of points. docs/measures.md defines them."""

import numpy as np

from libc.math cimport NAN, fabs, fmin, sqrt

from vetcasa_native.motility.plane cimport cross, dot, squared


def measure(
    const double[::1] times_s,
    const double complex[::1] positions_um,
    const Py_ssize_t[::1] first,
    const Py_ssize_t[::1] last,
    Py_ssize_t points,
):
    """Return a row of VAP, mean ALH and greatest ALH per stretch; NaN where there is none."""
    table = np.full((first.shape[0], 3), np.nan)
    cdef double[:, ::1] out = table
    cdef Py_ssize_t row, steps
    with nogil:
        for row in range(first.shape[0]):
            steps = last[row] - first[row] + 1 - points
            if steps > 0:
                measure_one(
                    &times_s[first[row]], &positions_um[first[row]], steps, points, &out[row, 0]
                )
    return table


cdef void measure_one(
    const double *t, const double complex *z, Py_ssize_t steps, Py_ssize_t points, double *out
) noexcept nogil:
    cdef double complex centre = 0, step
    cdef double length = 0, time = 0, total = 0, greatest = 0
    cdef double before = NAN, peak = NAN, after
    cdef Py_ssize_t i, peaks = 0
    for i in range(points):
        centre += z[i] * (1.0 / points)
    for i in range(steps):
        step = (z[i + points] - z[i]) * (1.0 / points)
        length += sqrt(squared(step))
        time += (t[i + points] - t[i]) / points
        after = riser(&z[i], points, centre + step * 0.5, step)
        if peak > before and peak > after:
            total, greatest, peaks = total + peak, max(greatest, peak), peaks + 1
        before, peak = peak, after
        centre += step
    out[0] = length / time
    if peaks:
        out[1], out[2] = 2 * total / peaks, 2 * greatest


cdef double riser(
    const double complex *z, Py_ssize_t points, double complex middle, double complex step
) noexcept nogil:
    """How far the path lies from `middle`, at right angles to `step`; NaN if it is not abreast."""
    cdef double nearest = NAN, behind, ahead
    cdef double complex met
    cdef Py_ssize_t i
    for i in range(points - 1):
        behind, ahead = dot(z[i] - middle, step), dot(z[i + 1] - middle, step)
        if behind * ahead <= 0 and behind != ahead:
            met = z[i] + (z[i + 1] - z[i]) * (behind / (behind - ahead))
            nearest = fmin(nearest, fabs(cross(step, met - middle)) / sqrt(squared(step)))
    return nearest
