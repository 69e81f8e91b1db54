"""Two frames' points, compared without knowing which is which. A point is x + iy."""

import numpy as np

from libc.math cimport INFINITY, fabs, fabsf
from libc.string cimport memset

from vetcasa_native.motility.plane cimport squared

cdef enum:
    BINS = 64  # of steps, along each axis
    SAMPLE = 32
    QUORUM = 5  # fewer objects that move alike may well be swimmers


cdef inline Py_ssize_t nearest_to(
    double complex point, const double complex* among, Py_ssize_t count
) noexcept nogil:
    cdef double least = INFINITY, distance
    cdef Py_ssize_t i, found = 0
    for i in range(count):
        distance = squared(among[i] - point)
        if distance < least:
            least, found = distance, i
    return found


def steps_to_nearest(const double complex[:] before, const double complex[::1] after):
    """The step from each point of `before` to the nearest of `after`; NaN if there is none."""
    result = np.full(before.shape[0], complex("nan"))
    cdef double complex[::1] steps = result
    cdef Py_ssize_t i, count = after.shape[0]
    with nogil:
        for i in range(before.shape[0] if count else 0):
            steps[i] = after[nearest_to(before[i], &after[0], count)] - before[i]
    return result


def commonest_step(
    const double complex[:] before, const double complex[::1] after, double reach
):
    """The step of up to `reach` along each axis that most pairs share, and how many share it.

    Steps count as one within a sixteenth of the reach.
    """
    cdef int votes[BINS + 1][BINS + 1]
    cdef double complex totals[BINS + 1][BINS + 1]
    cdef double complex step, total = 0
    cdef double per_bin = (BINS - 1) / (2 * reach)
    cdef Py_ssize_t i, j, row, column
    cdef int count, most = 0
    memset(votes, 0, sizeof(votes))
    memset(totals, 0, sizeof(totals))
    with nogil:
        for i in range(before.shape[0]):
            for j in range(after.shape[0]):
                step = after[j] - before[i]
                if fabs(step.real) < reach and fabs(step.imag) < reach:
                    row = <Py_ssize_t>((step.imag + reach) * per_bin)
                    column = <Py_ssize_t>((step.real + reach) * per_bin)
                    votes[row][column] += 1
                    totals[row][column] += step
        for row in range(BINS):
            for column in range(BINS):
                count = votes[row][column] + votes[row][column + 1]
                count += votes[row + 1][column] + votes[row + 1][column + 1]
                if count > most:
                    most, total = count, totals[row][column] + totals[row][column + 1]
                    total += totals[row + 1][column] + totals[row + 1][column + 1]
    return total * (1.0 / max(most, 1)), most


cdef class Knocks:
    """Finds, from boxes alone, the frames in which everything at rest has jumped together."""

    cdef double complex sample[SAMPLE]
    cdef int count
    cdef double rest_px, reach_px, resting
    cdef double complex shift

    def __init__(self, double rest_px, double reach_px):
        self.rest_px, self.reach_px = rest_px, reach_px

    def update(self, const float[:, ::1] xyxy):
        """Take in the next frame, and return the sum of the jumps so far."""
        cdef Py_ssize_t i, count = xyxy.shape[0]
        cdef int stayed
        cdef double complex step
        if count == 0:
            return self.shift
        stayed = self.stayed(&xyxy[0, 0], count, 0)
        if self.resting >= QUORUM and 2 * stayed < self.resting:
            boxes = np.asarray(xyxy, np.float64)
            centres = ((boxes[:, :2] + boxes[:, 2:]) / 2).view(np.complex128)[:, 0]
            before = <double complex[: self.count]>self.sample
            step = commonest_step(before, centres, self.reach_px)[0]
            if self.stayed(&xyxy[0, 0], count, step) >= max(QUORUM, 0.6 * self.resting):
                self.shift += step
                stayed = <int>self.resting
        self.resting += (stayed - self.resting) * (0.3 if self.resting else 1)
        self.count = min(count, SAMPLE)
        for i in range(self.count):
            self.sample[i] = centre(&xyxy[i * count // self.count, 0])
        return self.shift

    cdef int stayed(self, const float* xyxy, Py_ssize_t count, double complex step) noexcept nogil:
        """How many of the sample have a box where this step takes them."""
        cdef float x, y, reach = 2 * self.rest_px
        cdef int i, total = 0
        cdef Py_ssize_t j
        for i in range(self.count):
            x, y = 2 * (self.sample[i] + step).real, 2 * (self.sample[i] + step).imag
            for j in range(count):
                if fabsf(xyxy[4 * j] + xyxy[4 * j + 2] - x) < reach:
                    if fabsf(xyxy[4 * j + 1] + xyxy[4 * j + 3] - y) < reach:
                        total += 1
                        break
        return total


cdef inline double complex centre(const float* box) noexcept nogil:
    return (box[0] + box[2]) / 2 + 1j * ((box[1] + box[3]) / 2)
