"""What casa believes about one cell, and how well a detection agrees with that.

Agreement is a likelihood ratio: of the detection's being this cell against its being false.
"""

from libc.math cimport M_1_PI

from vetcasa_native.tracking.casa.motion cimport Forecast, begin, density, observe
from vetcasa_native.tracking.casa.scene cimport Scene, Sighting, seconds, size_density


cdef void start(Cell* cell, const Sighting* seen, Scene scene) noexcept nogil:
    begin(&cell.motion, seen.x, seen.y, scene.noise_var, &scene.params)
    cell.time_s, cell.odds = seen.time_s, scene.birth_odds(seen)
    cell.score, cell.course_x, cell.course_y, cell.course_s = seen.score, 0, 0, 0
    cell.w, cell.h, cell.size_noise, cell.size_doubt = seen.w, seen.h, scene.size_noise, 1


cdef float leap(const Cell* cell, const Sighting* seen, Scene scene) noexcept nogil:
    """The agreement, if the cell has leapt."""
    cdef float step_s = seconds(cell.time_s, seen.time_s)
    cdef float x = seen.x - cell.motion.x, y = seen.y - cell.motion.y
    cdef float var = scene.params.leap_var_um2 + cell.motion.speed2 * step_s * step_s
    cdef float inverse = <float>1 / (var + x * x + y * y)
    return <float>M_1_PI * var * inverse * inverse * seen.credit


cdef inline float resemblance(const Cell* cell, const Sighting* seen, Scene scene) noexcept nogil:
    # Where sizes are as noisy as they are varied, this comes near 1 and so counts for little.
    cdef float var = min(cell.size_noise * (<float>1 + cell.size_doubt), scene.size_spread)
    cdef float ratio = size_density(seen.w - cell.w, seen.h - cell.h, var) * seen.rarity
    cdef float chance = scene.params.any_size_chance
    return chance + (<float>1 - chance) * min(ratio, <float>100)


cdef float fit(
    const Cell* cell, const Forecast* f, const Sighting* seen, Scene scene
) noexcept nogil:
    cdef float smooth = density(f, seen.x, seen.y) * seen.credit
    cdef float leapt = scene.params.leap_chance * leap(cell, seen, scene)
    return (smooth + leapt) * resemblance(cell, seen, scene)


cdef float keeps_course(
    const Cell* cell, float x_um, float y_um, float span_s, Scene scene
) noexcept nogil:
    """The agreement of a movement to come with the cell's progress so far."""
    if min(cell.course_s, span_s) < scene.params.min_course_s:
        return 1
    cdef float x = cell.course_x / cell.course_s, y = cell.course_y / cell.course_s
    cdef float swing = scene.params.course_swing_um / span_s
    cdef float turn = scene.params.course_turn_per_speed
    cdef float var = swing ** 2 + turn ** 2 * (x * x + y * y)
    x, y = x_um / span_s - x, y_um / span_s - y
    cdef float kept = scene.params.kept_course_odds * var * size_density(x, y, var)
    return scene.params.broken_course_odds + kept


cdef float absorb(Cell* cell, const Forecast* f, const Sighting* seen, Scene scene) noexcept nogil:
    """Take the detection for this cell, and return its `fit`."""
    cdef float leapt = scene.params.leap_chance * leap(cell, seen, scene)
    cdef float alike = resemblance(cell, seen, scene)
    cdef float w = seen.w - cell.w, h = seen.h - cell.h, error = (w * w + h * h) * <float>0.5
    cdef float step_s = seconds(cell.time_s, seen.time_s), x = cell.motion.x, y = cell.motion.y
    cdef float kept = scene.params.course_memory_s / (scene.params.course_memory_s + step_s)
    cdef float doubt = (
        cell.size_doubt
        + scene.params.size_var_per_s * step_s
        + scene.params.size_var_per_surprise * max(error / cell.size_noise - <float>3, <float>0)
    )
    cdef float gain = doubt / (doubt + <float>1)
    cdef float noise = min(error / (<float>1 + cell.size_doubt), <float>6 * cell.size_noise)
    cdef float pull = scene.params.field_size_noise_weight * (scene.size_noise - cell.size_noise)
    cell.size_noise += scene.params.size_noise_update_share * (noise - cell.size_noise + pull)
    cell.w, cell.h, cell.size_doubt = cell.w + gain * w, cell.h + gain * h, gain
    cell.time_s = seen.time_s
    cell.score += scene.params.score_update_share * (seen.score - cell.score)

    cdef float smooth = observe(&cell.motion, f, seen.x, seen.y) * seen.credit
    if leapt > smooth:
        begin(&cell.motion, seen.x, seen.y, scene.noise_var, &scene.params)
    cell.course_x = kept * (cell.course_x + cell.motion.x - x)
    cell.course_y = kept * (cell.course_y + cell.motion.y - y)
    cell.course_s = kept * (cell.course_s + step_s)
    return (smooth + leapt) * alike
