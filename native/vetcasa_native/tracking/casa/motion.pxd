from vetcasa_native.tracking.casa.parameters cimport Parameters
from vetcasa_native.tracking.kalman cimport LANES, Kalman, Lanes

cdef enum:  # the gaits
    STATIC  # goes only where the fluid goes
    GLIDING  # slow and smooth
    DARTING  # changes course quickly; also any swimmer, when frames outrun its beat
    SWINGING  # fast, with the head beating from side to side between frames


cdef struct Motion:
    Kalman along, across  # about the origin
    float weight[LANES]  # the probability of each gait
    float x, y, cos, sin  # the origin, which is the best estimate, and the heading
    float speed2, aim  # `aim` runs from 0 to 1 as the heading becomes known


cdef struct Forecast:
    Motion motion
    Lanes along_var, across_var  # of a detection about the path
    Lanes along_scale, across_scale, height  # of each gait's density


cdef struct Place:
    float x, y
    float spread  # standard deviation per axis
    float peak  # the highest density that a detection could have, per µm²


cdef void begin(
    Motion* m, float x, float y, float noise_var, const Parameters* params
) noexcept nogil
cdef void forecast(
    Forecast* out, const Motion* last, float step_s, float noise_var, const Parameters* params
) noexcept nogil
cdef Place expected(const Forecast* f) noexcept nogil
cdef float density(const Forecast* f, float x, float y) noexcept nogil
cdef float observe(Motion* out, const Forecast* f, float x, float y) noexcept nogil
