"""What happens to a whole field at once: drift, a knock on the stage, a misleading timestamp.

Each is read from a sample of the tracks, so its cost does not grow with the field.
"""

from libc.math cimport fabsf, logf, sqrtf

from vetcasa_native.tracking.casa.cell cimport Cell, fit
from vetcasa_native.tracking.history cimport NONE, Frame, Point
from vetcasa_native.tracking.casa.linker cimport ESTABLISHED, Linker, Track
from vetcasa_native.tracking.casa.motion cimport (
    GLIDING, STATIC, Forecast, Motion, Place, expected, forecast
)
from vetcasa_native.tracking.casa.scene cimport Sighting, seconds

cdef enum:
    SAMPLE = 32
    QUORUM = 5  # fewer objects moving alike may well be swimmers
    PROPOSERS = 5

cdef float SLOW_UM_S = 30
cdef float MAX_JOLT_UM = 40
cdef float MAX_REPEATS = 4
cdef float CLOCK_LEAD = 3  # in log-likelihood, to overrule a timestamp

ctypedef bint (*Test)(Motion*) noexcept nogil


cdef bint is_slow(Motion* m) noexcept nogil:
    return m.speed2 < SLOW_UM_S * SLOW_UM_S


cdef bint is_fast(Motion* m) noexcept nogil:
    return not is_slow(m)


cdef bint is_calm(Motion* m) noexcept nogil:
    return is_slow(m) and m.weight[<int>STATIC] + m.weight[<int>GLIDING] > 0.5


cdef inline int sample(Linker live, Test wanted, int* rows) noexcept nogil:
    """Some established tracks that were seen in the last frame."""
    cdef Track* track
    cdef int row, count = 0
    for row in range(live.track_table.size):
        track = &live.tracks[row]
        if track.frame != live.now - 1 or track.points < ESTABLISHED:
            continue
        if wanted(&track.cell.motion):
            rows[count] = row
            count += 1
            if count == SAMPLE:
                break
    return count


cdef inline float rest_radius_um(Linker live) noexcept nogil:
    return 1 + 3 * sqrtf(live.scene.noise_var)


cdef void move_field(Linker live, float x_um, float y_um) noexcept nogil:
    cdef int i
    live.frame.shift_x += x_um / live.scene.um_per_px
    live.frame.shift_y += y_um / live.scene.um_per_px
    for i in range(live.count):
        live.candidates[i].seen.x -= x_um
        live.candidates[i].seen.y -= y_um


cdef float support(Linker live, Cell* cell, float step_s) noexcept nogil:
    """The log-likelihood of the cell's best detection, if this much time has passed."""
    cdef Forecast ahead
    forecast(&ahead, &cell.motion, step_s, live.scene.noise_var)
    cdef Place place = expected(&ahead)
    cdef float reach = min(3 * place.spread, MAX_JOLT_UM), best = 1
    cdef int i
    for i in range(live.grid.near(place.x, place.y, reach, reach)):
        best = max(best, fit(cell, &ahead, &live.candidates[live.grid.found[i]].seen, live.scene))
    return logf(best)


cdef bint set_clock(Linker live, float frame_s) noexcept nogil:
    """After dropped repeats, ask the swimmers whether that time passed, or the file was padded."""
    cdef int rows[SAMPLE]
    cdef float lead = 0, step_s
    cdef int i
    if live.now == 0:
        return False
    step_s = seconds((live.frame - 1).time_s, live.frame.time_s)
    if not 1.5 < step_s / frame_s < MAX_REPEATS + 1.5:
        return False
    for i in range(sample(live, is_fast, rows)):
        lead += support(live, &live.tracks[rows[i]].cell, frame_s)
        lead -= support(live, &live.tracks[rows[i]].cell, step_s)
    if lead > CLOCK_LEAD:
        live.frame.clock_s = (live.frame - 1).clock_s + frame_s
    return lead > CLOCK_LEAD


cdef bint find_jolt(Linker live) noexcept nogil:
    """If most calm cells are not where they were, look for one shift that finds them again."""
    cdef int rows[SAMPLE]
    cdef int proposals[SAMPLE]
    cdef int count = sample(live, is_calm, rows), stayed = 0, found, votes, best, column, i, j, k
    cdef float radius = rest_radius_um(live), x, y, best_x = 0, best_y = 0
    cdef Motion* m
    cdef Sighting* seen
    for i in range(count):
        m, column = &live.tracks[rows[i]].cell.motion, live.matcher.rows[rows[i]].column
        if column != NONE:
            seen = &live.candidates[column].seen
            stayed += max(fabsf(seen.x - m.x), fabsf(seen.y - m.y)) < radius
    if count < QUORUM or 2 * stayed >= count:
        return False
    best = max(QUORUM - 1, count // 2)
    for i in range(PROPOSERS):
        m = &live.tracks[rows[i]].cell.motion
        found = min(live.grid.near(m.x, m.y, MAX_JOLT_UM, MAX_JOLT_UM), SAMPLE)
        for j in range(found):
            proposals[j] = live.grid.found[j]
        for j in range(found):
            seen, m = &live.candidates[proposals[j]].seen, &live.tracks[rows[i]].cell.motion
            x, y, votes = seen.x - m.x, seen.y - m.y, 0
            for k in range(count):
                m = &live.tracks[rows[k]].cell.motion
                votes += live.grid.near(m.x + x, m.y + y, radius, radius) > 0
            if votes > best:
                best, best_x, best_y = votes, x, y
    move_field(live, best_x, best_y)
    return best_x != 0 or best_y != 0


cdef void follow_field(Linker live) noexcept nogil:
    """Learn the drift from the step that slow objects share, and take out any shake on top."""
    cdef int rows[SAMPLE]
    cdef float xs[SAMPLE]
    cdef float ys[SAMPLE]
    cdef float x = 0, y = 0, sum_x, sum_y, weights, scatter, weight, off, excess, bound, kept
    cdef float scale = 4 * live.scene.noise_var, um_per_px = live.scene.um_per_px
    cdef Frame* earlier = live.frame - 1
    cdef Point* before
    cdef int count = 0, column, i, _
    for i in range(sample(live, is_slow, rows)):
        column = live.matcher.rows[rows[i]].column
        if column != NONE:
            before = live.history.point(live.tracks[rows[i]].last)
            xs[count] = live.candidates[column].seen.x - (before.x - earlier.shift_x) * um_per_px
            ys[count] = live.candidates[column].seen.y - (before.y - earlier.shift_y) * um_per_px
            count += 1
    if count < QUORUM:
        return
    for _ in range(3):  # a mean with Cauchy weights, which slow swimmers hardly pull
        sum_x = sum_y = weights = scatter = 0
        for i in range(count):
            off = (xs[i] - x) * (xs[i] - x) + (ys[i] - y) * (ys[i] - y)
            weight = scale / (scale + off)
            sum_x, sum_y, weights = sum_x + weight * xs[i], sum_y + weight * ys[i], weights + weight
            scatter += weight * weight * off
        x, y = sum_x / weights, sum_y / weights
    # Beyond the error of that mean, the step is a shake: it is taken out, and is not drift.
    excess, bound = sqrtf(x * x + y * y), 3 * sqrtf(scatter + scale) / weights
    if weights < QUORUM / 2.0:
        return
    kept = 1
    if excess > bound:
        move_field(live, x, y)
        kept = bound / excess
    live.scene.learn_drift(
        kept * x / um_per_px, kept * y / um_per_px, seconds(earlier.time_s, live.frame.time_s)
    )
