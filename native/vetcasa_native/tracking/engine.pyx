"""What every tracker does with a frame. A policy adds `step`, which links the newest points."""

from libc.limits cimport INT_MAX

from vetcasa_native.tracking.assignment cimport Matcher
from vetcasa_native.tracking.grid cimport Grid, Site
from vetcasa_native.tracking.history cimport Frame

cdef float MAX_COORDINATE_PX = 4e6


class BadRow(ValueError):
    """The row, given as the argument, is no box with a score. The tracker is unchanged."""


class PileUp(ValueError):
    """Too many boxes lie on one another to match. Some were left unlinked."""


cdef inline bint is_valid(const float* box, float score) noexcept nogil:
    # Every comparison with NaN is false.
    return (
        -MAX_COORDINATE_PX <= box[0] <= box[2] <= MAX_COORDINATE_PX
        and -MAX_COORDINATE_PX <= box[1] <= box[3] <= MAX_COORDINATE_PX
        and 0 <= score <= 1
    )


cpdef int check_rows(const float[:, ::1] xyxy, const float[::1] scores) except -1:
    cdef Py_ssize_t i
    if xyxy.shape[0] != scores.shape[0] or xyxy.shape[1] != 4:
        raise ValueError("one score is needed for each box")
    for i in range(scores.shape[0]):
        if not is_valid(&xyxy[i, 0], scores[i]):
            raise BadRow(i)
    return 0


cdef class Engine:
    def __cinit__(self):
        self.grid, self.matcher = Grid(), Matcher()

    def update(
        self,
        const float[:, ::1] xyxy not None,
        const float[::1] scores not None,
        const double complex[::1] offsets,
        double time_s,
        int index,
        int[::1] ids not None,
    ):
        """Write each box's live id to `ids`. Return how many settled points wait to be taken.

        `offsets` is how far the picture has moved at each box, as x + iy, or None if it has not.
        """
        cdef int count = scores.shape[0], i
        cdef Frame* frame
        cdef Site* order
        check_rows(xyxy, scores)
        cdef const double complex* moved = NULL
        if ids.shape[0] != count or offsets is not None and offsets.shape[0] != count:
            raise ValueError("one id and one offset are needed for each box")
        if offsets is not None:
            moved = &offsets[0]
        self.claim()
        with nogil:
            self.grid.overrun = False
            order = self.arrange(&xyxy[0, 0], count)
            self.history.add(&xyxy[0, 0], &scores[0], moved, order, count, time_s, index)
            self.step()
            frame = self.history.frame(self.history.end_frame - 1)
            for i in range(count):
                ids[order[i].item if order else i] = self.history.point(frame.first + i).live_id
            self.history.settle(self.history.end_frame - self.delay_frames)
        # Not reached after a step that failed half-way, which so leaves the tracker unusable.
        self.busy = False
        if self.grid.overrun:
            raise PileUp()
        return self.history.settled.size

    def finish(self):
        """Settle every point. The tracker takes no more frames."""
        self.claim()
        with nogil:
            self.conclude()
            self.history.settle(self.history.end_frame)
        return self._drain()

    def take(self):
        """The points settled since the last call, as the bytes of whole frames."""
        self.claim()
        self.busy = False
        return self._drain()

    def _drain(self):
        size, self.history.settled.size = self.history.settled.size, 0
        return self.history.settled.rows[: size * self.history.settled.row_bytes] if size else b""

    cdef int claim(self) except -1:
        # The GIL is released during a step, and a second thread would move the tables under it.
        if self.busy or self.history is None:
            raise RuntimeError("the tracker has finished or failed, or another thread is using it")
        self.busy = True
        return 0

    cdef Site* arrange(self, const float* xyxy, int count) except? NULL nogil:
        """Return the order in which to keep a frame's boxes, or NULL to keep the given one."""
        return NULL

    cdef int step(self) except -1 nogil:
        return 0

    cdef int conclude(self) except -1 nogil:
        return 0

    cdef int new_id(self) noexcept nogil:
        self.last_id = self.last_id % INT_MAX + 1
        return self.last_id
