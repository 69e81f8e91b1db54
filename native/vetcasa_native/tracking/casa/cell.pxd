from vetcasa_native.tracking.casa.motion cimport Forecast, Motion
from vetcasa_native.tracking.casa.scene cimport Scene, Sighting


cdef struct Cell:
    Motion motion
    double time_s  # when it was last seen
    float w, h, size_noise  # pixels, pixels²
    float size_doubt  # the variance of `w` and `h`, as a multiple of `size_noise`
    float odds  # that it is real
    float course_x, course_y, course_s  # µm moved in the recent past, and in how long; both fade
    float score  # of its recent detections


cdef void start(Cell* cell, const Sighting* seen, Scene scene) noexcept nogil
cdef float leap(const Cell* cell, const Sighting* seen, Scene scene) noexcept nogil
cdef float fit(
    const Cell* cell, const Forecast* f, const Sighting* seen, Scene scene
) noexcept nogil
cdef float keeps_course(
    const Cell* cell, float x_um, float y_um, float span_s, Scene scene
) noexcept nogil
cdef float absorb(Cell* cell, const Forecast* f, const Sighting* seen, Scene scene) noexcept nogil
