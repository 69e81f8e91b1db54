import numpy as np
from scipy.spatial import KDTree

from tests.motility.scenes import dead, field_of, swimmers, times
from tests.station.benches import analyzer, with_fields
from vetcasa.core.tracks import POINT
from vetcasa.results.entered import Mark
from vetcasa.results.fields.marks import _tracks_at, carry_marks


def test_corrections_follow_their_cells_into_a_new_analysis():
    rng, t = np.random.default_rng(0), times(1, 60)
    static = dead(rng, t, 6)
    passing = static[0].mean() + 100 * (t - 0.5)[None]
    paths = np.r_[static, swimmers(rng, t, 6, (20, 40))]
    before = field_of(paths[:-1], 60)
    # The new analysis numbers the cells backwards, loses the second, and finds two more.
    after = field_of(np.r_[np.delete(paths, 1, axis=0)[::-1], passing], 60)
    points = after.observation.tracks.points
    x, y = points[points["track"] == 1][["x", "y"]][0].tolist()
    still_missed = Mark(kind="missed", x=1, y=1)
    marks = [*(Mark(kind="false", track=n) for n in (1, 2, 7)), Mark(kind="missed", x=x, y=y)]
    carried = carry_marks([*marks, still_missed], before, after)
    assert carried == (Mark(kind="false", track=6), Mark(kind="false", track=11), still_missed)


def test_analysing_again_keeps_the_corrections(tmp_path):
    with analyzer(tmp_path) as running:
        station = running.station
        sample = with_fields(station)
        tracks = np.unique(station.review.field(sample, 1).motility.windows["track"])[:5].tolist()
        marks = [*(Mark(kind="false", track=n) for n in tracks), Mark(kind="missed", x=9, y=9)]
        station.mark(sample, 1, marks)
        first = station.finish(sample)
        again = station.reanalyse(sample, "check")
    assert again.fields[0].marks == tuple(marks) and again.values == first.values


def test_each_point_gets_the_nearest_track_in_its_own_frame():
    rng, both = np.random.default_rng(0), np.zeros((2, 600), POINT)
    both["x"], both["y"] = rng.uniform(-20, 80, (2, 2, 600))
    both["frame"], both["track"] = rng.integers(0, 6, (2, 600)), np.arange(1, 601)
    mine, theirs = (np.c_[each["x"], each["y"], 100 * each["frame"]] for each in both)
    nearest = KDTree(theirs).query(mine, distance_upper_bound=6)[1]
    assert _tracks_at(*both, 6).tolist() == ((nearest + 1) % 601).tolist()
    assert not _tracks_at(both[0], both[1][:0], 6).any()
