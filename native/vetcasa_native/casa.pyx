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
P = {'size_floor': 0.05, 'size_walk': 2, 'size_rate': 0.04, 'size_pull': 0.5, 'size_jump': 0.3, 'gap_base': 2.5, 'gap_count': 1, 'lost_um': 22, 'reach_k': 3.5, 'reach_0': 3, 'reach_max': 45, 'reach_wide': 15, 'cover_0': 3, 'cover_k': 1, 'cover_max': 4, 'miss': 0.09, 'miss_fall': 0.8, 'regain': 0.05, 'unseen': 0.03, 'death': 0.0005, 'death_edge': 0.1, 'edge_um': 6, 'birth': 2e-06, 'birth_edge': 3e-05, 'clutter': 3e-05, 'jump': 0.01, 'jump_var': 8, 'jump_spread': 1, 'restart': 0.003, 'skip': 0.0001, 'sure': 6, 'temper': 1, 'noise_k': 1, 'gap_s': 2.5, 'lag_s': 0.3, 'look': 6, 'min_points': 4, 'min_score': 0.4}


cdef class Casa(Engine):
    cdef Field field
    cdef Linker live, hindsight
    cdef int lag_frames
    cdef float drift_x, drift_y, samples

    def __init__(self, double fps, double um_per_px):
        self.field.gaits = GAITS
        self.field.P = (list(P.values()) + [0] * 50)[:50]
        self.field.left = self.field.top = 1e9
        self.field.right = self.field.bottom = -1e9
        self.field.um_per_px, self.field.frame_s = um_per_px, 1 / fps
        self.field.noise_var = max(0.4, 0.4 * um_per_px) ** 2
        self.field.max_gap_frames = frames_in(P['gap_s'], fps, 3, 600)
        self.lag_frames = frames_in(P['lag_s'], fps, 8, 100)
        self.delay_frames = self.lag_frames + self.field.max_gap_frames + 1
        self.ledger = Ledger(P['min_points'], P['min_score'])
        self.live = Linker(self.ledger, self.grid, self.matcher, 0)
        self.hindsight = Linker(self.ledger, self.grid, self.matcher, P['look'])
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
            field.left, field.right = min(field.left, point.x), max(field.right, point.x)
            field.top, field.bottom = min(field.top, point.y), max(field.bottom, point.y)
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
