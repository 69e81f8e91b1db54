"""Whether a stretch of track moves more than position noise and Brownian motion explain."""

from libc.math cimport INFINITY, NAN, exp, sqrt

from vetcasa_native.motility.plane cimport dot, squared

# Below this many points, a stretch cannot tell its own noise from a fast beat.
cdef Py_ssize_t FEW_POINTS = 20


def find_movement(
    const double[::1] times_s,
    const double complex[::1] positions_um,
    const Py_ssize_t[::1] first,
    const Py_ssize_t[::1] last,
    double diffusion_um2_s,
    double max_noise_um,
    double complex[::1] velocity_um_s,
    double[:, ::1] spreads_um,
    unsigned char[:, ::1] verdicts,
):
    """Fill one row per stretch. `vetcasa.registration.movement` names the columns."""
    cdef Py_ssize_t row, n
    cdef const double *t
    cdef const double complex *z
    with nogil:
        for row in range(first.shape[0]):
            n, t, z = last[row] - first[row] + 1, &times_s[first[row]], &positions_um[first[row]]
            velocity_um_s[row] = fit_line(t, z, n, &spreads_um[row, 0])
            roughness(t, z, n, &spreads_um[row, 1], &spreads_um[row, 2])
            verdicts[row, 0] = spreads(t, z, n, 0, diffusion_um2_s, max_noise_um)
            verdicts[row, 1] = spreads(t, z, n, velocity_um_s[row], diffusion_um2_s, max_noise_um)


cdef double complex fit_line(
    const double *t, const double complex *z, Py_ssize_t n, double *scatter_um
) noexcept nogil:
    """The least-squares velocity, and the root mean square distance from that line."""
    cdef double mean_t = 0, spread_t = 0, spread_z = 0
    cdef double complex mean_z = 0, moment = 0
    cdef Py_ssize_t i
    for i in range(n):
        mean_t += t[i]
        mean_z += z[i]
    mean_t, mean_z = mean_t / n, mean_z * (1.0 / n)
    for i in range(n):
        spread_t += (t[i] - mean_t) * (t[i] - mean_t)
        spread_z += squared(z[i] - mean_z)
        moment += (z[i] - mean_z) * (t[i] - mean_t)
    if spread_t == 0:
        scatter_um[0] = 0
        return 0
    scatter_um[0] = sqrt(max(spread_z - squared(moment) / spread_t, 0) / n)
    return moment * (1 / spread_t)


cdef void roughness(
    const double *t, const double complex *z, Py_ssize_t n, double *jitter_um, double *surge_um
) noexcept nogil:
    """Noise per axis, from each point's distance to the chord between its neighbours."""
    cdef double every_way = 0, along = 0, share, gain
    cdef double complex miss, heading, stretch = 0
    cdef Py_ssize_t i, reach = max(1, n // 8)
    for i in range(1, n - 1):
        share = (t[i] - t[i - 1]) / (t[i + 1] - t[i - 1])
        gain = 1 + share * share + (1 - share) * (1 - share)
        miss = z[i] - z[i - 1] - (z[i + 1] - z[i - 1]) * share
        heading = z[min(i + reach, n - 1)] - z[max(i - reach, 0)]
        every_way += squared(miss) / (2 * gain)
        stretch += miss * miss * (0.5 / gain)
        if squared(heading) > 0:
            along += dot(miss, heading) * dot(miss, heading) / (squared(heading) * gain)
    # A beat lies across the heading on a curve, and along one axis on a straight path.
    along = min(along, max(every_way - sqrt(squared(stretch)), 0))
    jitter_um[0] = sqrt(every_way / (n - 2)) if n > 2 else NAN
    surge_um[0] = sqrt(along / (n - 2)) if n > 2 else NAN


cdef bint spreads(
    const double *t,
    const double complex *z,
    Py_ssize_t n,
    double complex velocity,
    double diffusion,
    double max_noise,
) noexcept nogil:
    """Whether the mean squared displacement, less `velocity`, rises above its own floor.

    Noise gives the same value at every lag, whatever its size, and Brownian motion adds
    4 D per second. Both allowances widen as fewer pairs of points remain.
    """
    cdef double msd[64]
    cdef double delay[64]
    cdef Py_ssize_t lags[64]
    cdef Py_ssize_t i, k, count = 0, lag = 1
    cdef double dt, total, elapsed, allowance
    cdef double noise = 4 * max_noise * max_noise if n < FEW_POINTS else INFINITY
    while 3 * lag <= 2 * n and lag < n:
        total = elapsed = 0
        for i in range(n - lag):
            dt = t[i + lag] - t[i]
            total += squared(z[i + lag] - z[i] - velocity * dt)
            elapsed += dt
        lags[count], msd[count], delay[count] = lag, total / (n - lag), elapsed / (n - lag)
        if lag == 1 or 4 * lag <= n:
            noise = min(noise, msd[count])
        count += 1
        lag += max(1, lag // 2)
    for k in range(count):
        allowance = noise * exp(4.5 / sqrt(n - lags[k]))
        allowance += 4 * diffusion * delay[k] * (1 + 6.5 * sqrt(lags[k] / <double>n))
        if msd[k] > allowance:
            return True
    return False
