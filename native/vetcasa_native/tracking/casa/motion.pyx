# distutils: extra_compile_args = -fno-math-errno
"""How a sperm head moves, in µm and seconds: an interacting multiple-model filter.

Each Kalman lane is one gait. The filter works in the cell's own frame, along and across its
heading, because a head swings sideways far more than it surges. Densities are Student's t with
14 degrees of freedom, which forgives a lurch and needs no exponential.
"""

from libc.math cimport M_PI, sqrtf

from vetcasa_native.tracking.casa.parameters cimport Parameters
from vetcasa_native.tracking.kalman cimport (
    LANES, Kalman, Lanes, alike, corrected, lanes, predicted, started
)

cdef Lanes MOVES = lanes(0, 1, 1, 1)  # every gait but the static one


cdef inline float total(Lanes v) noexcept nogil:
    return (v.at[0] + v.at[2]) + (v.at[1] + v.at[3])


cdef inline float mean(const float* weight, const float* value) noexcept nogil:
    cdef Lanes terms
    cdef int i
    for i in range(LANES):
        terms.at[i] = weight[i] * value[i]
    return total(terms)


cdef void begin(
    Motion* m, float x, float y, float noise_var, const Parameters* params
) noexcept nogil:
    cdef Lanes place_var, velocity_var
    cdef float beat_var
    cdef int i
    for i in range(LANES):
        beat_var = params.head_nod_var_um2[i] + params.head_swing_var_um2[i]
        place_var.at[i] = noise_var + beat_var * <float>0.5
        m.weight[i], velocity_var.at[i] = params.gait_shares[i], params.first_velocity_var[i]
    m.along = m.across = started(alike(0), place_var, velocity_var)
    m.x, m.y, m.cos, m.sin, m.speed2, m.aim = x, y, 1, 0, 0, 0


cdef inline Kalman mixed(Kalman k, Lanes weight, Lanes inflow) noexcept nogil:
    """Blend into each gait the cells that have just changed to it. The mean place is 0."""
    cdef float rate = mean(weight.at, k.rate), covar, value_var, rate_var, kept, off, rate_off
    cdef Lanes value_vars, covars, rate_vars
    cdef int i
    for i in range(LANES):
        rate_off = k.rate[i] - rate
        value_vars.at[i] = weight.at[i] * (k.value_var[i] + k.value[i] * k.value[i])
        covars.at[i] = weight.at[i] * (k.covar[i] + k.value[i] * rate_off)
        rate_vars.at[i] = weight.at[i] * (k.rate_var[i] + rate_off * rate_off)
    value_var, covar, rate_var = total(value_vars), total(covars), total(rate_vars)
    for i in range(LANES):
        kept = <float>1 - inflow.at[i]
        off, rate_off = k.value[i], k.rate[i] - rate
        k.value_var[i] = kept * k.value_var[i] + inflow.at[i] * (value_var + kept * off * off)
        k.covar[i] = MOVES.at[i] * (
            kept * k.covar[i] + inflow.at[i] * (covar + kept * off * rate_off)
        )
        k.rate_var[i] = MOVES.at[i] * (
            kept * k.rate_var[i] + inflow.at[i] * (rate_var + kept * rate_off * rate_off)
        )
        k.value[i] = kept * off
        k.rate[i] = MOVES.at[i] * (rate + kept * rate_off)
    return k


cdef void forecast(
    Forecast* out, const Motion* last, float step_s, float noise_var, const Parameters* params
) noexcept nogil:
    cdef Motion m = last[0]
    cdef float change = step_s / (step_s + params.gait_duration_s), half = step_s * <float>0.5
    cdef float third = step_s * step_s * <float>(1.0 / 3), blur = (<float>1 - m.aim) * <float>0.5
    cdef float lean, push
    cdef Lanes weight, inflow, along_var, across_var, along_scale, across_scale, height
    cdef Lanes along_value, along_shared, along_rate, across_value, across_shared, across_rate
    cdef int i
    for i in range(LANES):
        weight.at[i] = m.weight[i]
        m.weight[i] += change * (params.gait_shares[i] - m.weight[i])
        inflow.at[i] = change * params.gait_shares[i] / m.weight[i]
        # While the heading is unknown, the two axes share their noise.
        lean = blur * (params.turn_noise[i] - params.speed_change_noise[i])
        push = params.velocity_noise[i]
        along_rate.at[i] = step_s * (push + (params.speed_change_noise[i] + lean) * m.speed2)
        across_rate.at[i] = step_s * (push + (params.turn_noise[i] - lean) * m.speed2)
        along_shared.at[i], across_shared.at[i] = half * along_rate.at[i], half * across_rate.at[i]
        along_value.at[i] = third * along_rate.at[i] + step_s * params.position_noise_um2_s[i]
        across_value.at[i] = third * across_rate.at[i] + step_s * params.position_noise_um2_s[i]
        lean = blur * (params.head_swing_var_um2[i] - params.head_nod_var_um2[i])
        along_var.at[i] = noise_var + params.head_nod_var_um2[i] + lean
        across_var.at[i] = noise_var + params.head_swing_var_um2[i] - lean
    m.along = mixed(m.along, weight, inflow)
    m.along = predicted(m.along, step_s, along_value, along_shared, along_rate)
    m.across = mixed(m.across, weight, inflow)
    m.across = predicted(m.across, step_s, across_value, across_shared, across_rate)
    for i in range(LANES):
        along_scale.at[i] = <float>(1.0 / 14) / (m.along.value_var[i] + along_var.at[i])
        across_scale.at[i] = <float>(1.0 / 14) / (m.across.value_var[i] + across_var.at[i])
        height.at[i] = along_scale.at[i] * across_scale.at[i]
    for i in range(LANES):
        height.at[i] = m.weight[i] * sqrtf(height.at[i]) * <float>(7 / M_PI)
    out.motion, out.along_var, out.across_var = m, along_var, across_var
    out.along_scale, out.across_scale, out.height = along_scale, across_scale, height


cdef inline Lanes densities(const Forecast* f, float x, float y) noexcept nogil:
    """Per µm², for each gait, weighted."""
    cdef const Motion* m = &f.motion
    cdef float along = (x - m.x) * m.cos + (y - m.y) * m.sin
    cdef float across = (y - m.y) * m.cos - (x - m.x) * m.sin
    cdef float a, b, fall
    cdef Lanes result
    cdef int i
    for i in range(LANES):
        a, b = along - m.along.value[i], across - m.across.value[i]
        fall = <float>1 / (<float>1 + a * a * f.along_scale.at[i] + b * b * f.across_scale.at[i])
        # The floor keeps products clear of denormal numbers, which are slow.
        fall = fall * fall + <float>1e-6
        fall *= fall
        result.at[i] = f.height.at[i] * fall * fall
    return result


cdef float density(const Forecast* f, float x, float y) noexcept nogil:
    return total(densities(f, x, y))


cdef float observe(Motion* out, const Forecast* f, float x, float y) noexcept nogil:
    """Correct a forecast with a detection, and return that detection's density."""
    cdef Motion m = f.motion
    cdef Lanes weight = densities(f, x, y)
    cdef float fit = total(weight), scale = <float>1 / fit
    cdef float along = (x - m.x) * m.cos + (y - m.y) * m.sin
    cdef float across = (y - m.y) * m.cos - (x - m.x) * m.sin
    cdef float forward, sideways, cos, sin, a, b
    cdef int i
    for i in range(LANES):
        m.weight[i] = weight.at[i] * scale
    m.along = corrected(m.along, alike(along), f.along_var)
    m.across = corrected(m.across, alike(across), f.across_var)

    # Move the origin to the new estimate and turn to the new heading; at rest, keep the old one.
    along, across = mean(m.weight, m.along.value), mean(m.weight, m.across.value)
    forward = mean(m.weight, m.along.rate) + <float>1e-3
    sideways = mean(m.weight, m.across.rate)
    m.speed2 = forward * forward + sideways * sideways + <float>1e-12
    m.aim = m.speed2 / (m.speed2 + mean(m.weight, m.across.rate_var))
    scale = <float>1 / sqrtf(m.speed2)
    cos, sin = forward * scale, sideways * scale
    for i in range(LANES):
        a, b = m.along.value[i] - along, m.across.value[i] - across
        m.along.value[i], m.across.value[i] = a * cos + b * sin, b * cos - a * sin
        a, b = m.along.rate[i], m.across.rate[i]
        m.along.rate[i], m.across.rate[i] = a * cos + b * sin, b * cos - a * sin
    m.x += along * m.cos - across * m.sin
    m.y += along * m.sin + across * m.cos
    a, b = m.cos * cos - m.sin * sin, m.sin * cos + m.cos * sin
    # One Newton step stops rounding errors from stretching the heading over a long track.
    scale = <float>1.5 - <float>0.5 * (a * a + b * b)
    m.cos, m.sin = a * scale, b * scale
    out[0] = m
    return fit


cdef Place expected(const Forecast* f) noexcept nogil:
    cdef const Motion* m = &f.motion
    cdef float along = mean(m.weight, m.along.value), across = mean(m.weight, m.across.value), a, b
    cdef Lanes spread
    cdef int i
    for i in range(LANES):
        a, b = m.along.value[i] - along, m.across.value[i] - across
        spread.at[i] = m.weight[i] * (
            a * a + b * b + m.along.value_var[i] + m.across.value_var[i]
            + f.along_var.at[i] + f.across_var.at[i]
        )
    return Place(
        m.x + along * m.cos - across * m.sin,
        m.y + along * m.sin + across * m.cos,
        sqrtf(total(spread) * <float>0.5),
        total(f.height),
    )
