"""What casa's two passes share: a table of tracks, and the odds that one goes on.

Each pass matches tracks with candidates. A pair's gain is the log of the odds that the candidate
continues the track, against the track's going unseen and the candidate's being new or false.
"""

from libc.stdint cimport int64_t

from vetcasa_native.tracking.assignment cimport Matcher
from vetcasa_native.tracking.casa.cell cimport absorb, start
from vetcasa_native.tracking.grid cimport Grid, Site
from vetcasa_native.tracking.history cimport NONE, Point
from vetcasa_native.tracking.casa.motion cimport STATIC, Forecast, Place, expected, forecast
from vetcasa_native.tracking.casa.parameters cimport Parameters
from vetcasa_native.tracking.casa.scene cimport Scene, Sighting, seconds
from vetcasa_native.tracking.table cimport Table

cdef enum:
    SORT_EVERY_FRAMES = 32


cdef inline float outlasts(int misses, const Parameters* params) noexcept nogil:
    """The chance of more misses than this."""
    return params.miss_chance / (<float>1 + params.miss_chance_falloff * misses)


cdef class Linker:
    def __cinit__(self, Scene scene, Grid grid, Matcher matcher, int max_gap_frames, *_):
        self.scene, self.history, self.grid, self.matcher = scene, scene.history, grid, matcher
        self.max_gap_frames, self.params = max_gap_frames, &scene.params
        self.track_table, self.forecast_table = Table(sizeof(Track)), Table(sizeof(Forecast))
        self.candidate_table, self.spare_table = Table(sizeof(Candidate)), Table(sizeof(Track))

    cdef int sort_tracks(self) except -1 nogil:
        """Put the tracks back in reading order, which is that of a crowd's points."""
        cdef Py_ssize_t count = self.track_table.size, i
        cdef Site* sites = self.grid.reset(count)
        cdef Track* copies = <Track*>self.spare_table.resize(count)
        cdef Point* point
        for i in range(count):
            point, copies[i] = self.history.point(self.tracks[i].last), self.tracks[i]
            sites[i] = Site(point.seen_x, point.seen_y, i)
        self.grid.build(count)
        sites = <Site*>self.grid.ordered.rows
        for i in range(count):
            self.tracks[i] = copies[sites[i].item]
        return 0

    cdef int open_frame(self) except -1 nogil:
        """Make this frame's detections the candidates, with room for one more per track."""
        cdef int i
        self.frame = self.history.frame(self.now)
        self.count = self.frame.end - self.frame.first
        if self.count >= CROWD and self.now % SORT_EVERY_FRAMES == 0:
            self.sort_tracks()
        self.forecasts = <Forecast*>self.forecast_table.resize(self.track_table.size)
        self.candidate_table.resize(self.count + self.track_table.size)
        self.candidates = <Candidate*>self.candidate_table.rows
        self.candidate_table.size = self.count
        for i in range(self.count):
            self.candidates[i].serial, self.candidates[i].open = self.frame.first + i, True
            self.candidates[i].seen = self.scene.sight(self.frame.first + i)
        return 0

    cdef void fetch_track(self, int row) noexcept nogil:
        """Start to bring all of a track but its cell into the cache, if there is such a row."""
        if 0 <= row < self.track_table.size:
            __builtin_prefetch(&self.tracks[row])
            __builtin_prefetch(&self.tracks[row].stale)

    cdef void fetch_link(self, int row, int column) noexcept nogil:
        """Start to bring into the cache what joining a track to a candidate, or NONE, will read."""
        prefetch(self.history.point(self.tracks[row].last))
        if 0 <= column < self.count:
            __builtin_prefetch(&self.candidates[column])
            __builtin_prefetch(&self.candidates[column].open)
            prefetch(self.history.point(self.frame.first + column))

    cdef int index(self) except -1 nogil:
        """Lay the candidates out on the grid."""
        cdef Site* sites = self.grid.reset(self.candidate_table.size)
        cdef Candidate* candidate
        cdef int i
        for i in range(self.candidate_table.size):
            candidate = &self.candidates[i]
            candidate.alone = candidate.rival = 0
            if candidate.open:
                candidate.birth = self.scene.birth_odds(&candidate.seen)
            sites[i] = Site(candidate.seen.x, candidate.seen.y, i)
        return self.grid.build(self.candidate_table.size)

    cdef int find_candidates(self, int row) except -1 nogil:
        """Forecast a track, and return how many candidates the grid has found within its reach."""
        cdef Track* track = &self.tracks[row]
        cdef Sighting* seen
        cdef float step_s = seconds(track.cell.time_s, self.frame.time_s)
        cdef const Parameters* params = self.params
        forecast(&self.forecasts[row], &track.cell.motion, step_s, self.scene.noise_var, params)
        cdef Place place = expected(&self.forecasts[row])
        cdef float reach = params.search_radius_sds * place.spread + self.margin_um, x, y
        reach = min(reach, params.max_search_radius_um)
        cdef float margin = min(place.spread, params.max_hiding_margin_um)
        cdef float cover = params.hiding_distance_um + margin
        cdef int found = self.grid.near(place.x, place.y, reach, reach), i
        cdef float moving = <float>1 - track.cell.motion.weight[<int>STATIC]
        if track.frame == self.now - 1:
            track.exit = self.scene.exit_chance(
                place.x, place.y, self.frame, moving, track.cell.score
            )
        track.lost, track.hidden = place.peak < params.min_forecast_density_per_um2, False
        if track.points >= ESTABLISHED:
            for i in range(found):
                seen = &self.candidates[self.grid.found[i]].seen
                x, y = seen.x - place.x, seen.y - place.y
                track.hidden |= (x * x + y * y < cover * cover) & (self.grid.found[i] < self.count)
        return found

    cdef float link_odds(
        self, Track* track, int64_t frame, int misses, float unseen
    ) noexcept nogil:
        """That the track is next seen in this frame, against never or later.

        `unseen` is the share of its later chances that the caller does not weigh itself.
        """
        cdef float later = outlasts(misses, self.params), chance = self.params.emerge_chance
        cdef float real = track.cell.odds
        if frame == track.frame + 1:
            chance = <float>1 - self.params.miss_chance
        elif misses:
            chance = outlasts(misses - 1, self.params) - later
        return chance * real / (real * (track.exit + unseen * later) + <float>1)

    cdef void extend(self, Track* track, Forecast* ahead, Candidate* candidate) noexcept nogil:
        cdef float evidence = absorb(&track.cell, ahead, &candidate.seen, self.scene)
        if track.frame != self.now - 1:
            evidence *= self.params.emerge_chance
        cdef float odds = max(track.cell.odds * evidence, self.params.min_real_odds)
        track.cell.odds = min(odds, self.params.max_real_odds)
        move_to(track, candidate)

    cdef void miss(self, int row, bint awaited) noexcept nogil:
        """The track has no point in this frame. If it ends, the last row takes its place."""
        cdef Track* track = &self.tracks[row]
        track.misses += not track.hidden
        cdef float earned = self.params.misses_allowed_per_point * (track.points - 1)
        cdef bint doubtful = track.cell.odds < self.params.real_odds_to_outlast_misses
        cdef bint faded = doubtful and track.misses > self.params.misses_to_end_new_track + earned
        if self.now - track.frame >= self.max_gap_frames or not awaited and (faded or track.lost):
            self.track_table.remove(row)

    cdef Track* begin(self, Candidate* candidate) except NULL nogil:
        cdef Track* track = <Track*>self.track_table.append()
        self.tracks = <Track*>self.track_table.rows
        start(&track.cell, &candidate.seen, self.scene)
        track.points, track.agreed, track.stale = 0, 0, False
        move_to(track, candidate)
        return track
