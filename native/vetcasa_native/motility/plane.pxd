# Points and vectors of the plane, as complex numbers.

cdef inline double squared(double complex z) noexcept nogil:
    return z.real * z.real + z.imag * z.imag


cdef inline double dot(double complex a, double complex b) noexcept nogil:
    return a.real * b.real + a.imag * b.imag


cdef inline double cross(double complex a, double complex b) noexcept nogil:
    return a.real * b.imag - a.imag * b.real
