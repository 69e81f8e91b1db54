import numpy as np
import pytest

from tests.tracking.scenes import boxes, feed, follow, lattice
from vetcasa.tracking import create_tracker


def jitter(frames, seed=0, sigma=0.3):
    rng = np.random.default_rng(seed)
    return [np.add(centres, rng.normal(0, sigma, np.shape(centres))) for centres in frames]


@pytest.mark.parametrize("um_per_px", [0.2, 1, 2])
@pytest.mark.parametrize("fps", [25, 60, 200])
def test_a_fast_swinging_swimmer_is_one_track_at_any_rate_and_scale(fps, um_per_px):
    times_s = np.arange(fps) / fps
    path_um = np.c_[250 * times_s, 100 + 4 * np.sin(2 * np.pi * 11 * times_s)]
    dead_um = [[30, 112], [120, 88], [200, 110]]
    frames = [np.vstack([place, dead_um]) / um_per_px for place in path_um]
    tracks = list(follow(jitter(frames), fps=fps, um_per_px=um_per_px, side=9 / um_per_px))
    assert [track["measured"].sum() for track in tracks] == [fps] * 4
    assert sorted(np.ptp(track["x"]) * um_per_px > 10 for track in tracks) == [0, 0, 0, 1]


@pytest.mark.parametrize("degrees", [60, 90, 180])
@pytest.mark.parametrize("fps", [25, 100])
def test_cells_come_out_of_a_merged_crossing_as_they_went_in(degrees, fps):
    turn = np.exp(1j * np.radians(degrees))
    frames = []
    for along in 80 * np.arange(-fps, fps + 1) / fps:
        heads = np.array([along, along * turn]) + 200 + 200j
        heads = heads.mean(keepdims=True) if abs(heads[0] - heads[1]) < 5 else heads
        frames.append(np.c_[heads.real, heads.imag])
    tracks = list(follow(jitter(frames), fps=fps))
    assert [len(track) for track in tracks] == [len(frames)] * 2
    for track in tracks:
        assert abs(track["x"][0] + track["x"][-1] - 400) < 3
        assert abs(track["y"][0] + track["y"][-1] - 400) < 3


@pytest.mark.parametrize("fps", [25, 50, 200])
def test_dead_cells_that_flicker_stay_one_still_track_each(fps):
    rng, places = np.random.default_rng(1), lattice(36, pitch=25)
    frames, shown = [], np.ones(36, bool)
    for frame in range(4 * fps):
        frames.append(places[shown])
        shown = (rng.random(36) < np.where(shown, 0.8, 0.3)) | (frame < 3)
    tracks = list(follow(jitter(frames), fps=fps, score=0.7))
    assert len(tracks) == 36
    assert max(np.ptp(track["x"]) for track in tracks) < 3


def test_a_dead_cell_unseen_for_a_second_is_the_same_cell():
    frames = [lattice(9)[np.arange(9) != (4 if 30 <= n < 80 else -1)] for n in range(120)]
    assert [len(track) for track in follow(jitter(frames))] == [120] * 9


def test_a_gap_past_the_delay_is_not_closed():
    frames = [[] if 30 <= n < 300 else [50, 50] for n in range(330)]
    assert [len(track) for track in follow(frames)] == [30, 30]


def test_a_swimmer_passing_over_a_dead_cell_does_not_carry_it_off():
    swimmer = np.c_[np.arange(20, 180, 2.0), np.full(80, 101)]
    frames = [[place] if abs(place[0] - 100) < 6 else [place, [100, 100]] for place in swimmer]
    dead, alive = sorted(follow(jitter(frames)), key=lambda track: np.ptp(track["x"]))
    assert len(dead) == len(alive) == 80
    assert np.ptp(dead["x"]) < 4


@pytest.mark.parametrize(("score", "tracks"), [(0.25, 0), (0.6, 1)])
def test_a_lasting_object_counts_only_on_good_scores(score, tracks):
    assert len(follow([[50, 50]] * 400, score=score)) == tracks


def test_weak_detections_continue_a_good_track():
    tracker = create_tracker(fps=50, um_per_px=1)
    for frame in range(60):
        feed(tracker, [50 + frame, 50], score=0.22 if 20 <= frame < 35 else 0.9)
    (track,) = tracker.finish()
    assert track["measured"].sum() == 60


def test_true_time_steps_decide_between_neighbours():
    """In a column of swimmers 20 µm apart, the nominal step would pick the cell behind."""
    tracker = create_tracker(fps=50, um_per_px=1)
    column = np.c_[20.0 * np.arange(8), np.full(8, 50)]
    times_s = np.r_[0:20, 25:40] / 50
    ids = [feed(tracker, np.add(column, [200 * time_s, 0]), time_s=time_s) for time_s in times_s]
    assert (np.array(ids) == ids[0]).all()
    assert [len(track) for track in tracker.finish()] == [35] * 8


def test_the_pictures_movement_is_taken_out_and_the_tracks_keep_their_places():
    tracker = create_tracker(fps=50, um_per_px=1, registered=True)
    places, rng = lattice(16, pitch=12), np.random.default_rng(0)
    shifts = rng.normal(0, 8, (40, 2))
    for shift in shifts:
        feed(tracker, places + shift, offsets_px=np.full(16, complex(*shift)))
    tracks = list(tracker.finish())
    assert len(tracks) == 16
    assert all(np.ptp(track["x"] - shifts[:, 0]) < 1e-3 for track in tracks)


@pytest.mark.parametrize("drift_um_s", [(0, 0), (4, -2), (-18, 10)])
def test_drift_is_read_from_the_still_objects(drift_um_s):
    tracker, rng = create_tracker(fps=50, um_per_px=0.5), np.random.default_rng(0)
    own_um_s = np.where(np.arange(40)[:, None] % 2, [60, 0], 0)  # half swim, all the same way
    assert tracker.drift_um_s is None
    for frame in range(100):
        places_um = lattice(40) + (own_um_s + drift_um_s) * frame / 50
        feed(tracker, places_um / 0.5 + rng.normal(0, 0.4, (40, 2)))
    np.testing.assert_allclose(tracker.drift_um_s, drift_um_s, atol=0.7)


def test_drift_is_unknown_when_everything_swims():
    tracker = create_tracker(fps=50, um_per_px=1)
    for frame in range(50):
        feed(tracker, np.add(lattice(20), [2 * frame, 0]))
    assert tracker.drift_um_s is None


def test_a_knock_on_the_stage_breaks_no_track():
    places = lattice(100, pitch=22) + np.random.default_rng(0).uniform(-7, 7, (100, 2))
    tracks = list(follow(jitter([places + (n >= 30) * np.array([17, -12]) for n in range(60)])))
    assert [len(track) for track in tracks] == [60] * 100
    assert all(abs(track["x"][-1] - track["x"][0] - 17) < 2 for track in tracks)


def test_a_faint_fast_swimmer_is_picked_up_in_the_open():
    tracker = create_tracker(fps=25, um_per_px=1)
    corners = [[0, 0], [640, 480]]
    for frame in range(40):
        feed(tracker, corners + [[8 * frame, 240]] * (frame >= 20), score=0.45)
    assert sorted(map(len, tracker.finish())) == [20, 40, 40]


def test_weak_ends_are_trimmed_from_a_good_track():
    tracker = create_tracker(fps=50, um_per_px=1)
    for frame in range(60):
        feed(tracker, [50 + frame, 50], score=0.9 if 10 <= frame < 45 else 0.25)
    (track,) = tracker.finish()
    assert track["frame"].tolist() == list(range(10, 45))


def test_a_weak_still_track_is_not_stitched_to_a_far_cell():
    tracker = create_tracker(fps=60, um_per_px=1)
    for frame in range(80):
        centres = [[0, 0], [640, 480], [304, 200]] + [[300, 200]] * (frame < 30)
        centres += [[325, 210]] * (frame >= 48)
        scores = np.r_[0.9, 0.9, 0.9, [0.5] * (len(centres) - 3)]
        tracker.update(boxes(centres), scores)
    assert max(np.ptp(track["x"]) for track in tracker.finish()) == 0


def test_a_brief_second_peak_on_a_head_does_not_end_its_track():
    """The second peak lies on the cell's old course, just as the cell lurches ahead."""
    tracker, rng = create_tracker(fps=50, um_per_px=0.5), np.random.default_rng(0)
    for frame in range(60):
        path = [100 + frame + 5 * (frame >= 30), 200]
        centres = [[0, 0], [640, 480], path] + [[100 + frame, 200]] * (frame in (30, 31))
        centres = centres + rng.normal(0, 0.6, (len(centres), 2))
        tracker.update(boxes(centres), [0.9, 0.9, 0.9, 0.3][: len(centres)])
    assert [len(track) for track in tracker.finish()] == [60] * 3


def test_a_crowd_keeps_its_cells_ids_and_places_whatever_the_order_of_its_rows():
    """A crowd's points and tracks are stored in another order than they come in."""
    rng, tracker = np.random.default_rng(0), create_tracker(fps=50, um_per_px=1)
    starts = 24.0 * np.mgrid[:50, :50].reshape(2, -1).T
    steps, ids = rng.uniform(-0.2, 0.2, starts.shape), []
    scores = rng.uniform(0.8, 1, len(starts)).astype(np.float32)
    for frame in range(52):
        order = rng.permutation(len(starts))
        places, shift = (starts + frame * steps)[order], np.full(len(starts), 0.1j * frame)
        given = tracker.update(np.c_[places - 4, places + 4], scores[order], offsets_px=shift)
        ids.append(given[np.argsort(order)])
    assert (np.array(ids) == ids[0]).all() and len(set(ids[0])) == len(starts)
    points = tracker.finish().points
    cells = np.argsort(ids[0])[points["live_id"] - 1]
    assert len(points) == 52 * len(starts) and len(set(points["track"])) == len(starts)
    assert (points["score"] == scores[cells]).all()
    true = starts[cells] + points["frame"][:, None] * steps[cells]
    np.testing.assert_allclose(np.c_[points["x"], points["y"]], true, atol=1e-3)
