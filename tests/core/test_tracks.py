import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.core.tracks import POINT, Tracks


@given(st.lists(st.integers(0, 9000), max_size=8))
def test_chunks_return_every_point_and_never_split_a_frame(cells_per_frame):
    points = np.zeros(sum(cells_per_frame), POINT)
    points["frame"] = np.repeat(np.arange(len(cells_per_frame)), cells_per_frame)
    points["track"] = np.arange(len(points)) % 7 + 1
    tracks = Tracks()
    tracks.append(points[points["frame"] < 2])
    tracks.append(points[points["frame"] >= 2])

    frames = [frame for chunk in tracks.chunks() for frame in np.unique(chunk["frame"])]
    assert frames == sorted(set(points["frame"]))
    assert np.array_equal(tracks.points, points)
    assert len(tracks) == min(len(points), 7)
    assert [set(track["track"]) for track in tracks] == [{n + 1} for n in range(len(tracks))]
