"""casa, the default tracker: a live pass, and a hindsight pass a little behind it."""

from libc.stdint cimport int64_t

from vetcasa_native.tracking.engine cimport Engine, frames_in
from vetcasa_native.tracking.casa.hindsight cimport HindsightPass
from vetcasa_native.tracking.history cimport NONE, History, Point, Rules
from vetcasa_native.tracking.casa.live cimport LivePass
from vetcasa_native.tracking.casa.scene cimport Scene

cdef float MAX_GAP_S = 2.5
cdef float LAG_S = 0.3
cdef float MIN_TRACK_S = 0.07
# The history's rules, in units of score.
cdef float MIN_SCORE = 0.4
cdef float MISS_COST = 0.2
cdef float HIDDEN_COST = 0.05
cdef float PROOF = 2
cdef float CREDIT_PER_S = 0.15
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
        self.history = History()
        self.history.rules = Rules(
            min_points=frames_in(MIN_TRACK_S, fps, 3, 10),
            min_score=MIN_SCORE,
            miss_cost=MISS_COST,
            hidden_cost=HIDDEN_COST,
            proof=PROOF,
            credit=CREDIT_PER_S * max(fps, 25),
        )
        self.scene = Scene(self.history, um_per_px)
        shared = self.scene, self.grid, self.matcher, max_gap_frames
        self.live = LivePass(*shared)
        self.hindsight = HindsightPass(*shared, self.live)

    cdef int step(self) except -1 nogil:
        cdef Point* point
        cdef int64_t serial
        cdef bint overrun
        self.live.advance()
        for serial in range(self.live.frame.first, self.live.frame.end):
            point = self.history.point(serial)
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
