from vetcasa_native.sort cimport Sort


cdef class OcSort(Sort):
    cdef bint recovering  # in the second round
