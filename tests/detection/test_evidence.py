import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.core.tracks import POINT, Tracks
from vetcasa.detection.evidence import TrackEvidence, logit, weigh

THRESHOLDS = {"sperm": 0.4, "still": 0.7, "still_at_edge": 0.85, "small_head": 0.8}


def evidence_of(score, *, x=100, step_px=0, opinion=np.nan):
    points = np.zeros(20, POINT)
    points[["track", "y", "w", "h", "score", "measured"]] = (1, 50, 9, 5, score, True)
    points["frame"] = np.arange(20)
    points["x"] = x + step_px * points["frame"]
    points[["score", "measured"]][5:8] = (0, False)
    return TrackEvidence.gather(Tracks(points), lambda p: np.full(len(p), opinion), (480, 640))


def counted(score, thresholds=THRESHOLDS, **track):
    return evidence_of(score, **track).is_sperm(thresholds)[1]


def test_only_a_still_near_miss_in_full_view_is_doubtful():
    tracks = [evidence_of(0.55), evidence_of(0.3), evidence_of(0.8), evidence_of(0.55, x=2)]
    assert [track.is_doubtful(THRESHOLDS)[1] for track in tracks] == [True, False, False, False]


def test_swimming_is_evidence_and_the_edge_is_doubt():
    assert counted(0.55, step_px=2) and not counted(0.3, step_px=2)
    assert counted(0.8) and not counted(0.55)
    assert counted(0.95, x=638) and not counted(0.8, x=638) and not counted(0.8, x=2)


def test_the_judge_can_turn_a_close_call_either_way():
    assert counted(0.6, opinion=5) and not counted(0.8, opinion=-5)


def test_a_model_with_one_threshold_holds_every_track_to_it():
    assert counted(0.55, x=2, thresholds={"sperm": 0.4})


@given(st.floats(3, 60))
def test_a_small_head_is_doubted_at_any_magnification(head_px):
    sizes = head_px * np.array([1, 1.1, 0.9, 1, 1, 0.82, 0.6])
    logits = logit(np.array([0.95] * 5 + [0.7, 0.7]))
    chances = weigh(logits, logits, sizes, THRESHOLDS)
    assert chances[5] == pytest.approx(0.7, abs=0.01) and chances[6] < 0.1


def test_a_few_heads_set_no_standard_of_size():
    logits = logit(np.array([0.95, 0.7]))
    assert weigh(logits, logits, np.array([20, 8]), THRESHOLDS)[1] == pytest.approx(0.7, abs=0.01)
