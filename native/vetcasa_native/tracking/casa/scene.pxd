cimport cython
from libc.stdint cimport int64_t

from vetcasa_native.tracking.casa.parameters cimport Parameters
from vetcasa_native.tracking.history cimport Frame, History, Point


cdef struct Sighting:  # a detection, as the motion model sees it
    float x, y  # µm, with the picture's movement taken out
    float w, h  # pixels
    float score
    float rarity  # one over the density of its size among all cells
    float credit  # one over the density, per µm², of false detections with its score
    double time_s
    Point* point


@cython.final
cdef class Scene:
    cdef History history
    cdef Parameters params
    cdef float um_per_px
    cdef float noise_var  # µm², of a detected position
    cdef float mean_w, mean_h, size_spread, size_noise  # pixels; variance among and within cells
    cdef float left, top, right, bottom  # of all detections so far, in pixels
    cdef float boxes_seen, steps_seen, rests_seen

    cdef void admit(self, int64_t serial) noexcept nogil
    cdef void learn_step(self, const Point* before, const Point* after) noexcept nogil
    cdef void learn_rest(self, float surprise) noexcept nogil
    cdef float birth_odds(self, const Sighting* seen) noexcept nogil
    cdef float exit_chance(
        self, float x, float y, const Frame* frame, float moving, float score
    ) noexcept nogil
    cdef Sighting sight(self, int64_t serial) noexcept nogil


cdef inline float size_density(float w_off, float h_off, float var) noexcept nogil:
    """Student's t with 4 degrees of freedom, up to a constant."""
    cdef float inverse = <float>1 / (var + (w_off * w_off + h_off * h_off) * <float>0.25)
    cdef float fall = var * inverse
    return fall * fall * inverse


cdef inline float seconds(double start_s, double end_s) noexcept nogil:
    """A time step, bounded so that its powers stay within a float."""
    return min(max(end_s - start_s, 1e-6), 100)
