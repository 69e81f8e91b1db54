from vetcasa_native.tracking.assignment cimport Matcher
from vetcasa_native.tracking.grid cimport Grid, Site
from vetcasa_native.tracking.history cimport History


cdef class Engine:
    cdef History history
    cdef Grid grid
    cdef Matcher matcher
    cdef int delay_frames, last_id
    cdef bint busy

    cdef Site* arrange(self, const float* xyxy, int count) except? NULL nogil
    cdef int step(self) except -1 nogil
    cdef int conclude(self) except -1 nogil
    cdef int new_id(self) noexcept nogil
    cdef int claim(self) except -1


cdef inline int frames_in(double duration_s, double fps, int least, int most) noexcept nogil:
    return <int>min(max(duration_s * fps + 0.5, least), most)
