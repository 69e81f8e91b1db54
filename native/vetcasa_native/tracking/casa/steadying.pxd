from vetcasa_native.tracking.casa.linker cimport Linker


cdef bint set_clock(Linker live, float frame_s) noexcept nogil
cdef bint find_jolt(Linker live) noexcept nogil
cdef void follow_field(Linker live) noexcept nogil
