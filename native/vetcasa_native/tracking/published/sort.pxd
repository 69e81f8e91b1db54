from libc.math cimport sqrtf

from vetcasa_native.tracking.kalman cimport Kalman, Lanes, alike, corrected, lanes, predicted
from vetcasa_native.tracking.published.overlap cimport Box, OverlapTracker


cdef class Sort(OverlapTracker):
    pass


# SORT's filter, with its published noises. The lanes are centre, area and a constant aspect ratio.

cdef inline Lanes measured(Box box) noexcept nogil:
    return lanes(box.x, box.y, box.w * box.h, box.w / box.h)


cdef inline Kalman moved_on(Kalman k, float frames) noexcept nogil:
    if k.value[2] + frames * k.rate[2] <= 0:
        k.rate[2] = 0
    return predicted(
        k, frames, alike(frames), alike(0), lanes(0.01 * frames, 0.01 * frames, 1e-4 * frames, 0)
    )


cdef inline Kalman shown(Kalman k, Box box) noexcept nogil:
    return corrected(k, measured(box), lanes(1, 1, 10, 10))


cdef inline Box estimate(const Kalman* k) noexcept nogil:
    cdef float w = sqrtf(max(k.value[2] * k.value[3], <float>1e-6))
    return Box(k.value[0], k.value[1], w, k.value[2] / w)
