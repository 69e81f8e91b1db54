"""The default tracker."""

from libc.stdint cimport int64_t

from vetcasa_native.engine cimport Engine, frames_in
from vetcasa_native.kalman cimport LANES
from vetcasa_native.ledger cimport NONE, Frame, Ledger, Point
from vetcasa_native.linker cimport Field, Head, Linker
from vetcasa_native.motion cimport STILL

GAITS = dict(
    share=[0.4, 0.2, 0.2, 0.2],
    moves=[0, 1, 1, 1],
    speed_var=[0, 15**2, 50**2, 90**2],
    push=[0, 100, 3000, 5000],
    surge=[0, 0.5, 1, 0.5],
    turn=[0, 1, 3, 2],
    wander=[0.3, 0.5, 30, 20],
    nod_var=[0, 0, 0.05, 0.7],
    swing_var=[0, 0, 0.3, 5],
    dwell_s=3,
    tail=1.0 / 14,
)
P = [0.05, 1, 0.05, 0.3, 2, 1, 0.7, 25, 4, 4, 50, 3, 1, 30, 0.07, 0.3, 0.6, 0.3, 0.93, 3e-5, 1.1, 1e-3, 6, 0.8, 4, 1,
     2, 0.3, 6, 4, 0.4, 0, 0, 0, 0, 0, 0, 0, 0, 0]


cdef class Casa(Engine):
    cdef Field field
    cdef Linker live, hindsight
    cdef int lag_frames
    cdef float drift_x, drift_y, samples

    def __init__(self, double fps, double um_per_px):
        self.field.gaits = GAITS
        self.field.P = P
        self.field.um_per_px, self.field.frame_s = um_per_px, 1 / fps
        self.field.noise_var = max(0.3, 0.3 * um_per_px) ** 2
        self.field.max_gap_frames = frames_in(P[26], fps, 3, 600)
        self.lag_frames = frames_in(P[27], fps, 8, 100)
        self.delay_frames = self.lag_frames + self.field.max_gap_frames + 1
        self.ledger = Ledger(P[29], P[30])
        self.live = Linker(self.ledger, self.grid, self.matcher, 0)
        self.hindsight = Linker(self.ledger, self.grid, self.matcher, P[28])
        self.live.field = self.hindsight.field = &self.field

    cdef int step(self) except -1 nogil:
        cdef Frame* frame = self.ledger.frame(self.live.now)
        cdef Point* point
        cdef int64_t serial
        self.learn_sizes(frame)
        self.live.advance()
        for serial in range(frame.first, frame.end):
            point = self.ledger.point(serial)
            if point.live_id == 0 or point.live_id == NONE and point.score >= 0.5:
                point.live_id = self.new_id()
        if self.live.now > self.lag_frames:
            self.hindsight.advance()
        return 0

    cdef int conclude(self) except -1 nogil:
        while self.hindsight.now < self.live.now:
            self.hindsight.advance()
        return 0

    cdef void learn_sizes(self, Frame* frame) noexcept nogil:
        cdef double w = 0, h = 0, squares = 0, count = frame.end - frame.first, share, spread
        cdef Field* field = &self.field
        cdef Point* point
        cdef int64_t serial
        if count == 0:
            return
        for serial in range(frame.first, frame.end):
            point = self.ledger.point(serial)
            w += point.w
            h += point.h
            squares += (point.w - field.width) ** 2 + (point.h - field.height) ** 2
        w, h = w / count - field.width, h / count - field.height
        self.samples = min(self.samples, 2000) + count
        share = count / self.samples
        spread = (1 - share) * field.size_spread + share * (squares / count - share * (w * w + h * h)) / 2
        field.width += share * w
        field.height += share * h
        field.size_spread = max(spread, 0.01)
        if field.size_noise == 0:
            field.size_noise = field.size_spread
