"""casa's first pass: links each frame as it arrives, and marks the links that it is sure of."""

cimport cython
from libc.math cimport logf
from libc.stdint cimport int64_t

from vetcasa_native.tracking.assignment cimport Pair, Row
from vetcasa_native.tracking.casa.cell cimport fit
from vetcasa_native.tracking.history cimport NONE, Point
from vetcasa_native.tracking.casa.linker cimport ESTABLISHED, ROWS_AHEAD, Candidate, Linker, Track
from vetcasa_native.tracking.casa.motion cimport STATIC, Motion
from vetcasa_native.tracking.table cimport Table


@cython.final
cdef class LivePass(Linker):
    def __init__(self, scene, grid, matcher, max_gap_frames):
        self.margin_um = self.params.live_search_margin_um
        self.checkpoints = Table(sizeof(Checkpoint))

    cdef int advance(self) except -1 nogil:
        self.scene.admit(self.now)
        self.open_frame()
        self.index()
        self.mark_duplicates()
        self.match()
        self.mark_sure()
        self.close()
        self.now += 1
        return 0

    cdef void mark_duplicates(self) noexcept nogil:
        """A weak detection close beside a stronger one is often a second peak on the same head."""
        cdef Candidate* candidate
        cdef Point* point
        cdef int found, column, i
        cdef float reach = self.params.max_duplicate_distance_um
        for column in range(self.count):
            candidate = &self.candidates[column]
            point = candidate.seen.point
            if point.score >= self.params.max_duplicate_score:
                continue
            found = self.grid.near(candidate.seen.x, candidate.seen.y, reach, reach)
            for i in range(found):
                if self.candidates[self.grid.found[i]].seen.point.score > point.score:
                    point.duplicate = True
            candidate.seen = self.scene.sight(candidate.serial)
            candidate.birth = self.scene.birth_odds(&candidate.seen)

    cdef int match(self) except -1 nogil:
        cdef Track* track
        cdef Candidate* candidate
        cdef int row, i, found
        cdef float prior, odds, least
        self.matcher.reset(self.track_table.size, self.count)
        for row in range(self.track_table.size):
            track, found = &self.tracks[row], self.find_candidates(row)
            prior = self.link_odds(track, self.now, track.misses, 1)
            least = 1 if track.points >= ESTABLISHED else self.params.min_new_track_link_odds
            for i in range(found):
                candidate = &self.candidates[self.grid.found[i]]
                odds = prior * fit(&track.cell, &self.forecasts[row], &candidate.seen, self.scene)
                odds /= <float>1 + candidate.birth
                if odds > least:
                    self.matcher.offer(row, self.grid.found[i], logf(<float>1 + odds))
        return self.matcher.solve()

    cdef void mark_sure(self) noexcept nogil:
        """Mark the links that no losing pair came close to undoing."""
        cdef Pair* pairs = <Pair*>self.matcher.pairs.rows
        cdef Row* rows = self.matcher.rows
        cdef Pair* pair
        cdef float lead = self.params.sure_link_log_odds, least
        cdef int i, own, other
        for i in range(self.matcher.pairs.size):
            pair = &pairs[i]
            if rows[pair.row].pair == i:
                continue
            own, other = rows[pair.row].column, self.matcher.columns[pair.column].row
            if own != NONE and other != NONE:
                least = min(pairs[rows[pair.row].pair].gain, pairs[rows[other].pair].gain)
                # A swap must make up for what both tracks lose by it.
                if least > pair.gain + lead or self.swap_loss(pair, other) > lead:
                    continue
            self.candidates[pair.column].rival = max(self.candidates[pair.column].rival, pair.gain)
            if own != NONE:
                self.candidates[own].rival = max(self.candidates[own].rival, pair.gain)
        for i in range(self.track_table.size):
            if rows[i].column != NONE:
                self.candidates[rows[i].column].seen.point.sure = (
                    pairs[rows[i].pair].gain > self.candidates[rows[i].column].rival + lead
                )

    cdef float swap_loss(self, const Pair* pair, int other) noexcept nogil:
        """The gain lost if a losing pair won, and the track that it ousts took its next best."""
        cdef Pair* pairs = <Pair*>self.matcher.pairs.rows
        cdef Row* ousted = &self.matcher.rows[other]
        cdef float next_best = 0, own = pairs[self.matcher.rows[pair.row].pair].gain
        cdef int i
        for i in range(ousted.first, ousted.end):
            if i != ousted.pair:
                next_best = max(next_best, pairs[i].gain)
        return own - pair.gain + pairs[ousted.pair].gain - next_best

    cdef int close(self) except -1 nogil:
        cdef Track* track
        cdef Point* before
        cdef Point* point
        cdef int row, column
        for row in reversed(range(self.track_table.size)):
            self.fetch_track(row - 3 * ROWS_AHEAD)
            if row >= ROWS_AHEAD:
                self.fetch_link(row - ROWS_AHEAD, self.matcher.rows[row - ROWS_AHEAD].column)
            track, column = &self.tracks[row], self.matcher.rows[row].column
            before = self.history.point(track.last)
            point = NULL if column == NONE else self.candidates[column].seen.point
            if before.checkpoint == NONE and (point == NULL or not point.sure):
                before.checkpoint = self.first_checkpoint + self.checkpoints.size
                (<Checkpoint*>self.checkpoints.append())[0] = Checkpoint(self.now, track.cell)
            if point == NULL:
                self.miss(row, False)
                continue
            before.guess, point.misses = self.candidates[column].serial, track.misses
            point.live_id = max(before.live_id, 0)  # 0 asks for a new one
            self.learn(row, column)
            self.extend(track, &self.forecasts[row], &self.candidates[column])
        for column in range(self.count):
            if self.matcher.columns[column].row == NONE:
                self.begin(&self.candidates[column])
        return 0

    cdef void learn(self, int row, int column) noexcept nogil:
        cdef Motion* ahead = &self.forecasts[row].motion
        cdef Candidate* candidate = &self.candidates[column]
        cdef float x = candidate.seen.x - ahead.x, y = candidate.seen.y - ahead.y
        cdef float var = ahead.along.value_var[<int>STATIC] + self.scene.noise_var
        self.scene.learn_step(self.history.point(self.tracks[row].last), candidate.seen.point)
        if ahead.weight[<int>STATIC] > 0.5 and self.tracks[row].points >= ESTABLISHED:
            self.scene.learn_rest((x * x + y * y) / (var + var))

    cdef void forget(self, int64_t before_frame) noexcept nogil:
        """Drop the older half of the checkpoints, if all of it was made before this frame."""
        cdef Py_ssize_t half = self.checkpoints.size // 2
        if half and (<Checkpoint*>self.checkpoints.rows)[half - 1].frame < before_frame:
            self.checkpoints.remove_first(half)
            self.first_checkpoint += half
