"""casa, the default tracker: a live pass, and a hindsight pass a little behind it."""

from libc.stdint cimport int64_t

from vetcasa_native.engine cimport Engine, frames_in
from vetcasa_native.hindsight cimport HindsightPass
from vetcasa_native.ledger cimport NONE, Ledger, Point
from vetcasa_native.live cimport LivePass
from vetcasa_native.scene cimport Scene

cdef float MAX_GAP_S = 2.5
cdef float LAG_S = 0.3
cdef float MIN_TRACK_S = 0.07
cdef float MIN_MEAN_SCORE = 0.4
cdef float MISS_SCORE = 0.2  # about the highest that a detector leaves unreported
cdef float NAMING_SCORE = 0.5  # a less sure detection gets its live id when it is seen again


cdef class Casa(Engine):
    cdef Scene scene
    cdef LivePass live
    cdef HindsightPass hindsight
    cdef int lag_frames

    def __init__(self, double fps, double um_per_px):
        cdef int max_gap_frames = frames_in(MAX_GAP_S, fps, 3, 1000)
        self.lag_frames = frames_in(LAG_S, fps, 8, 100)
        self.delay_frames = self.lag_frames + max_gap_frames + 1
        self.ledger = Ledger(frames_in(MIN_TRACK_S, fps, 3, 10), MIN_MEAN_SCORE, MISS_SCORE)
        self.scene = Scene(self.ledger, um_per_px)
        shared = self.scene, self.grid, self.matcher, max_gap_frames
        self.live = LivePass(*shared, fps)
        self.hindsight = HindsightPass(*shared, self.live)

    @property
    def drift_um_s(self):
        cdef Scene scene = self.scene
        if scene.drift_watched_s == 0:
            return None
        return scene.drift_x * scene.um_per_px, scene.drift_y * scene.um_per_px

    cdef int step(self) except -1 nogil:
        cdef Point* point
        cdef int64_t serial
        cdef bint overrun
        self.live.advance()
        for serial in range(self.live.frame.first, self.live.frame.end):
            point = self.ledger.point(serial)
            if point.live_id == 0 or point.live_id == NONE and point.score >= NAMING_SCORE:
                point.live_id = self.new_id()
        if self.live.now > self.lag_frames:
            overrun = self.grid.overrun
            self.hindsight.advance()
            # In a crowd hindsight just keeps the live pass's guesses, which is no fault.
            self.grid.overrun = overrun
        return 0

    cdef int conclude(self) except -1 nogil:
        while self.hindsight.now < self.live.now:
            self.hindsight.advance()
        return 0
