"""Merges the votes of a score map into points."""

import numpy as np

from libc.math cimport expf, logf, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset


cdef struct Vote:
    float share, x, y
    int next_peak  # in its bucket, once it has founded one; before that, a listed vote's slot


cdef struct Grid:
    Py_ssize_t parts, rows, columns
    int split  # a place has split x split parts
    float stride


cdef enum:
    DIGIT_BITS = 9
    DIGITS = 1 << DIGIT_BITS


cdef inline uint32_t _digit(const Vote* vote, int shift, bint by_slot) noexcept nogil:
    if by_slot:
        return vote.next_peak >> shift & (DIGITS - 1)
    cdef uint32_t bits
    memcpy(&bits, &vote.share, sizeof(bits))  # positive floats sort as their bits do
    return (0x3F800000u - bits) >> shift & (DIGITS - 1)


cdef inline void _sort_into(
    Vote* votes, Py_ssize_t count, Vote* target, bint by_slot
) noexcept nogil:
    """Put the strongest or the lowest slot first, and equals in their order. `votes` is spoilt.

    Three digits reach from a share of 1 down to 0.00002.
    """
    cdef Py_ssize_t starts[DIGITS + 1]
    cdef Py_ssize_t i
    cdef int shift, rank
    for rank in range(3):
        shift = rank * DIGIT_BITS
        memset(starts, 0, sizeof(starts))
        for i in range(count):
            starts[_digit(&votes[i], shift, by_slot) + 1] += 1
        for i in range(DIGITS):
            starts[i + 1] += starts[i]
        for i in range(count):
            target[starts[_digit(&votes[i], shift, by_slot)]] = votes[i]
            starts[_digit(&votes[i], shift, by_slot)] += 1
        votes, target = target, votes


cdef inline bint _cast(
    Grid grid, int part, int row, int column, float logit, float dx, float dy, Vote* vote
) noexcept nogil:
    """Write a vote, and tell whether it points into the picture."""
    cdef int split = grid.split
    cdef float x = column * split + part % split + 0.5, y = row * split + part // split + 0.5
    cdef float pitch = grid.stride / split
    x, y = x + dx, y + dy
    vote.share, vote.x, vote.y = 1 / (1 + expf(-logit)), x * pitch, y * pitch
    return 0 <= x < grid.columns * split and 0 <= y < grid.rows * split


cdef Py_ssize_t _collect(
    const float[:, :, ::1] logits,
    const float[:, :, ::1] offsets,
    Grid grid,
    float floor_logit,
    Vote* votes,
) noexcept nogil:
    cdef Py_ssize_t part, row, column, count = 0
    cdef const float* line
    cdef float dx = 0, dy = 0
    for part in range(grid.parts):
        for row in range(grid.rows):
            line = &logits[part, row, 0]
            for column in range(grid.columns):
                if not line[column] > floor_logit:
                    continue
                if offsets.shape[0]:
                    dx, dy = offsets[part, row, column], offsets[grid.parts + part, row, column]
                count += _cast(grid, part, row, column, line[column], dx, dy, &votes[count])
    return count


cdef Py_ssize_t _collect_listed(
    const float[:, :, ::1] listed, int first_part, Grid grid, float floor_logit, Vote* votes
) noexcept nogil:
    cdef Py_ssize_t group, rank, count = 0
    cdef int slot, columns = grid.columns, places = grid.rows * columns
    cdef float logit, dx, dy
    for group in range(listed.shape[1]):
        for rank in range(listed.shape[2]):
            logit = listed[1, group, rank]
            if logit <= floor_logit:
                break
            if not 0 <= listed[0, group, rank] - first_part * places < grid.parts * places:
                continue
            slot = votes[count].next_peak = <int>listed[0, group, rank] - first_part * places
            dx, dy = listed[2, group, rank], listed[3, group, rank]
            count += logit > floor_logit and _cast(
                grid, slot // places, slot % places // columns, slot % columns, logit, dx, dy,
                &votes[count],
            )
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


cdef Grid _grid(Py_ssize_t parts, Py_ssize_t rows, Py_ssize_t columns, float stride) noexcept:
    return Grid(parts, rows, columns, <int>sqrt(parts), stride)


cdef float[:, ::1] _room(Py_ssize_t most_votes):
    """Memory for the votes, and as much again to sort them into."""
    return np.empty((2 * most_votes + 1, sizeof(Vote) // 4), np.float32)


cdef inline float _logit(float share) noexcept nogil:
    return logf(share / (1 - share))


cdef _peaks(Vote* votes, Vote* spare, Py_ssize_t count, Grid grid, float radius, float threshold):
    cdef Py_ssize_t i, kept = 0
    cdef float side = max(radius, grid.stride), total
    cdef int[:, ::1] buckets = np.empty((grid.rows + 3, grid.columns + 3), np.intc)
    buckets[:, :] = -1
    peaks = np.empty((count, 3), np.float32)
    cdef float[:, ::1] sums = peaks
    with nogil:
        _sort_into(votes, count, spare, False)
        for i in range(_merge(spare, count, radius, side, buckets, sums)):
            total = sums[i, 2]
            if total >= threshold:
                sums[kept, 0], sums[kept, 1] = sums[i, 0] / total, sums[i, 1] / total
                sums[kept, 2] = min(total, 1)
                kept += 1
    return peaks[:kept].copy()


def find_peaks(
    const float[:, :, ::1] logits,
    const float[:, :, ::1] offsets,
    float stride,
    float floor,
    float radius,
    float threshold,
):
    """Return rows of x, y and score, from whole maps."""
    cdef Grid grid = _grid(logits.shape[0], logits.shape[1], logits.shape[2], stride)
    cdef float[:, ::1] room = _room(grid.parts * grid.rows * grid.columns)
    cdef Vote* votes = <Vote*>&room[0, 0]
    cdef Py_ssize_t count
    with nogil:
        count = _collect(logits, offsets, grid, _logit(floor), votes)
    return _peaks(votes, votes + count, count, grid, radius, threshold)


def find_listed_peaks(
    const float[:, :, ::1] listed,
    int first_part,
    tuple shape,
    float stride,
    float floor,
    float radius,
    float threshold,
):
    """Return what `find_peaks` would for the maps of that shape, which start at `first_part`.

    `listed` has the slots, logits, x offsets and y offsets of groups of votes, strongest first.
    """
    if listed.shape[0] != 4:
        raise ValueError("a listed vote has four values")
    cdef Grid grid = _grid(shape[0], shape[1], shape[2], stride)
    cdef float[:, ::1] room = _room(listed.shape[1] * listed.shape[2])
    cdef Vote* votes = <Vote*>&room[0, 0]
    cdef Py_ssize_t count
    with nogil:
        count = _collect_listed(listed, first_part, grid, _logit(floor), votes)
        # Equal votes are common in FP16, and no result may depend on how a GPU orders them.
        _sort_into(votes, count, votes + count, True)
    return _peaks(votes + count, votes, count, grid, radius, threshold)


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
