"""Merges the votes of a score map into points."""

import numpy as np

from libc.math cimport expf, logf, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset


cdef struct Vote:
    float share, x, y
    int next_peak  # in its bucket, once it has founded one


cdef enum:
    DIGIT_BITS = 9
    DIGITS = 1 << DIGIT_BITS


cdef inline uint32_t _digit(const Vote* vote, int shift) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &vote.share, sizeof(bits))  # positive floats sort as their bits do
    return (0x3F800000u - bits) >> shift & (DIGITS - 1)


cdef void _sort_into(Vote* votes, Py_ssize_t count, Vote* target) noexcept nogil:
    """Put the strongest first, by radix, and equals in their order. `votes` is spoilt.

    Three digits reach from a share of 1 down to 0.00002.
    """
    cdef Py_ssize_t starts[DIGITS + 1]
    cdef Py_ssize_t i
    cdef int shift, rank
    for rank in range(3):
        shift = rank * DIGIT_BITS
        memset(starts, 0, sizeof(starts))
        for i in range(count):
            starts[_digit(&votes[i], shift) + 1] += 1
        for i in range(DIGITS):
            starts[i + 1] += starts[i]
        for i in range(count):
            target[starts[_digit(&votes[i], shift)]] = votes[i]
            starts[_digit(&votes[i], shift)] += 1
        votes, target = target, votes


cdef Py_ssize_t _collect(
    const float[:, :, ::1] logits,
    const float[:, :, ::1] offsets,
    float stride,
    float floor,
    Vote* votes,
) noexcept nogil:
    cdef Py_ssize_t part, row, column, count = 0, parts = logits.shape[0]
    cdef int split = <int>sqrt(parts)
    cdef const float* line
    cdef float pitch = stride / split, x, y, floor_logit = logf(floor / (1 - floor))
    for part in range(parts):
        for row in range(logits.shape[1]):
            line = &logits[part, row, 0]
            for column in range(logits.shape[2]):
                if not line[column] > floor_logit:
                    continue
                x, y = column * split + part % split + 0.5, row * split + part // split + 0.5
                if offsets.shape[0]:
                    x += offsets[part, row, column]
                    y += offsets[parts + part, row, column]
                if 0 <= x < logits.shape[2] * split and 0 <= y < logits.shape[1] * split:
                    votes[count].share = 1 / (1 + expf(-line[column]))
                    votes[count].x, votes[count].y = x * pitch, y * pitch
                    count += 1
    return count


cdef Py_ssize_t _merge(
    Vote* votes, Py_ssize_t count, float radius, float side, int[:, ::1] buckets, float[:, ::1] sums
) noexcept nogil:
    """Each vote joins the nearest stronger peak in reach, or founds one at the list's front."""
    cdef Py_ssize_t i, row, column, home_row, home_column, peaks = 0
    cdef int peak, nearest
    cdef float distance2, least2
    cdef Vote vote
    for i in range(count):
        vote = votes[i]
        home_row, home_column = <int>(vote.y / side) + 1, <int>(vote.x / side) + 1
        nearest, least2 = -1, radius * radius
        for row in range(home_row - 1, home_row + 2):
            for column in range(home_column - 1, home_column + 2):
                peak = buckets[row, column]
                while peak >= 0:
                    distance2 = (votes[peak].x - vote.x) ** 2 + (votes[peak].y - vote.y) ** 2
                    if distance2 < least2:
                        nearest, least2 = peak, distance2
                    peak = votes[peak].next_peak
        if nearest < 0:
            nearest = peaks
            peaks += 1
            votes[nearest] = vote
            votes[nearest].next_peak = buckets[home_row, home_column]
            buckets[home_row, home_column] = nearest
            sums[nearest, 0] = sums[nearest, 1] = sums[nearest, 2] = 0
        sums[nearest, 0] += vote.share * vote.x
        sums[nearest, 1] += vote.share * vote.y
        sums[nearest, 2] += vote.share
    return peaks


def find_peaks(
    const float[:, :, ::1] logits,
    const float[:, :, ::1] offsets,
    float stride,
    float floor,
    float radius,
    float threshold,
):
    cdef Py_ssize_t places = logits.shape[0] * logits.shape[1] * logits.shape[2]
    cdef Py_ssize_t count, i, kept = 0
    cdef float side = max(radius, stride), total
    cdef float[:, ::1] storage = np.empty((2 * places + 1, sizeof(Vote) // 4), np.float32)
    cdef Vote* votes = <Vote*>&storage[0, 0]
    cdef int[:, ::1] buckets = np.empty((logits.shape[1] + 3, logits.shape[2] + 3), np.intc)
    buckets[:, :] = -1
    peaks = np.empty((places, 3), np.float32)
    cdef float[:, ::1] sums = peaks
    with nogil:
        count = _collect(logits, offsets, stride, floor, votes)
        _sort_into(votes, count, votes + count)
        for i in range(_merge(votes + count, count, radius, side, buckets, sums)):
            total = sums[i, 2]
            if total >= threshold:
                sums[kept, 0], sums[kept, 1] = sums[i, 0] / total, sums[i, 1] / total
                sums[kept, 2] = min(total, 1)
                kept += 1
    return peaks[:kept].copy()


def boxes_at(const float[:, ::1] points, const float[:, :, ::1] log_sizes, float stride):
    """Each point's x and y, with the width and height that the map gives at its place."""
    boxes = np.empty((points.shape[0], 4), np.float32)
    cdef float[:, ::1] xywh = boxes
    cdef Py_ssize_t i, side, row, column
    for i in range(points.shape[0]):
        column = min(max(<Py_ssize_t>(points[i, 0] / stride), 0), log_sizes.shape[2] - 1)
        row = min(max(<Py_ssize_t>(points[i, 1] / stride), 0), log_sizes.shape[1] - 1)
        for side in range(2):
            xywh[i, side] = points[i, side]
            xywh[i, 2 + side] = stride * expf(min(max(log_sizes[side, row, column], -2), 2))
    return boxes
