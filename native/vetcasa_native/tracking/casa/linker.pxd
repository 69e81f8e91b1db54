from libc.stdint cimport int64_t

from vetcasa_native.tracking.assignment cimport Matcher
from vetcasa_native.tracking.casa.cell cimport Cell
from vetcasa_native.tracking.grid cimport Grid
from vetcasa_native.tracking.history cimport NONE, Frame, History, Point
from vetcasa_native.tracking.casa.motion cimport Forecast
from vetcasa_native.tracking.casa.parameters cimport Parameters
from vetcasa_native.tracking.casa.scene cimport Scene, Sighting
from vetcasa_native.tracking.table cimport Table

cdef enum:
    ESTABLISHED = 3  # points, after which a track is worth protecting and learning from
    CROWD = 2000  # cells, from which one frame's tables outgrow a core's cache
    ROWS_AHEAD = 8  # how early a loop over tracks asks for the points that it will need


cdef extern from *:
    void __builtin_prefetch(const void* address) noexcept nogil


cdef struct Track:
    int64_t last, frame  # its newest point, and that point's frame
    int points  # capped
    int misses  # frames since then in which it was in plain view
    int guess  # hindsight: the candidate that the live pass chose for it, or NONE
    int agreed  # hindsight: how many of its latest links the live pass also made
    float exit  # the chance that it has gone for good
    char hidden, lost  # in this frame: under another cell; too uncertain to look for
    char stale  # hindsight: `cell` was not kept up, since the live pass has it
    Cell cell


cdef struct Candidate:
    Sighting seen
    int64_t serial
    float birth  # the odds that it starts a track
    float rival  # live: the greatest gain among the pairs that lost to its own
    double alone  # hindsight: how well its next points agree with a new track; 0 until known
    bint open  # may be matched


cdef class Linker:
    cdef History history
    cdef Grid grid
    cdef Matcher matcher
    cdef Scene scene
    cdef const Parameters* params  # the scene's
    cdef Table track_table, candidate_table, forecast_table, spare_table
    cdef Track* tracks
    cdef Candidate* candidates
    cdef Forecast* forecasts
    cdef Frame* frame
    cdef int64_t now
    cdef int count  # of this frame's detections, which are the first candidates
    cdef int max_gap_frames
    cdef float margin_um

    cdef int sort_tracks(self) except -1 nogil
    cdef int open_frame(self) except -1 nogil
    cdef void fetch_track(self, int row) noexcept nogil
    cdef void fetch_link(self, int row, int column) noexcept nogil
    cdef int index(self) except -1 nogil
    cdef int find_candidates(self, int row) except -1 nogil
    cdef float link_odds(self, Track* track, int64_t frame, int misses, float unseen) noexcept nogil
    cdef void extend(self, Track* track, Forecast* ahead, Candidate* candidate) noexcept nogil
    cdef void miss(self, int row, bint awaited) noexcept nogil
    cdef Track* begin(self, Candidate* candidate) except NULL nogil


cdef inline void move_to(Track* track, Candidate* candidate) noexcept nogil:
    track.last, track.frame, track.misses = candidate.serial, candidate.seen.point.frame, 0
    track.points = min(track.points + 1, 10_000)


cdef inline void prefetch(const Point* point) noexcept nogil:
    """Start to bring a point into the cache. It may lie across two lines."""
    __builtin_prefetch(point)
    __builtin_prefetch(<const char*>(point + 1) - 1)
