"""Speeds and beat of stretches of track. docs/measures.md defines each value."""

import numpy as np

from libc.math cimport M_PI, NAN, atan2, ceil, cos, fabs, log, pow, sin, sqrt

from vetcasa_native.motility.plane cimport cross, dot, squared

cdef double SMOOTHING_S = 0.1
cdef double SLOWEST_BEAT_HZ = 1.75
cdef double FASTEST_BEAT_HZ = 50
cdef double SMALLEST_SWAY_UM = 0.01
cdef double GAP_WEIGHT = 0.05
cdef double IRREGULAR_SHARE = 0.5
cdef double FALSE_BEATS = 0.04
cdef double MAX_HALF_TURN_RAD = 1.6  # past this, too little of a circle survives the smoothing

cdef enum:
    MAX_FREQUENCIES = 256
    VCL = 0
    VSL = 1
    VAP = 2
    ALH = 3
    BCF = 4
    MAD = 5

cdef struct Path:
    Py_ssize_t n
    double duration
    double long_step  # a step that lasts longer has skipped a frame
    const double *t
    const double complex *z
    double complex *integral  # of the polyline, up to each point

cdef struct Sway:
    # Sideways offsets from the average path, less their mean, and their tapered weights.
    Py_ssize_t n
    double *t
    double *offset
    double *weight
    double variance
    double complex *phase
    double complex *turn


def measure(
    const double[::1] times_s,
    const double complex[::1] positions_um,
    const Py_ssize_t[::1] first,
    const Py_ssize_t[::1] last,
    const unsigned char[::1] beating,
    double frame_s,
    double noise_um,
    double[:, ::1] out,
):
    """Fill a row of VCL, VSL, VAP, ALH, BCF and MAD per stretch; NaN where there is none."""
    cdef Py_ssize_t row, longest = 1
    for row in range(first.shape[0]):
        longest = max(longest, last[row] - first[row] + 1)
    cdef double[:, ::1] reals = np.empty((3, longest))
    cdef double complex[:, ::1] vectors = np.empty((3, longest), np.complex128)
    cdef Path path
    cdef Sway sway
    path.long_step = 1.5 * frame_s
    path.integral, sway.phase, sway.turn = &vectors[0, 0], &vectors[1, 0], &vectors[2, 0]
    sway.t, sway.offset, sway.weight = &reals[0, 0], &reals[1, 0], &reals[2, 0]
    out[:, :] = NAN
    with nogil:
        for row in range(first.shape[0]):
            path.n = last[row] - first[row] + 1
            path.t, path.z = &times_s[first[row]], &positions_um[first[row]]
            path.duration = path.t[path.n - 1] - path.t[0]
            if path.duration > 0:
                measure_one(&path, &sway, beating[row], frame_s, noise_um, &out[row, 0])


cdef void measure_one(
    Path *path, Sway *sway, bint beating, double frame_s, double noise_um, double *out
) noexcept nogil:
    cdef double width = max(SMOOTHING_S, 2.5 * frame_s), beat_hz, beat, rest
    cdef Py_ssize_t i
    out[VSL] = out[VAP] = sqrt(squared(path.z[path.n - 1] - path.z[0])) / path.duration
    out[VCL] = max(curvilinear_speed(path), out[VSL])
    if beating:
        out[MAD] = mean_turn_deg(path)
    if path.duration < 2 * width:
        return
    path.integral[0] = 0
    for i in range(1, path.n):
        path.integral[i] = path.integral[i - 1] + (path.z[i] + path.z[i - 1]) * (
            (path.t[i] - path.t[i - 1]) / 2
        )
    if beating and find_sway(path, width, 1, sway):
        beat_hz = dominant_frequency(sway, frame_s)
        if beat_hz * frame_s > 0.25:  # so coarse a polyline needs more beats to average out
            width = max(width, 4 * frame_s)
        if beat_hz > 0:
            width = min(ceil(0.99 * width * beat_hz) / beat_hz, path.duration / 2)
        out[BCF] = 2 * beat_hz
        if find_sway(path, width, GAP_WEIGHT, sway):
            beat, rest = 0, sway.variance
            if beat_hz > 0:
                beat = fit_sine(sway, beat_hz, &rest)
            rest = max(rest - noise_um * noise_um, 0)
            if beat + rest > 0 or beat_hz == 0:  # else there is a sway, but noise hides its size
                out[ALH] = sqrt(8 * (beat + rest))
            if rest > max(IRREGULAR_SHARE * beat, 3 * noise_um * noise_um, SMALLEST_SWAY_UM):
                out[BCF] = crossing_rate(sway, path.long_step, max(noise_um, sqrt(rest) / 4))
    out[VAP] = min(max(average_speed(path, width, frame_s), out[VSL]), out[VCL])


cdef double curvilinear_speed(const Path *path) noexcept nogil:
    """A step over a gap cuts a corner, so it counts only where most steps have one."""
    cdef double length = 0, time = 0, all_length = 0, step, dt
    cdef Py_ssize_t i, whole = 0
    for i in range(1, path.n):
        step, dt = sqrt(squared(path.z[i] - path.z[i - 1])), path.t[i] - path.t[i - 1]
        all_length += step
        if dt <= path.long_step:
            length, time, whole = length + step, time + dt, whole + 1
    return length / time if 4 * whole >= path.n else all_length / path.duration


cdef double mean_turn_deg(const Path *path) noexcept nogil:
    cdef double total = 0
    cdef double complex before, after
    cdef Py_ssize_t i, turns = 0
    for i in range(1, path.n - 1):
        before, after = path.z[i] - path.z[i - 1], path.z[i + 1] - path.z[i]
        if max(path.t[i] - path.t[i - 1], path.t[i + 1] - path.t[i]) > path.long_step:
            continue
        if squared(before) > 0 and squared(after) > 0:
            total += fabs(atan2(cross(before, after), dot(before, after)))
            turns += 1
    return total / turns * 180 / M_PI if turns else NAN


cdef inline double complex integral_to(
    const Path *path, double time, Py_ssize_t *cursor, double complex *position
) noexcept nogil:
    """The polyline's integral and position at `time`, which must not fall between calls."""
    cdef Py_ssize_t i = cursor[0]
    while i < path.n - 2 and path.t[i + 1] <= time:
        i += 1
    cursor[0] = i
    cdef double dt = time - path.t[i]
    position[0] = path.z[i] + (path.z[i + 1] - path.z[i]) * (dt / (path.t[i + 1] - path.t[i]))
    return path.integral[i] + (path.z[i] + position[0]) * (dt / 2)


cdef inline double complex average_at(
    const Path *path, double time, double width, Py_ssize_t *cursors, double complex *heading
) noexcept nogil:
    """The average path's position and direction at `time`."""
    cdef double complex start, end
    cdef double complex total = integral_to(path, time + width / 2, &cursors[1], &end)
    total -= integral_to(path, time - width / 2, &cursors[0], &start)
    heading[0] = end - start
    return total * (1 / width)


cdef bint find_sway(const Path *path, double width, double gap_weight, Sway *sway) noexcept nogil:
    """An offset counts `gap_weight` times if the average path there rests on a gap."""
    cdef double start = path.t[0] + width / 2, span = path.duration - width
    cdef double total = 0, mean = 0, taper
    cdef double complex centre, heading
    cdef Py_ssize_t i, n = 0, checked = 0, last_gap = -1
    cdef Py_ssize_t cursors[2]
    cursors[0] = cursors[1] = 0
    for i in range(path.n):
        if not start < path.t[i] < start + span:
            continue
        centre = average_at(path, path.t[i], width, cursors, &heading)
        while checked <= cursors[1]:
            if path.t[checked + 1] - path.t[checked] > max(path.long_step, width / 8):
                last_gap = checked
            checked += 1
        if squared(heading) > 0:
            taper = sin(M_PI * (path.t[i] - start) / span)
            sway.t[n], sway.weight[n] = path.t[i] - start, taper * taper
            if last_gap >= cursors[0]:
                sway.weight[n] *= gap_weight
            sway.offset[n] = cross(heading, path.z[i] - centre) / sqrt(squared(heading))
            total += sway.weight[n]
            mean += sway.weight[n] * sway.offset[n]
            n += 1
    sway.n, sway.variance = n, 0
    if n < 4:
        return False
    for i in range(n):
        sway.weight[i] /= total
        sway.offset[i] -= mean / total  # on a curve, the running mean lies to the inside
        sway.variance += sway.weight[i] * sway.offset[i] * sway.offset[i]
    return True


cdef double dominant_frequency(Sway *sway, double frame_s) noexcept nogil:
    """The periodogram's peak in Hz: 0 with no sway, and NaN where noise could have made it."""
    if sway.variance < SMALLEST_SWAY_UM * SMALLEST_SWAY_UM:
        return 0
    cdef double power[MAX_FREQUENCIES]
    cdef double span = sway.t[sway.n - 1] - sway.t[0] + frame_s, spacing = 0.5 / span, angle
    cdef double highest = min(FASTEST_BEAT_HZ, 0.5 / frame_s)
    cdef Py_ssize_t count = min(<Py_ssize_t>(highest / spacing) + 2, MAX_FREQUENCIES)
    cdef Py_ssize_t lowest = max(2, <Py_ssize_t>(SLOWEST_BEAT_HZ / spacing)), i, k, peak
    cdef double complex total
    if count < lowest + 2:
        return NAN
    for i in range(sway.n):
        angle = 2 * M_PI * spacing * sway.t[i]
        sway.turn[i] = cos(angle) + 1j * sin(angle)
        sway.phase[i] = sway.weight[i] * sway.offset[i]
    for k in range(count):
        total = 0
        for i in range(sway.n):
            total += sway.phase[i]
            sway.phase[i] *= sway.turn[i]
        power[k] = squared(total) + 1e-30
    peak = lowest
    for k in range(lowest, count - 1):
        if power[k] > power[peak]:
            peak = k
    if power[peak - 1] > power[peak]:  # a bend in the path, too slow to be a beat
        return NAN
    cdef double left = log(power[peak - 1] / power[peak])
    cdef double right = log(power[peak + 1] / power[peak])
    cdef double beat_hz = peak * spacing, unexplained
    if right < 0:
        beat_hz += 0.5 * spacing * (left - right) / (left + right)

    # Fisher's test on the peak's share of the variance. The taper costs a third of the points.
    fit_sine(sway, beat_hz, &unexplained)
    cdef double chance = count * pow(unexplained / sway.variance, sway.n / 3.0 - 1)
    return beat_hz if chance < FALSE_BEATS else NAN


cdef double fit_sine(const Sway *sway, double beat_hz, double *unexplained) noexcept nogil:
    """The mean square of the best sine over whole beats, and the variance that it leaves."""
    cdef double c, s, weight, mean_c = 0, mean_s = 0, cc = 0, cs = 0, with_c = 0, with_s = 0
    cdef Py_ssize_t i
    for i in range(sway.n):
        c, s = cos(2 * M_PI * beat_hz * sway.t[i]), sin(2 * M_PI * beat_hz * sway.t[i])
        weight = sway.weight[i]
        mean_c, mean_s = mean_c + weight * c, mean_s + weight * s
        cc, cs = cc + weight * c * c, cs + weight * c * s
        with_c, with_s = with_c + weight * c * sway.offset[i], with_s + weight * s * sway.offset[i]
    cdef double ss = 1 - cc - mean_s * mean_s
    cc, cs = cc - mean_c * mean_c, cs - mean_c * mean_s
    cdef double determinant = cc * ss - cs * cs
    unexplained[0] = sway.variance
    if determinant < 0.05:  # the points meet the sine at too few phases
        return 0
    cdef double a = (with_c * ss - with_s * cs) / determinant
    cdef double b = (with_s * cc - with_c * cs) / determinant
    unexplained[0] = max(sway.variance - a * with_c - b * with_s, 0)
    return (a * a + b * b) / 2


cdef double crossing_rate(const Sway *sway, double long_step, double margin_um) noexcept nogil:
    """For a sway that no one frequency describes: the changes of side, gaps left out."""
    cdef double time = 0, side = 0, dt
    cdef Py_ssize_t i, crossings = 0
    for i in range(sway.n):
        dt = sway.t[i] - sway.t[i - 1] if i else 0
        if dt > long_step:
            side = 0
        elif side:
            time += dt
        if fabs(sway.offset[i]) > margin_um:
            crossings += side * sway.offset[i] < 0
            side = sway.offset[i]
    return crossings / time if time > 0 else NAN


cdef double average_speed(const Path *path, double width, double frame_s) noexcept nogil:
    """The mean length of the average path's chords, with what a bend takes from them restored."""
    cdef double room = path.duration - width
    cdef double stride = min(width, 0.6 * room)
    cdef Py_ssize_t i, steps = max(2, <Py_ssize_t>ceil(4 * (room - stride) / stride))
    cdef double spacing = (room - stride) / steps, time, length = 0
    cdef double complex chord, previous = 0, turning = 0, heading
    cdef Py_ssize_t cursors[4]
    cursors[0] = cursors[1] = cursors[2] = cursors[3] = 0
    for i in range(steps + 1):
        time = path.t[0] + width / 2 + i * spacing
        chord = average_at(path, time + stride, width, &cursors[2], &heading)
        chord -= average_at(path, time, width, &cursors[0], &heading)
        length += sqrt(squared(chord))
        turning += chord * previous.conjugate()
        previous = chord
    cdef double half_rate = fabs(atan2(turning.imag, turning.real)) / spacing / 2
    half_rate = min(half_rate, MAX_HALF_TURN_RAD / width)
    cdef double kept = sinc(half_rate * width) * sinc(half_rate * stride)
    kept *= sinc(half_rate * frame_s) * sinc(half_rate * frame_s)  # the polyline's own chords
    return length / ((steps + 1) * stride * kept)


cdef inline double sinc(double angle) noexcept nogil:
    return sin(angle) / angle if angle > 1e-6 else 1
