from dataclasses import replace

import cv2
import numpy as np
import pytest

from vetcasa.capture import read_still
from vetcasa.core.records import Frame
from vetcasa.profiles import load_species
from vetcasa.quality.live import indicators
from vetcasa.simulation import simulate_field
from vetcasa.simulation.targets import render_micrometer

BULL = load_species("bull")


def meters(change=lambda pixels: pixels, **field):
    frames = simulate_field(**{"fps": 25, "duration_s": 0.44} | field).frames()
    changed = [replace(frame, pixels=change(frame.pixels)) for frame in frames]
    return indicators(changed, species=BULL, um_per_px=1)


def test_a_good_field_is_good_on_all_four():
    shown = meters()
    for part in (shown.focus, shown.light, shown.density, shown.drift):
        assert (part.good, part.remedy) == (True, "")
        assert 0 <= part.level <= 1


def test_the_focus_level_falls_with_blur():
    shown = [
        meters(lambda p, s=sigma: cv2.GaussianBlur(p, (0, 0), s), fps=2) for sigma in (0.1, 1, 2, 5)
    ]
    levels = [each.focus.level for each in shown]
    assert levels == sorted(set(levels), reverse=True)
    assert (shown[-1].focus.good, shown[-1].density.good) == (False, None)


@pytest.mark.parametrize("gain", [0.1, 3])
def test_too_little_or_too_much_light(gain):
    light = meters(lambda pixels: cv2.convertScaleAbs(pixels, alpha=gain), fps=2).light
    assert light.good is False and "lamp" in light.remedy


def test_a_crowded_field_asks_for_dilution():
    assert "Dilute a further 1+" in meters(cells=250, size_px=(320, 240)).density.remedy


def test_a_sparse_field_asks_for_less_dilution():
    assert "Dilute less" in meters(cells=2, size_px=(160, 120)).density.remedy


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("speed_um_s", [0, 8, 40])
def test_drift_is_read_past_swimmers_and_fixed_dirt(speed_um_s, seed):
    drift = meters(drift_um_s=(0.6 * speed_um_s, -0.8 * speed_um_s), seed=seed).drift
    assert int(drift.text.split()[0]) == pytest.approx(speed_um_s, abs=1)
    assert drift.good == (speed_um_s == 0)


def test_another_field_is_not_taken_for_drift():
    first, second = ([*simulate_field(seed=s, fps=25, duration_s=0.44).frames()] for s in (1, 2))
    shown = indicators(first[:6] + second[6:], species=BULL, um_per_px=1)
    assert shown.drift.good is None


def test_a_micrometer_can_be_focused_before_there_is_a_scale():
    sharp, blurred = (
        indicators([Frame(0, 0, render_micrometer(0.3, blur_px=b))], species=BULL, um_per_px=None)
        for b in (0.8, 4)
    )
    assert sharp.focus.level > blurred.focus.level
    assert sharp.density.good is sharp.drift.good is None


def test_a_black_picture_is_badly_lit_and_nothing_else():
    black = np.zeros((64, 64), np.uint8)
    shown = indicators([Frame(i, i / 25, black) for i in range(11)], species=BULL, um_per_px=1)
    assert (shown.light.good, shown.focus.good, shown.drift.good) == (False, None, None)


def test_density_on_real_bull_fields_is_within_a_fifth(data):
    for path in sorted((data / "bull/stills").glob("*.jpg"))[::10]:
        pixels = read_still(path)
        labelled = len(path.with_suffix(".txt").read_text().splitlines())
        text = indicators([Frame(0, 0, pixels)], species=BULL, um_per_px=1).density.text
        per_mm2 = int(text.split()[0].replace(",", ""))
        assert per_mm2 == pytest.approx(1e6 * labelled / pixels.size, rel=0.2)
