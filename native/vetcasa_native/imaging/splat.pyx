"""Spreads weighted points over layered images, for the simulator."""

from libc.math cimport floorf


def splat(
    float[:, :, :, ::1] layers,
    const float[::1] x,
    const float[::1] y,
    const int[::1] layer,
    const float[::1] real,
    const float[::1] imaginary,
):
    cdef Py_ssize_t i, row, column, top, left
    cdef Py_ssize_t rows = layers.shape[1], columns = layers.shape[2]
    cdef float u, v, share
    with nogil:
        for i in range(x.shape[0]):
            u, v = x[i] - 0.5, y[i] - 0.5
            if not (-1 < u < columns and -1 < v < rows and 0 <= layer[i] < layers.shape[0]):
                continue
            left, top = <Py_ssize_t>floorf(u), <Py_ssize_t>floorf(v)
            for row in range(max(top, 0), min(top + 2, rows)):
                for column in range(max(left, 0), min(left + 2, columns)):
                    share = (1 - abs(u - column)) * (1 - abs(v - row))
                    layers[layer[i], row, column, 0] += share * real[i]
                    layers[layer[i], row, column, 1] += share * imaginary[i]
