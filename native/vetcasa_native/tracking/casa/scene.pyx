"""What casa learns about a field as it goes: the detector's noise and the borders."""

cimport cython
from libc.stdint cimport int64_t

from vetcasa_native.tracking.casa.parameters cimport Parameters
from vetcasa_native.tracking.history cimport Frame, History, Point


cdef inline float running_share(float* seen, float count, float memory) noexcept nogil:
    """The weight of new samples in a plain mean that turns into a fading one."""
    seen[0] = min(seen[0], memory) + count
    return count / seen[0]


cdef inline float on_border(Scene scene, float x, float y) noexcept nogil:
    """From 1 at the border and beyond to 0 well inside."""
    cdef float depth = min(x - scene.left, scene.right - x, y - scene.top, scene.bottom - y)
    depth = max(depth * scene.um_per_px, <float>0) / scene.params.border_width_um
    depth *= depth
    return <float>1 / (<float>1 + depth * depth)


@cython.final
cdef class Scene:
    def __cinit__(self, History history, float um_per_px, Parameters params):
        self.history, self.um_per_px, self.params = history, um_per_px, params
        self.noise_var = (self.params.first_position_noise * max(um_per_px, 1)) ** 2
        self.steps_seen, self.rests_seen = 10, 30  # what the first guesses are worth

    cdef void admit(self, int64_t serial) noexcept nogil:
        """Take in the newest frame, before it is linked."""
        cdef Frame* frame = self.history.frame(serial)
        cdef Point* points = self.history.point(frame.first)
        cdef int count = frame.end - frame.first, i
        cdef double w = 0, h = 0, squares = 0, share
        cdef float x, y
        if count == 0:
            return
        if self.boxes_seen == 0:
            self.left = self.right = points[0].seen_x
            self.top = self.bottom = points[0].seen_y
        for i in range(count):
            x, y = points[i].seen_x, points[i].seen_y
            self.left, self.right = min(self.left, x), max(self.right, x)
            self.top, self.bottom = min(self.top, y), max(self.bottom, y)
            w += points[i].w
            h += points[i].h
            squares += <double>points[i].w * points[i].w + <double>points[i].h * points[i].h
        share = running_share(&self.boxes_seen, count, 2000)
        w, h = w / count, h / count
        squares = squares / count - w * w - h * h
        w, h = w - self.mean_w, h - self.mean_h
        squares += (1 - share) * (w * w + h * h)
        self.size_spread += share * (squares / 2 - self.size_spread)
        self.size_spread = max(self.size_spread, self.params.min_size_var_px2)
        self.mean_w += share * w
        self.mean_h += share * h
        if self.size_noise == 0:
            self.size_noise = self.size_spread  # size tells nothing until it has proved steady

    cdef void learn_step(self, const Point* before, const Point* after) noexcept nogil:
        cdef float w = after.w - before.w, h = after.h - before.h
        cdef float noise = min((w * w + h * h) * <float>0.25, <float>6 * self.size_noise)
        self.size_noise += running_share(&self.steps_seen, 1, 500) * (noise - self.size_noise)
        self.size_noise = max(self.size_noise, self.params.min_size_var_px2)

    cdef void learn_rest(self, float surprise) noexcept nogil:
        """`surprise` is a static cell's squared error over the variance that was expected."""
        cdef float share = running_share(&self.rests_seen, 1, 500)
        self.noise_var *= <float>1 + share * (min(surprise, <float>4) - <float>1)
        self.noise_var = max(self.noise_var, self.params.min_position_var_um2)

    cdef float birth_odds(self, const Sighting* seen) noexcept nogil:
        """That a detection with no past is a new cell, against its being false."""
        cdef float border = on_border(self, seen.point.seen_x, seen.point.seen_y)
        cdef float births = self.params.births_per_um2 + self.params.border_births_per_um2 * border
        if seen.point.frame < 8:
            births += self.params.first_frame_births_per_um2 / (1 + seen.point.frame) ** 4
        return births * seen.credit + self.params.lasting_false_odds

    cdef float exit_chance(
        self, float x, float y, const Frame* frame, float moving, float score
    ) noexcept nogil:
        """That a cell expected at this place, in µm, is never seen again."""
        cdef float doubt = (<float>1 - score) * (<float>1 - score)
        x, y = x / self.um_per_px + frame.shift_x, y / self.um_per_px + frame.shift_y
        cdef float fading = self.params.low_score_exit_chance * doubt * doubt
        cdef float leaving = self.params.border_exit_chance * moving * on_border(self, x, y)
        return self.params.exit_chance + fading + leaving

    cdef Sighting sight(self, int64_t serial) noexcept nogil:
        cdef Point* point = self.history.point(serial)
        cdef Frame* frame = self.history.frame(point.frame)
        cdef float clutter = (
            self.params.duplicates_per_um2 if point.duplicate else self.params.false_per_um2
        )
        return Sighting(
            point.x * self.um_per_px,
            point.y * self.um_per_px,
            point.w,
            point.h,
            point.score,
            <float>1 / size_density(point.w - self.mean_w, point.h - self.mean_h, self.size_spread),
            (point.score + <float>0.01) / (clutter * (<float>1.1 - point.score)),
            frame.time_s,
            point,
        )
