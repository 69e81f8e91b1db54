import cv2
import numpy as np
import pytest

import vetcasa
from vetcasa.core.notices import CONCENTRATION
from vetcasa.profiles import load_species
from vetcasa.quality.head_size import measure_head_px
from vetcasa.quality.scale import SCALED_VALUES, check_head_length
from vetcasa.simulation import simulate_field
from vetcasa.simulation.optics import CONTRASTS

LIVESTOCK = ("bull", "boar", "ram", "goat", "rabbit")


def simulated(species, um_per_px, **options):
    size_px = round(260 / um_per_px), round(220 / um_per_px)
    scene = simulate_field(
        species, cells=50, um_per_px=um_per_px, size_px=size_px, duration_s=0.01, **options
    )
    heads = scene.tracks().points
    return next(scene.frames()).pixels, np.column_stack([heads["x"], heads["y"]])


def judged(pixels, centres_px, species, um_per_px):
    """The length over the species' own, and what is withheld: None with no warning."""
    profile = load_species(species)
    length_um = um_per_px * measure_head_px(pixels, centres_px, profile.head_length_um / um_per_px)
    notices = check_head_length(length_um, len(centres_px), um_per_px, profile)
    return length_um / profile.head_length_um, next((each.withheld for each in notices), None)


@pytest.mark.parametrize("count", [40, pytest.param(400, marks=pytest.mark.slow)])
def test_a_scale_that_is_1_4_times_off_is_caught_in_every_contrast(count):
    ratios, alarms, misses, withheld = [], 0, 0, 0
    for seed in range(count):
        species, um_per_px = LIVESTOCK[seed % 5], np.random.default_rng(seed).uniform(0.5, 1.3)
        scene = simulated(species, um_per_px, contrast=CONTRASTS[seed % 4], seed=seed)
        ratio, lost = judged(*scene, species, um_per_px)
        ratios.append(ratio)
        alarms, withheld = alarms + (lost is not None), withheld + bool(lost)
        misses += sum(judged(*scene, species, um_per_px * e)[1] is None for e in (1 / 1.4, 1.4))
    print(
        f"\n{count} fields read {np.mean(ratios):.3f} ± {np.std(ratios):.3f} of the truth. False "
        f"alarms: {alarms}, of which {withheld} withhold. Missed of {2 * count}: {misses}"
    )
    assert np.mean(ratios) == pytest.approx(1, abs=0.04)
    assert alarms <= 0.03 * count
    assert withheld <= 0.005 * count
    assert misses <= 0.05 * 2 * count


@pytest.mark.parametrize(
    ("error", "withheld"),
    [
        (0.9, None),
        (1.1, None),
        (0.52, SCALED_VALUES),
        (0.7, (CONCENTRATION,)),
        (1.45, (CONCENTRATION,)),
        (0.3, SCALED_VALUES),
        (2.8, SCALED_VALUES),
    ],
)
def test_a_larger_error_withholds_more(error, withheld):
    assert judged(*simulated("bull", 0.7), "bull", 0.7 * error)[1] == withheld


@pytest.mark.parametrize(("error", "noticed"), [(0.5, True), (0.8, False), (1.3, False), (2, True)])
@pytest.mark.parametrize("species", ["dog", "stallion"])
def test_smaller_heads_show_the_wrong_objective(species, error, noticed):
    scene = simulated(species, 0.6, contrast="negative-phase", seed=1)
    assert (judged(*scene, species, 0.6 * error)[1] is not None) == noticed


@pytest.mark.parametrize("error", [0.5, 1])
@pytest.mark.parametrize("species", ["stallion", "human"])
def test_small_heads_under_the_wrong_objective_give_no_concentration(species, error, tmp_path):
    look = {"um_per_px": 0.8, "size_px": (280, 224), "contrast": "negative-phase"}
    for frame in simulate_field(species, cells=40, fps=30, duration_s=1, seed=5, **look).frames():
        cv2.imwrite(str(tmp_path / f"{frame.index}.png"), frame.pixels)
    result = vetcasa.analyze(tmp_path, species=species, um_per_px=0.8 * error, fps=30)
    found = [notice for notice in result.warnings if notice.code == "wrong_scale"]
    assert [notice.withheld for notice in found] == [(CONCENTRATION,)] * (error != 1)
    assert all("progressive motility is too low: do not use" in n.message for n in found)
    assert all("Check the species" in n.message for n in found)


def test_the_length_does_not_depend_on_polarity_depth_or_direction():
    pixels, centres_px = simulated("bull", 0.8)
    plain = measure_head_px(pixels, centres_px, 12)
    assert measure_head_px(255 - pixels, centres_px, 12) == pytest.approx(plain, rel=0.02)
    assert measure_head_px(16 * pixels.astype(np.uint16), centres_px, 12) == pytest.approx(plain)
    assert measure_head_px(pixels.T, centres_px[:, ::-1], 12) == pytest.approx(plain, rel=0.02)


def test_no_heads_give_no_length():
    pixels, centres_px = simulated("bull", 0.8)
    assert measure_head_px(pixels, centres_px[:4], 12) is None
    assert measure_head_px(np.full_like(pixels, 90), centres_px, 12) is None


@pytest.mark.parametrize("error", [0.5, 1 / 1.4, 1, 1.4, 2])
@pytest.mark.parametrize(
    ("pattern", "um_per_px"), [("stills/*0.jpg", 1), ("close/*0.jpg", 0.3), ("dense/*0.jpg", 1)]
)
def test_a_wrong_scale_is_noticed_on_real_bull_heads(data, pattern, um_per_px, error):
    paths = list((data / "bull").glob(pattern))
    assert paths
    for path in paths:
        pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        centres_px = np.loadtxt(path.with_suffix(".txt"))[:, 1:3] * pixels.shape[::-1]
        assert (judged(pixels, centres_px, "bull", um_per_px * error)[1] is None) == (error == 1)
