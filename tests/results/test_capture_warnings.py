from dataclasses import replace

import numpy as np
import pytest

from tests.release.records import NOON, swimming
from vetcasa.core.measures import Grade
from vetcasa.results.capture_warnings import check_fields
from vetcasa.results.sample import FieldEntry


def entries(count, **fields):
    return [
        FieldEntry(
            number=n, captured_at=NOON, since_loading_s=10 * n, um_per_px=1, fps=60, **fields
        )
        for n in range(1, count + 1)
    ]


def with_motile(field, motile):
    windows = field.motility.windows.copy()
    windows["grade"] = np.where(np.arange(len(windows)) < motile, Grade.RAPID, Grade.STATIC)
    return replace(field, motility=replace(field.motility, windows=windows))


@pytest.fixture(scope="module")
def still():
    return swimming(0, 150)


def is_cooling(field, counts):
    fields = [with_motile(field, count) for count in counts]
    return "cooling" in [notice.code for notice in check_fields(entries(len(fields)), fields)]


def test_a_fall_in_motility_is_flagged_and_a_rise_is_not(still):
    assert is_cooling(still, [120, 112, 105, 98, 90])
    assert not is_cooling(still, [90, 98, 105, 112, 120])
    assert not is_cooling(still, [150] * 5)


def test_a_steady_sample_is_seldom_flagged(still):
    draws = np.random.default_rng(0).binomial(150, 0.7, (400, 5))
    assert sum(is_cooling(still, counts) for counts in draws) <= 6


def test_dropped_frames_are_told_when_they_are_many(still):
    for dropped, expected in ((1, []), (5, ["frames_dropped"])):
        notices = check_fields(entries(1, dropped_frames=dropped), [still])
        assert [notice.code for notice in notices] == expected
