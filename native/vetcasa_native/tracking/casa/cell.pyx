"""What casa believes about one cell, and how well a detection agrees with that.

Agreement is a likelihood ratio: of the detection's being this cell against its being false.
"""

from libc.math cimport M_1_PI

from vetcasa_native.tracking.casa.motion cimport Forecast, begin, density, observe
from vetcasa_native.tracking.casa.scene cimport Scene, Sighting, seconds, size_density

# A leap is a step that no gait explains: a collision, or a box that snaps to another part.
cdef float LEAP_CHANCE = 0.003
cdef float LEAP_VAR = 2.7  # µm², added to the square of the usual step

# Over several beats the swing cancels, and a cell that was getting somewhere goes on that way.
cdef float COURSE_MEMORY_S = 0.5
cdef float MIN_COURSE_S = 0.15
cdef float COURSE_SWING_UM = 2.5
cdef float COURSE_TURN = 0.45  # as a share of the speed
cdef float COURSE_KEPT = 2  # the agreement at best
cdef float COURSE_BROKEN = 0.05  # and at worst

cdef float SCORE_RATE = 0.15

cdef float ANY_SIZE_CHANCE = 0.008
cdef float SIZE_WALK = 1.3  # doubt gained per second
cdef float SIZE_JUMP = 0.54  # doubt gained per unit of surprise
cdef float SIZE_NOISE_RATE = 0.04
cdef float SIZE_NOISE_PULL = 4.6  # of the field's noise on the cell's own


cdef void start(Cell* cell, const Sighting* seen, Scene scene) noexcept nogil:
    begin(&cell.motion, seen.x, seen.y, scene.noise_var)
    cell.time_s, cell.odds = seen.time_s, scene.birth_odds(seen)
    cell.score, cell.course_x, cell.course_y, cell.course_s = seen.point.score, 0, 0, 0
    cell.w, cell.h, cell.size_noise, cell.size_doubt = seen.w, seen.h, scene.size_noise, 1


cdef float leap(const Cell* cell, const Sighting* seen) noexcept nogil:
    """The agreement, if the cell has leapt."""
    cdef float step_s = seconds(cell.time_s, seen.time_s)
    cdef float x = seen.x - cell.motion.x, y = seen.y - cell.motion.y
    cdef float var = LEAP_VAR + cell.motion.speed2 * step_s * step_s
    cdef float inverse = <float>1 / (var + x * x + y * y)
    return <float>M_1_PI * var * inverse * inverse * seen.credit


cdef inline float resemblance(const Cell* cell, const Sighting* seen, Scene scene) noexcept nogil:
    # Where sizes are as noisy as they are varied, this comes near 1 and so counts for little.
    cdef float var = min(cell.size_noise * (<float>1 + cell.size_doubt), scene.size_spread)
    cdef float ratio = size_density(seen.w - cell.w, seen.h - cell.h, var) * seen.rarity
    return ANY_SIZE_CHANCE + (<float>1 - ANY_SIZE_CHANCE) * min(ratio, <float>100)


cdef float fit(
    const Cell* cell, const Forecast* f, const Sighting* seen, Scene scene
) noexcept nogil:
    cdef float smooth = density(f, seen.x, seen.y) * seen.credit
    return (smooth + LEAP_CHANCE * leap(cell, seen)) * resemblance(cell, seen, scene)


cdef float keeps_course(const Cell* cell, float x_um, float y_um, float span_s) noexcept nogil:
    """The agreement of a movement to come with the cell's progress so far."""
    if min(cell.course_s, span_s) < MIN_COURSE_S:
        return 1
    cdef float x = cell.course_x / cell.course_s, y = cell.course_y / cell.course_s
    cdef float var = (COURSE_SWING_UM / span_s) ** 2 + COURSE_TURN ** 2 * (x * x + y * y)
    x, y = x_um / span_s - x, y_um / span_s - y
    return COURSE_BROKEN + COURSE_KEPT * var * size_density(x, y, var)


cdef float absorb(Cell* cell, const Forecast* f, const Sighting* seen, Scene scene) noexcept nogil:
    """Take the detection for this cell, and return its `fit`."""
    cdef float leapt = LEAP_CHANCE * leap(cell, seen), alike = resemblance(cell, seen, scene)
    cdef float w = seen.w - cell.w, h = seen.h - cell.h, error = (w * w + h * h) * <float>0.5
    cdef float step_s = seconds(cell.time_s, seen.time_s), x = cell.motion.x, y = cell.motion.y
    cdef float kept = COURSE_MEMORY_S / (COURSE_MEMORY_S + step_s)
    cdef float doubt = (
        cell.size_doubt
        + SIZE_WALK * step_s
        + SIZE_JUMP * max(error / cell.size_noise - <float>3, <float>0)
    )
    cdef float gain = doubt / (doubt + <float>1)
    cdef float noise = min(error / (<float>1 + cell.size_doubt), <float>6 * cell.size_noise)
    cell.size_noise += SIZE_NOISE_RATE * (
        noise - cell.size_noise + SIZE_NOISE_PULL * (scene.size_noise - cell.size_noise)
    )
    cell.w, cell.h, cell.size_doubt = cell.w + gain * w, cell.h + gain * h, gain
    cell.time_s = seen.time_s
    cell.score += SCORE_RATE * (seen.point.score - cell.score)

    cdef float smooth = observe(&cell.motion, f, seen.x, seen.y) * seen.credit
    if leapt > smooth:
        begin(&cell.motion, seen.x, seen.y, scene.noise_var)
    cell.course_x = kept * (cell.course_x + cell.motion.x - x)
    cell.course_y = kept * (cell.course_y + cell.motion.y - y)
    cell.course_s = kept * (cell.course_s + step_s)
    return (smooth + leapt) * alike
