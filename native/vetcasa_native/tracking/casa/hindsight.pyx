"""casa's second pass: decides the doubtful links again, now that what followed is known.

It runs a fraction of a second behind the live pass. A candidate is no longer one detection, but
that detection and the next few that the live pass joined to it. So two cells that part after a
crossing are told apart by the courses that they go on to take.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int64_t

from vetcasa_native.tracking.casa.cell cimport Cell, absorb, fit, keeps_course, leap, start
from vetcasa_native.tracking.history cimport NONE, Point
from vetcasa_native.tracking.casa.linker cimport (
    CROWD, ROWS_AHEAD, Candidate, Linker, Track, move_to, prefetch
)
from vetcasa_native.tracking.casa.live cimport LivePass
from vetcasa_native.tracking.casa.motion cimport Forecast, forecast
from vetcasa_native.tracking.casa.scene cimport Sighting, seconds
from vetcasa_native.tracking.table cimport Table


@cython.final
cdef class HindsightPass(Linker):
    def __init__(self, scene, grid, matcher, max_gap_frames, LivePass live):
        self.margin_um, self.live = self.params.hindsight_search_margin_um, live
        self.futures, self.rivals = Table(sizeof(Future)), Table(sizeof(Rival))

    cdef int advance(self) except -1 nogil:
        cdef int row
        self.open_frame()
        self.add_guesses()
        self.index()
        self.futures.resize(self.candidate_table.size)
        self.find_futures()
        self.matcher.reset(self.track_table.size, self.candidate_table.size)
        for row in range(self.track_table.size):
            self.fetch_track(row + 2 * ROWS_AHEAD)
            self.propose(row)
        self.matcher.solve()
        self.close()
        self.now += 1
        self.live.forget(self.now)
        return 0

    cdef void add_guesses(self) noexcept nogil:
        """A guess beyond this frame competes too, or its track would settle for a worse one now."""
        cdef Track* track
        cdef int64_t guess
        cdef int row
        for row in range(self.track_table.size):
            self.fetch_track(row + 3 * ROWS_AHEAD)
            if row + ROWS_AHEAD < self.track_table.size:
                self.fetch_link(row + ROWS_AHEAD, NONE)
            track = &self.tracks[row]
            guess, track.guess = self.history.point(track.last).guess, NONE
            if guess >= self.frame.end:
                track.guess = self.candidate_table.size
                self.candidate_table.size += 1
                self.candidates[track.guess].serial = guess
                self.candidates[track.guess].seen = self.scene.sight(guess)
            elif guess >= self.frame.first:
                track.guess = guess - self.frame.first
            if track.guess != NONE:
                self.candidates[track.guess].open = not self.history.point(guess).sure

    cdef int propose(self, int row) except -1 nogil:
        cdef Track* track = &self.tracks[row]
        cdef Forecast* ahead = &self.forecasts[row]
        cdef bint sure = track.guess != NONE and not self.candidates[track.guess].open
        cdef int i, column
        if sure and track.guess < self.count and track.agreed >= self.params.agreed_links_to_rejoin:
            track.stale = True
            return 0
        if track.stale:
            track.cell = self.live.recall(self.history.point(track.last).checkpoint)[0]
            track.stale = False
        cdef int found = self.find_candidates(row)
        if sure:
            return 0
        for i in range(self.find_rivals(row, found)):
            column = (<Rival*>self.rivals.rows)[i].column
            self.matcher.offer(row, column, self.gain(track, ahead, &self.candidates[column]))
        if track.guess != NONE:
            column = track.guess
            self.matcher.offer(row, column, self.gain(track, ahead, &self.candidates[column]))
        return 0

    cdef int find_rivals(self, int row, int found) except -1 nogil:
        """List a few of the open candidates that the grid found, likeliest first, and count them.

        Following every one would make a track's cost grow with the crowd around it.
        """
        cdef Track* track = &self.tracks[row]
        cdef int most = min(self.params.max_lookahead_rivals, found), count = 0, i, column, at
        cdef Rival* rivals = <Rival*>self.rivals.resize(most + 1)
        cdef Sighting* seen
        cdef float odds
        for i in range(found):
            column = self.grid.found[i]
            if column == track.guess or not self.candidates[column].open:
                continue
            seen, at = &self.candidates[column].seen, count
            odds = fit(&track.cell, &self.forecasts[row], seen, self.scene)
            odds += self.params.fresh_start_chance * leap(&track.cell, seen, self.scene)
            while at and rivals[at - 1].odds < odds:
                rivals[at] = rivals[at - 1]
                at -= 1
            rivals[at], count = Rival(column, odds), min(count + 1, most)
        return count

    cdef float gain(self, Track* track, Forecast* ahead, Candidate* candidate) noexcept nogil:
        cdef Sighting* seen = &candidate.seen
        cdef Forecast later
        cdef Cell cell
        cdef int misses = track.misses + min(seen.point.frame - self.now, seen.point.misses)
        cdef float unlisted = self.params.unlisted_links_share, step_s
        cdef float prior = self.link_odds(track, seen.point.frame, misses, unlisted)
        if seen.point.frame != self.now:
            ahead, step_s = &later, seconds(track.cell.time_s, seen.time_s)
            forecast(ahead, &track.cell.motion, step_s, self.scene.noise_var, self.params)
        cdef double smooth = prior * fit(&track.cell, ahead, seen, self.scene)
        cdef double fresh = (
            prior * self.params.fresh_start_chance * leap(&track.cell, seen, self.scene)
        )
        if smooth + fresh < self.params.min_lookahead_odds * candidate.birth:
            return 0
        cdef Future* future = <Future*>self.futures.rows + (candidate - self.candidates)
        if candidate.alone == 0:
            start(&cell, seen, self.scene)
            candidate.alone = self.follow(&cell, seen, future)
        cell = track.cell
        absorb(&cell, ahead, seen, self.scene)
        smooth *= self.follow(&cell, seen, future)
        cdef double alone = candidate.alone
        cdef Sighting* far = &future.far
        cdef double odds = (smooth + fresh * alone) / (1 + candidate.birth * alone)
        cdef float course = keeps_course(
            &track.cell, far.x - seen.x, far.y - seen.y, far.time_s - seen.time_s, self.scene
        )
        # Cells do turn, so the course only ranks links: it never breaks one that has no rival.
        return log(max(odds * course, min(odds, self.params.course_proof_odds)))

    cdef void find_futures(self) noexcept nogil:
        """Look ahead from each open candidate, once for all its rivals."""
        cdef Future* futures = <Future*>self.futures.rows
        cdef int columns[ABREAST]
        cdef int count = 0, column, i
        for column in range(self.candidate_table.size):
            columns[count] = column
            count += self.candidates[column].open
            if count == ABREAST or column == self.candidate_table.size - 1:
                if self.count >= CROWD:
                    self.fetch_chains(columns, count)
                for i in range(count):
                    self.look_ahead(&futures[columns[i]], &self.candidates[columns[i]].seen)
                count = 0

    cdef void fetch_chains(self, const int* columns, int count) noexcept nogil:
        """Bring some candidates' chains into the cache. Walked abreast, their waits overlap."""
        cdef Point* points[ABREAST]
        cdef int i
        for i in range(count):
            points[i] = self.candidates[columns[i]].seen.point
        while count:
            for i in reversed(range(count)):
                if points[i].guess == NONE:
                    count -= 1
                    points[i] = points[count]
                else:
                    points[i] = self.history.point(points[i].guess)
                    prefetch(points[i])

    cdef void look_ahead(self, Future* future, Sighting* seen) noexcept nogil:
        """Note the points to which the live pass took a candidate next."""
        cdef float wait_s
        future.far, future.count = self.sight_after(seen, self.params.course_lookahead_s), 0
        while future.count < LOOKAHEAD and seen.point.guess != NONE:
            # Ever longer strides see past a crossing at high frame rates, for the same cost.
            wait_s = self.params.lookahead_stride_s * future.count
            future.steps[future.count] = self.sight_after(seen, wait_s)
            seen = &future.steps[future.count]
            future.count += 1

    cdef double follow(self, Cell* cell, Sighting* seen, Future* future) noexcept nogil:
        """How well the next few points agree with a cell that has taken this one."""
        cdef Forecast ahead
        cdef double agreement = 1
        cdef float step_s
        cdef int step
        for step in range(future.count):
            seen = &future.steps[step]
            step_s = seconds(cell.time_s, seen.time_s)
            forecast(&ahead, &cell.motion, step_s, self.scene.noise_var, self.params)
            agreement *= absorb(cell, &ahead, seen, self.scene)
        return agreement * self.end_chance(cell, seen) if future.count < LOOKAHEAD else agreement

    cdef Sighting sight_after(self, Sighting* seen, float wait_s) noexcept nogil:
        """The first later point of a chain that is at least this much later, or else its last."""
        cdef int64_t serial = seen.point.guess
        if serial == NONE:
            return seen[0]
        cdef Point* point = self.history.point(serial)
        cdef double due_s = seen.time_s + wait_s
        while point.guess != NONE and self.history.frame(point.frame).time_s < due_s:
            serial, point = point.guess, self.history.point(point.guess)
        return self.scene.sight(serial)

    cdef float end_chance(self, Cell* cell, Sighting* last) noexcept nogil:
        """A chain that stops only puts off its track's end, so it must pay for that end too."""
        if last.point.frame + self.params.frames_to_end_chain >= self.live.now:
            return 1
        return self.params.ended_chain_resumes_chance + self.scene.exit_chance(
            last.x, last.y, self.history.frame(last.point.frame), 1, cell.score
        )

    cdef int close(self) except -1 nogil:
        cdef Track* track
        cdef int row, column, most = self.params.agreed_links_to_rejoin
        for row in reversed(range(self.track_table.size)):
            self.fetch_track(row - 3 * ROWS_AHEAD)
            if row >= ROWS_AHEAD:
                self.fetch_link(row - ROWS_AHEAD, self.tracks[row - ROWS_AHEAD].guess)
            track, column = &self.tracks[row], self.matcher.rows[row].column
            if track.guess != NONE and not self.candidates[track.guess].open:
                column = track.guess
            if not 0 <= column < self.count:
                self.miss(row, column != NONE)
                continue
            self.history.point(track.last).next = self.candidates[column].serial
            self.candidates[column].seen.point.misses = track.misses
            track.agreed = min(track.agreed + 1, most) if column == track.guess else 0
            if track.stale:
                move_to(track, &self.candidates[column])
            else:
                self.extend(track, &self.forecasts[row], &self.candidates[column])
        for column in range(self.count):
            if self.candidates[column].open and self.matcher.columns[column].row == NONE:
                self.begin(&self.candidates[column])
        return 0
