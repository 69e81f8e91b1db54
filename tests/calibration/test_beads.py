import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vetcasa.calibration.beads import find_beads
from vetcasa.core.errors import InputError
from vetcasa.simulation.targets import render_beads


@settings(max_examples=25)
@given(st.integers(0, 900), st.floats(0.3, 1.3), st.floats(1, 8), st.integers(0, 1000))
def test_the_count_is_within_two_percent(per_mm2, um_per_px, noise_grey, seed):
    count = round(per_mm2 * 0.3072 * um_per_px**2)
    picture = render_beads(count, um_per_px=um_per_px, noise_grey=noise_grey, seed=seed)
    assert len(find_beads(picture, um_per_px=um_per_px)) == pytest.approx(count, rel=0.02, abs=0.5)


def test_touching_beads_count_one_each_and_dirt_does_not_count():
    centres = [(40, 40), (48, 40), (100, 30), (108, 30), (104, 37), (30, 150), (90, 120)]
    picture = np.full((240, 320), 180, np.uint8)
    for centre in centres:
        cv2.circle(picture, centre, 4, 60, -1)
    cv2.circle(picture, (230, 120), 25, 90, -1)
    cv2.circle(picture, (160, 200), 1, 120, -1)
    found = find_beads(cv2.GaussianBlur(picture, (0, 0), 1), um_per_px=0.5)
    assert len(found) == len(centres)
    assert np.abs(found[:, None] - 0.5 - centres).max(axis=2).min(axis=0).max() < 2


def test_beads_too_small_to_see_are_refused():
    with pytest.raises(InputError, match="another objective"):
        find_beads(render_beads(5), um_per_px=3)
