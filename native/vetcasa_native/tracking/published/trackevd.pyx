"""SpermTrack-EVD, which is Deep OC-SORT (Maggiolino et al., 2023): OC-SORT with appearance."""

cimport cython
from libc.math cimport sqrtf
from libc.string cimport memcpy, memset

from vetcasa_native.tracking.assignment cimport Pair
from vetcasa_native.tracking.published.ocsort cimport OcSort
from vetcasa_native.tracking.published.overlap cimport Track
from vetcasa_native.tracking.table cimport Table

cdef float MEMORY = 0.95  # the share of its appearance that a track keeps at a sure detection
cdef float APPEARANCE_WEIGHT = 0.75, MAX_LEAD = 0.5


cdef struct TopTwo:
    float first, second


cdef inline float lead(TopTwo top) noexcept nogil:
    return min(top.first - top.second, MAX_LEAD)


cdef inline void rank(TopTwo* top, float value) noexcept nogil:
    top.first, top.second = max(top.first, value), max(top.second, min(top.first, value))


cdef inline float* appearance(Track* track) noexcept nogil:
    """The vector lies just after the track, in the same row of the table."""
    return <float*>(track + 1)


@cython.final
cdef class TrackEvd(OcSort):
    cdef Table vectors, similarities, tops
    cdef int width

    def __init__(self, double fps, int width):
        super().__init__(fps)
        self.width = width
        # Whole pairs of floats keep each row aligned for the track's 64-bit fields.
        self.tracks = Table(sizeof(Track) + (width + width % 2) * sizeof(float))
        self.vectors = Table(width * sizeof(float))
        self.similarities, self.tops = Table(sizeof(float)), Table(sizeof(TopTwo))

    @property
    def min_score(self):
        """Detections below this score are never matched, so their vectors are not read."""
        return self.min_birth_score

    def describe(self, const float[:, ::1] vectors not None):
        """Give the unit appearance vector of each detection of the next frame."""
        if vectors.shape[1] != self.width:
            raise ValueError(f"the vectors must hold {self.width} numbers")
        self.claim()
        try:
            self.vectors.resize(vectors.shape[0])
            if vectors.shape[0]:
                memcpy(self.vectors.rows, &vectors[0, 0], vectors.nbytes)
        finally:
            self.busy = False

    cdef int associate(self) except -1 nogil:
        if self.vectors.size != self.count:
            with gil:
                raise ValueError("describe each detection before the update")
        return OcSort.associate(self)

    cdef int reweigh(self) except -1 nogil:
        """Adaptive weighting: appearance counts for more where it singles out one partner."""
        if self.recovering:
            return 0
        cdef Pair* pairs = <Pair*>self.matcher.pairs.rows
        cdef float* similarities = <float*>self.similarities.resize(self.matcher.pairs.size)
        cdef TopTwo* of_track = <TopTwo*>self.tops.resize(self.tracks.size + self.count)
        cdef TopTwo* of_detection = of_track + self.tracks.size
        cdef float* remembered
        cdef float* seen
        cdef float similarity
        cdef int p, i
        memset(of_track, 0, self.tops.size * sizeof(TopTwo))
        for p in range(self.similarities.size):
            remembered, seen = appearance(self.track(pairs[p].row)), self.vector(pairs[p].column)
            similarity = 0
            for i in range(self.width):
                similarity += remembered[i] * seen[i]
            similarities[p] = max(similarity, 0)
            rank(&of_track[pairs[p].row], similarities[p])
            rank(&of_detection[pairs[p].column], similarities[p])
        for p in range(self.similarities.size):
            pairs[p].gain += similarities[p] * (
                APPEARANCE_WEIGHT
                + (lead(of_track[pairs[p].row]) + lead(of_detection[pairs[p].column])) / 2
            )
        return 0

    cdef void start(self, Track* track, int detection) noexcept nogil:
        OcSort.start(self, track, detection)
        memcpy(appearance(track), self.vector(detection), self.vectors.row_bytes)

    cdef void correct(self, Track* track, int detection) noexcept nogil:
        """Dynamic appearance: the less sure a detection, the less it changes what is remembered."""
        cdef float trust = (self.detections[detection].score - self.min_birth_score)
        cdef float share = (1 - MEMORY) * trust / (1 - self.min_birth_score), length = 1e-12
        cdef float* remembered = appearance(track)
        cdef float* seen = self.vector(detection)
        cdef int i
        OcSort.correct(self, track, detection)
        for i in range(self.width):
            remembered[i] += share * (seen[i] - remembered[i])
            length += remembered[i] * remembered[i]
        length = sqrtf(length)
        for i in range(self.width):
            remembered[i] /= length

    cdef inline float* vector(self, int detection) noexcept nogil:
        return <float*>self.vectors.rows + detection * self.width
