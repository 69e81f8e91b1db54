# Four constant-velocity Kalman filters side by side, each on one coordinate.
#
# With diagonal noise the coordinates never mix, so three scalars stand for each covariance
# matrix and nothing is inverted. The lanes are a box's four numbers for the overlap trackers and
# four ways of moving for casa. Passing by value lets the compiler give each loop one SIMD register.

cdef enum:
    LANES = 4


cdef struct Lanes:
    float at[LANES]


cdef struct Kalman:
    float value[LANES]
    float rate[LANES]
    float value_var[LANES]
    float covar[LANES]
    float rate_var[LANES]


cdef inline Kalman started(Lanes value, Lanes value_var, Lanes rate_var) noexcept nogil:
    cdef Kalman k
    cdef int i
    for i in range(LANES):
        k.value[i], k.value_var[i], k.rate_var[i] = value.at[i], value_var.at[i], rate_var.at[i]
        k.rate[i] = k.covar[i] = 0
    return k


cdef inline Kalman predicted(
    Kalman k, float step, Lanes value_noise, Lanes shared_noise, Lanes rate_noise
) noexcept nogil:
    """The noises are the three entries of the process covariance over this step."""
    cdef int i
    cdef float covar
    for i in range(LANES):
        covar = k.covar[i] + step * k.rate_var[i]
        k.value[i] += step * k.rate[i]
        k.value_var[i] += step * (k.covar[i] + covar) + value_noise.at[i]
        k.covar[i] = covar + shared_noise.at[i]
        k.rate_var[i] += rate_noise.at[i]
    return k


cdef inline Kalman corrected(Kalman k, Lanes seen, Lanes seen_var) noexcept nogil:
    cdef int i
    cdef float precision, surprise, kept
    for i in range(LANES):
        precision = <float>1 / (k.value_var[i] + seen_var.at[i])
        surprise = (seen.at[i] - k.value[i]) * precision
        kept = seen_var.at[i] * precision
        k.value[i] += k.value_var[i] * surprise
        k.rate[i] += k.covar[i] * surprise
        k.rate_var[i] -= k.covar[i] * k.covar[i] * precision
        k.value_var[i] *= kept
        k.covar[i] *= kept
    return k


cdef inline Lanes lanes(float a, float b, float c, float d) noexcept nogil:
    cdef Lanes result
    result.at[0], result.at[1], result.at[2], result.at[3] = a, b, c, d
    return result


cdef inline Lanes alike(float value) noexcept nogil:
    return lanes(value, value, value, value)
