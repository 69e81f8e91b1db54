"""One pass of casa over the frames."""

cimport cython
from libc.math cimport logf, sqrtf
from libc.stdint cimport int64_t

from vetcasa_native.assignment cimport Matcher, Pair, Row
from vetcasa_native.grid cimport Grid, Site
from vetcasa_native.ledger cimport NONE, Frame, Ledger, Point
from vetcasa_native.motion cimport begin, densities, expect, forecast, observe, total
from vetcasa_native.table cimport Table


cdef inline float size_density(float off2, float var) noexcept nogil:
    cdef float fall = var / (var + off2 * <float>0.25)
    return fall * fall * fall / var


cdef inline float rarity(Field* field, Point* p) noexcept nogil:
    cdef float w = p.w - field.width, h = p.h - field.height
    return <float>1 / size_density(w * w + h * h, field.size_spread)


cdef inline Look first_look(Field* field, Point* p) noexcept nogil:
    return Look(p.w, p.h, 1, field.size_noise)


cdef inline float resemblance(Field* field, Look* look, Point* p, float rare) noexcept nogil:
    cdef float w = p.w - look.w, h = p.h - look.h
    cdef float var = min(look.noise * (<float>1 + look.doubt), field.size_spread)
    return field.P[0] + size_density(w * w + h * h, var) * rare


cdef inline void remember(Field* field, Look* look, Point* p, float step_s) noexcept nogil:
    cdef float w = p.w - look.w, h = p.h - look.h
    cdef float doubt = look.doubt + field.P[1] * step_s
    cdef float gain = doubt / (doubt + <float>1)
    cdef float noise = (w * w + h * h) * <float>0.5 * (<float>1 - gain)
    look.w += gain * w
    look.h += gain * h
    look.doubt = gain
    look.noise += field.P[2] * (min(noise, <float>6 * look.noise) + field.P[3] * field.size_noise - (<float>1 + field.P[3]) * look.noise)


@cython.final
cdef class Linker:
    def __cinit__(self, Ledger ledger, Grid grid, Matcher matcher, int lookahead):
        self.ledger, self.grid, self.matcher, self.lookahead = ledger, grid, matcher, lookahead
        self.heads, self.tails = Table(sizeof(Head)), Table(sizeof(Tail))
        self.forecasts, self.covered = Table(sizeof(Forecast)), Table(sizeof(char))

    cdef Sighting sight(self, int64_t serial) noexcept nogil:
        cdef Point* point = self.ledger.point(serial)
        cdef Frame* frame = self.ledger.frame(point.frame)
        return Sighting(
            (point.x - frame.shift_x) * self.field.um_per_px,
            (point.y - frame.shift_y) * self.field.um_per_px,
            frame.time_s,
            point,
        )

    cdef int advance(self) except -1 nogil:
        cdef Frame* frame = self.ledger.frame(self.now)
        cdef int count = frame.end - frame.first, row, column
        cdef Head* head
        cdef Tail* tail
        cdef int64_t after
        cdef Forecast* forecasts = <Forecast*>self.forecasts.resize(self.heads.size)
        cdef char* covered = <char*>self.covered.resize(self.heads.size)
        self.gather()
        self.matcher.reset(self.heads.size, self.tails.size)
        for row in range(self.heads.size):
            self.propose(row)
        self.matcher.solve()
        if not self.lookahead:
            self.mark_sure()
        cdef Tail* tails = <Tail*>self.tails.rows
        for row in reversed(range(self.heads.size)):
            head = <Head*>self.heads.rows + row
            column = self.matcher.rows[row].column
            if head.own != NONE and not tails[head.own].open:
                column = head.own
            if 0 <= column < count:
                self.extend(head, &forecasts[row], &tails[column])
                continue
            head.misses += covered[row] != 1
            if self.now - head.frame >= self.field.max_gap_frames or (column < 0 and (
                covered[row] == 2 or head.misses > self.field.P[4] + self.field.P[5] * head.count
            )):
                self.heads.remove(row)
        for column in range(count):
            tail = &tails[column]
            if tail.open and self.matcher.columns[column].row < 0:
                head = <Head*>self.heads.append()
                begin(&head.motion, &self.field.gaits, tail.first.x, tail.first.y, self.field.noise_var)
                head.look = first_look(self.field, tail.first.point)
                head.time_s, head.last, head.count, head.misses = frame.time_s, tail.serial, 1, 0
                head.frame = self.now
                head.belief = tail.first.point.score * self.field.P[6]
        self.now += 1
        return 0

    cdef int gather(self) except -1 nogil:
        cdef Frame* frame = self.ledger.frame(self.now)
        cdef Tail* tails = <Tail*>self.tails.resize(frame.end - frame.first + self.heads.size)
        cdef Site* sites = self.grid.reset(self.tails.size)
        cdef int count = frame.end - frame.first, i
        cdef int64_t after
        for i in range(count):
            tails[i].serial = frame.first + i
            tails[i].open = True
        cdef Head* head
        for i in range(self.heads.size):
            head = <Head*>self.heads.rows + i
            head.own = NONE
            after = self.ledger.point(head.last).guess if self.lookahead else NONE
            if after >= frame.end:
                head.own = count
                tails[count].serial = after
                tails[count].open = True
                count += 1
            elif after >= frame.first:
                head.own = after - frame.first
            if head.own != NONE and self.ledger.point(after).sure:
                tails[head.own].open = False
        for i in range(count):
            tails[i].first = self.sight(tails[i].serial)
            tails[i].scored = False
            tails[i].best = tails[i].second = 0
            sites[i] = Site(tails[i].first.x, tails[i].first.y, i)
        self.tails.size = count
        return self.grid.build(count)

    cdef int propose(self, int row) except -1 nogil:
        cdef Field* field = self.field
        cdef Head* head = <Head*>self.heads.rows + row
        cdef Forecast* ahead = <Forecast*>self.forecasts.rows + row
        cdef Frame* frame = self.ledger.frame(self.now)
        cdef Tail* tails = <Tail*>self.tails.rows
        cdef Tail* tail
        cdef char* covered = <char*>self.covered.rows + row
        cdef float x, y, reach, spread, cover
        cdef int i
        forecast(ahead, &head.motion, &field.gaits, min(frame.time_s - head.time_s, 100), field.noise_var)
        if head.own != NONE and not tails[head.own].open and tails[head.own].serial < frame.end:
            return 0
        cdef bint waits = head.own != NONE and not tails[head.own].open
        spread = sqrtf(expect(ahead, &x, &y))
        covered[0] = 2 if spread > field.P[7] else 0
        reach = min(field.P[8] * spread + field.P[9], field.P[10])
        for i in range(self.grid.near(x, y, reach, reach)):
            tail = &tails[self.grid.found[i]]
            if tail.open and not waits and self.grid.found[i] != head.own:
                self.matcher.offer(row, self.grid.found[i], self.gain(head, ahead, tail))
            cover = field.P[11] + field.P[12] * min(spread, field.P[24])
            if tail.serial < frame.end and covered[0] == 0 and head.count > 2:
                covered[0] = (tail.first.x - x) * (tail.first.x - x) + (tail.first.y - y) * (tail.first.y - y) < cover * cover
        if head.own != NONE and not waits:
            self.matcher.offer(row, head.own, self.gain(head, ahead, &tails[head.own]))
        return 0

    cdef float gain(self, Head* head, Forecast* ahead, Tail* tail) noexcept nogil:
        cdef Field* field = self.field
        cdef Point* point = tail.first.point
        cdef Forecast later
        cdef Motion motion
        cdef Look look
        cdef float misses = head.misses + min(point.frame - self.now, point.misses), odds, chance
        cdef float step_s = tail.first.time_s - head.time_s
        cdef bint skipped = point.frame - head.frame > 1
        if not tail.scored:
            tail.scored = True
            tail.rarity = rarity(field, point)
            tail.alone = 0
            if self.lookahead:
                begin(&motion, &field.gaits, tail.first.x, tail.first.y, field.noise_var)
                tail.alone = self.follow(&motion, first_look(field, point), tail.first)
        if self.lookahead:
            odds = field.P[13] * head.belief * head.belief
            if skipped:
                odds *= field.P[14] / (<float>1 + field.P[15] * misses * misses)
        else:
            chance = head.belief * (field.P[16] / (<float>1 + field.P[17] * misses) if skipped else field.P[18])
            odds = chance / (<float>1 - chance)
        if point.frame != self.now:
            forecast(&later, &head.motion, &field.gaits, min(step_s, 100), field.noise_var)
            ahead = &later
        odds *= total(densities(ahead, tail.first.x, tail.first.y))
        odds *= resemblance(field, &head.look, point, tail.rarity)
        odds *= point.score / (field.P[19] * (field.P[20] - point.score))
        if not self.lookahead:
            return logf(odds) if odds > 1 else 0
        if odds < field.P[21]:
            return 0
        observe(&motion, ahead, tail.first.x, tail.first.y)
        look = head.look
        remember(field, &look, point, step_s)
        return logf(odds) + field.P[25] * (self.follow(&motion, look, tail.first) - tail.alone)

    cdef float follow(self, Motion* motion, Look look, Sighting seen) noexcept nogil:
        cdef Field* field = self.field
        cdef Forecast ahead
        cdef double likelihood = 1
        cdef float step_s, total = 0
        cdef double time_s
        cdef int _
        for _ in range(self.lookahead):
            if seen.point.guess == NONE:
                break
            time_s = seen.time_s
            seen = self.sight(seen.point.guess)
            step_s = min(seen.time_s - time_s, 100)
            forecast(&ahead, motion, &field.gaits, step_s, field.noise_var)
            likelihood *= observe(motion, &ahead, seen.x, seen.y)
            likelihood *= resemblance(field, &look, seen.point, rarity(field, seen.point))
            remember(field, &look, seen.point, step_s)
        return logf(max(likelihood, 1e-37))

    cdef void mark_sure(self) noexcept nogil:
        cdef Pair* pairs = <Pair*>self.matcher.pairs.rows
        cdef Tail* tails = <Tail*>self.tails.rows
        cdef Tail* tail
        cdef Row* row
        cdef int p, r
        cdef float rival
        for p in range(self.matcher.pairs.size):
            row = &self.matcher.rows[pairs[p].row]
            if row.pair != p:
                tail = &tails[pairs[p].column]
                tail.second = max(tail.second, pairs[p].gain)
                if row.column >= 0:
                    tails[row.column].second = max(tails[row.column].second, pairs[p].gain)
        for r in range(self.heads.size):
            row = &self.matcher.rows[r]
            if row.column >= 0:
                tail = &tails[row.column]
                tail.first.point.sure = pairs[row.pair].gain > tail.second + self.field.P[22]

    cdef void extend(self, Head* head, Forecast* ahead, Tail* tail) noexcept nogil:
        cdef Point* point = tail.first.point
        observe(&head.motion, ahead, tail.first.x, tail.first.y)
        remember(self.field, &head.look, point, tail.first.time_s - head.time_s)
        cdef Point* before = self.ledger.point(head.last)
        if self.lookahead:
            before.next = tail.serial
        else:
            before.guess = tail.serial
            point.live_id = before.live_id if before.live_id != NONE else 0
            self.field.size_noise = max(0.01, self.field.size_noise + <float>0.005 * (min(((point.w - before.w) ** 2 + (point.h - before.h) ** 2) / 4, 6 * self.field.size_noise) - self.field.size_noise))
        head.frame = self.now
        point.misses = head.misses
        head.time_s, head.last, head.misses = tail.first.time_s, tail.serial, 0
        head.count = min(head.count + 1, 1000)
        head.belief += (<float>1 - head.belief) * point.score * self.field.P[23]
