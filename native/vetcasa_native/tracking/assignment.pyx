"""Exact assignment on a sparse graph: the pairs of greatest total gain, each end used once.

Shortest augmenting paths with column prices, as in Jonker and Volgenant's method. A search
spreads only through contested pairs, so it never leaves its own group of neighbours, and a
row whose best column is free needs none.
"""

cimport cython

from vetcasa_native.tracking.table cimport Table


cdef struct Entry:
    double distance
    int column


cdef inline int push(Table heap, double distance, int column) except -1 nogil:
    heap.append()
    cdef Entry* entries = <Entry*>heap.rows
    cdef Py_ssize_t at = heap.size - 1
    while at and entries[(at - 1) // 2].distance > distance:
        entries[at] = entries[(at - 1) // 2]
        at = (at - 1) // 2
    entries[at].distance, entries[at].column = distance, column
    return 0


cdef inline Entry pop(Table heap) noexcept nogil:
    cdef Entry* entries = <Entry*>heap.rows
    cdef Entry nearest = entries[0], last = entries[heap.size - 1]
    cdef Py_ssize_t at = 0, child = 1
    heap.size -= 1
    while child < heap.size:
        if child + 1 < heap.size and entries[child + 1].distance < entries[child].distance:
            child += 1
        if entries[child].distance >= last.distance:
            break
        entries[at] = entries[child]
        at, child = child, 2 * child + 1
    entries[at] = last
    return nearest


@cython.final
cdef class Matcher:
    """`reset`, `offer` each row's pairs together, `solve`, then read `rows` and `columns`."""

    def __cinit__(self):
        self.pairs, self.heap = Table(sizeof(Pair)), Table(sizeof(Entry))
        self.row_table, self.column_table = Table(sizeof(Row)), Table(sizeof(Column))
        self.visited = Table(sizeof(int))

    cdef int reset(self, Py_ssize_t rows, Py_ssize_t columns) except -1 nogil:
        cdef Py_ssize_t i
        self.pairs.resize(0)
        self.rows = <Row*>self.row_table.resize(rows)
        self.columns = <Column*>self.column_table.resize(columns)
        for i in range(rows):
            self.rows[i] = Row(0, 0, -1, -1)
        for i in range(columns):
            self.columns[i] = Column(-1, 0, 0, -1, -1, -1)
        return 0

    cdef int offer(self, int row, int column, float gain) except -1 nogil:
        """Leaving both ends free gains 0, so a pair that gains no more is ignored."""
        if gain > 0:
            if self.rows[row].end == 0:
                self.rows[row].first = self.pairs.size
            (<Pair*>self.pairs.append())[0] = Pair(row, column, gain)
            self.rows[row].end = self.pairs.size
        return 0

    cdef int solve(self) except -1 nogil:
        cdef Pair* pairs = <Pair*>self.pairs.rows
        cdef Row* row
        cdef int r, p, best
        for r in range(self.row_table.size):
            row = &self.rows[r]
            best = row.first
            for p in range(row.first + 1, row.end):
                if pairs[p].gain > pairs[best].gain:
                    best = p
            if row.end and self.columns[pairs[best].column].row < 0:
                row.pair, row.column = best, pairs[best].column
                self.columns[row.column].row = r
        for r in range(self.row_table.size):
            # A row that a search has displaced is free by choice, and its own search ends at once.
            if self.rows[r].end and self.rows[r].pair < 0:
                self.augment(r)
        return 0

    cdef int augment(self, int start) except -1 nogil:
        """Add a row along the cheapest path, which ends at a free column or by freeing a row."""
        cdef Pair* pairs = <Pair*>self.pairs.rows
        cdef Column* column
        cdef Entry nearest
        cdef int r = start, p, end_column = -1, end_row = start
        cdef double base = 0, shortest = 0, distance
        self.heap.size = self.visited.size = 0
        while r >= 0:
            if base < shortest:
                shortest, end_row, end_column = base, r, -1
            for p in range(self.rows[r].first, self.rows[r].end):
                column = &self.columns[pairs[p].column]
                distance = base + column.price - pairs[p].gain
                if distance >= shortest or column.settled == start:
                    continue
                if column.reached != start or distance < column.distance:
                    column.reached, column.distance, column.via = start, distance, p
                    if column.row < 0:
                        shortest, end_column = distance, pairs[p].column
                    else:
                        push(self.heap, distance, pairs[p].column)
            r = -1
            while r < 0 and self.heap.size:
                nearest = pop(self.heap)
                if nearest.distance >= shortest:
                    break
                column = &self.columns[nearest.column]
                if column.settled != start:
                    column.settled, r = start, column.row
                    (<int*>self.visited.append())[0] = nearest.column
                    base = nearest.distance + pairs[self.rows[r].pair].gain - column.price

        for p in range(self.visited.size):
            column = &self.columns[(<int*>self.visited.rows)[p]]
            column.price += shortest - column.distance
        if end_column < 0:
            end_column = self.rows[end_row].column
            self.rows[end_row].pair = self.rows[end_row].column = -1
        while end_column >= 0:
            column = &self.columns[end_column]
            r = column.row = pairs[column.via].row
            self.rows[r].pair = column.via
            self.rows[r].column, end_column = end_column, self.rows[r].column
        return 0


def assign(const float[:, ::1] gains):
    """The column chosen for each row of a dense table of gains, or -1."""
    cdef Matcher matcher = Matcher()
    cdef int row, column
    matcher.reset(gains.shape[0], gains.shape[1])
    for row in range(gains.shape[0]):
        for column in range(gains.shape[1]):
            matcher.offer(row, column, gains[row, column])
    matcher.solve()
    return [matcher.rows[row].column for row in range(gains.shape[0])]
