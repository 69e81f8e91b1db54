"""casa, the default tracker: a live pass, and a hindsight pass a little behind it."""

from libc.stdint cimport int64_t

from vetcasa_native.tracking.engine cimport Engine, frames_in
from vetcasa_native.tracking.grid cimport Grid, Site
from vetcasa_native.tracking.casa.hindsight cimport HindsightPass
from vetcasa_native.tracking.history cimport NONE, History, Point, Rules
from vetcasa_native.tracking.casa.linker cimport CROWD
from vetcasa_native.tracking.casa.live cimport LivePass
from vetcasa_native.tracking.casa.parameters cimport Parameters
from vetcasa_native.tracking.casa.scene cimport Scene


cdef class Casa(Engine):
    cdef Scene scene
    cdef LivePass live
    cdef HindsightPass hindsight
    cdef Grid arrival
    cdef int lag_frames

    def __init__(self, double fps, double um_per_px, Parameters params):
        cdef int max_gap_frames = frames_in(params.max_gap_s, fps, 3, 1000)
        self.lag_frames = frames_in(params.hindsight_lag_s, fps, 8, 100)
        self.delay_frames = self.lag_frames + max_gap_frames + 1
        self.history, self.arrival = History(), Grid()
        self.history.rules = Rules(
            min_points=frames_in(params.min_track_s, fps, 3, 10),
            min_score=params.min_mean_score,
            miss_cost=params.evidence_lost_per_miss,
            hidden_cost=params.evidence_lost_per_hidden_frame,
            proof=params.evidence_to_confirm,
            credit=params.max_evidence_dip_per_fps * max(fps, 25),
        )
        self.scene = Scene(self.history, um_per_px, params)
        shared = self.scene, self.grid, self.matcher, max_gap_frames
        self.live = LivePass(*shared)
        self.hindsight = HindsightPass(*shared, self.live)

    cdef Site* arrange(self, const float* xyxy, int count) except? NULL nogil:
        """Keep a crowd in reading order, so that neighbours in the field are so in memory."""
        if count < CROWD:
            return NULL
        cdef Site* sites = self.arrival.reset(count)
        cdef int i
        for i in range(count):
            sites[i] = Site(xyxy[4 * i], xyxy[4 * i + 1], i)
        self.arrival.build(count)
        return <Site*>self.arrival.ordered.rows

    cdef int step(self) except -1 nogil:
        cdef Point* point
        cdef int64_t serial
        cdef bint overrun
        cdef float least = self.scene.params.min_score_for_live_id
        self.live.advance()
        for serial in range(self.live.frame.first, self.live.frame.end):
            point = self.history.point(serial)
            if point.live_id == 0 or point.live_id == NONE and point.score >= least:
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
