from vetcasa_native.tracking.published.sort cimport Sort


cdef class OcSort(Sort):
    cdef bint recovering  # in the second round
