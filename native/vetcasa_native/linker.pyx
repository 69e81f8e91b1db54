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


cdef inline float resemblance(Field* field, Look* look, Sighting* s) noexcept nogil:
    cdef float w = s.point.w - look.w, h = s.point.h - look.h
    cdef float var = min(look.noise * (<float>1 + look.doubt), field.size_spread)
    return field.P[0] + (<float>1 - field.P[0]) * size_density(w * w + h * h, var) * s.rarity


cdef inline void remember(Field* field, Look* look, Point* p, float step_s) noexcept nogil:
    cdef float w = p.w - look.w, h = p.h - look.h, off = (w * w + h * h) * <float>0.5
    cdef float doubt = look.doubt + field.P[1] * step_s + field.P[4] * max(off / look.noise - <float>3, <float>0)
    cdef float gain = doubt / (doubt + <float>1)
    look.w += gain * w
    look.h += gain * h
    look.noise += field.P[2] * (min(off / (<float>1 + look.doubt), <float>6 * look.noise) - look.noise + field.P[3] * (field.size_noise - look.noise))
    look.doubt = gain


cdef inline void start(Field* field, Cell* cell, Sighting* s) noexcept nogil:
    begin(&cell.motion, &field.gaits, s.x, s.y, field.noise_var)
    cell.look = Look(s.point.w, s.point.h, 1, field.size_noise)


cdef inline float leap(Field* field, Motion* m, Sighting* s, float step_s) noexcept nogil:
    cdef float var = field.P[26] + field.P[27] * m.speed2 * step_s * step_s
    cdef float fall = var / (var + (s.x - m.x) * (s.x - m.x) + (s.y - m.y) * (s.y - m.y))
    return fall * fall / var * <float>0.318


cdef inline float absorb(Field* field, Cell* cell, Forecast* ahead, Sighting* s, float step_s) noexcept nogil:
    cdef float jump = field.P[25] * leap(field, &cell.motion, s, step_s)
    cdef float smooth = observe(&cell.motion, ahead, s.x, s.y)
    cdef float alike = resemblance(field, &cell.look, s)
    if jump > smooth:
        begin(&cell.motion, &field.gaits, s.x, s.y, field.noise_var)
    remember(field, &cell.look, s.point, step_s)
    return (smooth + jump) * alike / s.clutter


cdef inline float edge(Field* field, float x, float y, float scale) noexcept nogil:
    cdef float inside = max(min(x - field.left, field.right - x, y - field.top, field.bottom - y), <float>0) * field.um_per_px / scale
    inside *= inside
    return <float>1 / (<float>1 + inside * inside)


@cython.final
cdef class Linker:
    def __cinit__(self, Ledger ledger, Grid grid, Matcher matcher, int lookahead):
        self.ledger, self.grid, self.matcher, self.lookahead = ledger, grid, matcher, lookahead
        self.heads, self.tails = Table(sizeof(Head)), Table(sizeof(Tail))
        self.forecasts = Table(sizeof(Forecast))

    cdef Sighting sight(self, int64_t serial) noexcept nogil:
        cdef Field* field = self.field
        cdef Point* point = self.ledger.point(serial)
        cdef Frame* frame = self.ledger.frame(point.frame)
        cdef float w = point.w - field.width, h = point.h - field.height
        return Sighting(
            (point.x - frame.shift_x) * field.um_per_px,
            (point.y - frame.shift_y) * field.um_per_px,
            <float>1 / size_density(w * w + h * h, field.size_spread),
            field.P[24] * (<float>1.1 - point.score) / (point.score + <float>0.01),
            frame.time_s,
            point,
        )

    cdef float birth(self, Sighting* seen) noexcept nogil:
        cdef Field* field = self.field
        cdef float early = 1 + seen.point.frame
        return (field.P[22] + field.P[23] * edge(field, seen.point.x, seen.point.y, field.P[21]) + <float>1e-3 / (early * early * early * early)) / seen.clutter

    cdef int advance(self) except -1 nogil:
        cdef Field* field = self.field
        cdef Frame* frame = self.ledger.frame(self.now)
        cdef int count = frame.end - frame.first, row, column
        cdef Head* head
        cdef Tail* tail
        cdef Forecast* forecasts = <Forecast*>self.forecasts.resize(self.heads.size)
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
            head.misses += not head.covered
            if self.now - head.frame >= field.max_gap_frames or (column < 0 and (
                head.lost or head.misses > field.P[5] + field.P[6] * (head.count - 1)
            )):
                self.heads.remove(row)
        for column in range(count):
            tail = &tails[column]
            if tail.open and self.matcher.columns[column].row < 0:
                head = <Head*>self.heads.append()
                start(field, &head.cell, &tail.first)
                head.time_s, head.last, head.count, head.misses = frame.time_s, tail.serial, 1, 0
                head.frame = self.now
                head.odds = self.birth(&tail.first)
        self.now += 1
        return 0

    cdef int gather(self) except -1 nogil:
        cdef Frame* frame = self.ledger.frame(self.now)
        cdef Tail* tails = <Tail*>self.tails.resize(frame.end - frame.first + self.heads.size)
        cdef Site* sites = self.grid.reset(self.tails.size)
        cdef int count = frame.end - frame.first, i
        cdef int64_t after
        cdef Head* head
        for i in range(count):
            tails[i].serial = frame.first + i
            tails[i].open = True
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
            tails[i].alone = tails[i].rival = 0
            if tails[i].open:
                tails[i].birth = self.birth(&tails[i].first)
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
        cdef float x, y, reach, spread, cover
        cdef int i
        cdef bint waits = head.own != NONE and not tails[head.own].open
        forecast(ahead, &head.cell.motion, &field.gaits, min(frame.time_s - head.time_s, 100), field.noise_var)
        if waits and tails[head.own].serial < frame.end:
            return 0
        spread = sqrtf(expect(ahead, &x, &y))
        head.lost, head.covered = spread > field.P[7], False
        if head.frame == self.now - 1:
            head.exit = field.P[19] + field.P[20] * edge(field, x / field.um_per_px + frame.shift_x, y / field.um_per_px + frame.shift_y, field.P[21])
        reach = min(field.P[8] * spread + (field.P[11] if self.lookahead and head.count > 2 else field.P[9]), field.P[10])
        cover = field.P[12] + field.P[13] * min(spread, field.P[14])
        for i in range(self.grid.near(x, y, reach, reach)):
            tail = &tails[self.grid.found[i]]
            if tail.open and not waits and self.grid.found[i] != head.own:
                self.matcher.offer(row, self.grid.found[i], self.gain(head, ahead, tail))
            if tail.serial < frame.end and head.count > 2:
                head.covered |= (tail.first.x - x) * (tail.first.x - x) + (tail.first.y - y) * (tail.first.y - y) < cover * cover
        if head.own != NONE and not waits:
            self.matcher.offer(row, head.own, self.gain(head, ahead, &tails[head.own]))
        return 0

    cdef float gain(self, Head* head, Forecast* ahead, Tail* tail) noexcept nogil:
        cdef Field* field = self.field
        cdef Sighting* seen = &tail.first
        cdef Point* point = seen.point
        cdef Forecast later
        cdef Cell cell
        cdef float misses = head.misses + min(point.frame - self.now, point.misses), odds, chance, jump, fit
        cdef float step_s = min(seen.time_s - head.time_s, 100)
        cdef float longer = field.P[15] / (<float>1 + field.P[16] * misses)
        if point.frame == head.frame + 1:
            chance = <float>1 - field.P[15]
        elif misses == 0:
            chance = field.P[17]
        else:
            chance = field.P[15] / (<float>1 + field.P[16] * (misses - <float>1)) - longer
        if self.lookahead:
            longer *= field.P[18]
        odds = head.odds * chance / (head.odds * (head.exit + longer) + <float>1)
        if point.frame != self.now:
            forecast(&later, &head.cell.motion, &field.gaits, step_s, field.noise_var)
            ahead = &later
        jump = leap(field, &head.cell.motion, seen, step_s) / seen.clutter
        fit = (total(densities(ahead, seen.x, seen.y)) / seen.clutter + field.P[25] * jump) * resemblance(field, &head.cell.look, seen)
        if not self.lookahead:
            odds *= fit / (<float>1 + tail.birth)
            return logf(odds) if odds > 1 else 0
        if odds * (fit + field.P[28] * jump) < field.P[29] * tail.birth:
            return 0
        if tail.alone == 0:
            start(field, &cell, seen)
            tail.alone = self.follow(&cell, seen[0])
        cell = head.cell
        absorb(field, &cell, ahead, seen, step_s)
        return logf(min(odds * (fit * self.follow(&cell, seen[0]) + field.P[28] * jump * tail.alone) / (1 + tail.birth * tail.alone), 1e30) + 1e-30)

    cdef double follow(self, Cell* cell, Sighting seen) noexcept nogil:
        cdef Field* field = self.field
        cdef Forecast ahead
        cdef double likelihood = 1, time_s
        cdef float step_s
        cdef int _
        for _ in range(self.lookahead):
            if seen.point.guess == NONE:
                break
            time_s = seen.time_s
            seen = self.sight(seen.point.guess)
            step_s = min(seen.time_s - time_s, 100)
            forecast(&ahead, &cell.motion, &field.gaits, step_s, field.noise_var)
            likelihood *= absorb(field, cell, &ahead, &seen, step_s)
        return likelihood

    cdef void mark_sure(self) noexcept nogil:
        cdef Field* field = self.field
        cdef Pair* pairs = <Pair*>self.matcher.pairs.rows
        cdef Tail* tails = <Tail*>self.tails.rows
        cdef Tail* tail
        cdef Row* row
        cdef int p, r
        for p in range(self.matcher.pairs.size):
            row = &self.matcher.rows[pairs[p].row]
            if row.pair != p:
                tail = &tails[pairs[p].column]
                tail.rival = max(tail.rival, pairs[p].gain)
                if row.column >= 0:
                    tails[row.column].rival = max(tails[row.column].rival, pairs[p].gain)
        for r in range(self.heads.size):
            row = &self.matcher.rows[r]
            if row.column >= 0:
                tail = &tails[row.column]
                tail.first.point.sure = pairs[row.pair].gain > tail.rival + field.P[30]

    cdef void extend(self, Head* head, Forecast* ahead, Tail* tail) noexcept nogil:
        cdef Field* field = self.field
        cdef Point* point = tail.first.point
        cdef Point* before = self.ledger.point(head.last)
        cdef float calm, off
        cdef Motion* m = &ahead.motion
        if self.lookahead:
            before.next = tail.serial
        else:
            before.guess = tail.serial
            point.misses = min(head.misses, 1000)
            point.live_id = before.live_id if before.live_id != NONE else 0
            field.size_samples = min(field.size_samples + 1, 500)
            field.size_noise = max(0.01, field.size_noise + (min(((point.w - before.w) ** 2 + (point.h - before.h) ** 2) / 4, 6 * field.size_noise) - field.size_noise) / (field.size_samples + 10))
            if m.weight[0] > 0.5 and head.count > 2:
                off = ((tail.first.x - m.x) ** 2 + (tail.first.y - m.y) ** 2) / 2 / (m.along.value_var[0] + field.noise_var)
                field.noise_samples = min(field.noise_samples + 1, 500)
                field.noise_var = max(0.01, field.noise_var * (1 + (min(off * field.P[32], 4) - 1) / (field.noise_samples + 30)))
        head.odds = min(head.odds * absorb(field, &head.cell, ahead, &tail.first, min(tail.first.time_s - head.time_s, 100)) * (<float>1 if head.frame == self.now - 1 else field.P[17]), <float>1e6)
        head.odds = max(head.odds, <float>1e-3)
        head.time_s, head.last, head.misses, head.frame = tail.first.time_s, tail.serial, 0, self.now
        head.count = min(head.count + 1, 1000)
