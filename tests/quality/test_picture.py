import cv2
import numpy as np
import pytest

from tests.motility.scenes import filmed
from vetcasa.core.notices import CONCENTRATION, EVERYTHING, PROGRESSIVE_MOTILITY
from vetcasa.core.tracks import Tracks
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import load_species
from vetcasa.quality.detail import measure_detail
from vetcasa.quality.picture import MIN_SHARPNESS, SOFT_SHARPNESS
from vetcasa.simulation import simulate_field

NOWHERE = np.empty((0, 2))


@pytest.fixture(scope="module")
def scene():
    return simulate_field(duration_s=0.5, seed=1)


def faults(scene, **options):
    notices = measure_field(filmed(scene, **options), load_species("bull")).notices
    return [(notice.code, notice.withheld) for notice in notices]


def blurred(pixels, sigma_px):
    soft = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), sigma_px)
    return (soft + np.random.default_rng(0).normal(0, 2, soft.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    "contrast", ["positive-phase", "negative-phase", "bright-field", "dark-field"]
)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_good_picture_has_no_warning(contrast, seed):
    assert faults(simulate_field(duration_s=0.5, contrast=contrast, seed=seed)) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: 255 - pixels,
        lambda pixels: pixels // 2,
        lambda pixels: pixels.astype(np.uint16) * 16,
        lambda pixels: pixels.astype(np.uint16) * 257,
        lambda pixels: cv2.subtract(int(np.median(pixels)), pixels) * 2,
    ],
    ids=["inverted", "half as bright", "12 bits", "16 bits", "black background"],
)
def test_another_way_to_store_it_is_no_fault(scene, change):
    assert faults(scene, pixels=change) == []


@pytest.mark.parametrize(("sigma_px", "withheld"), [(3.2, ()), (5.5, EVERYTHING)])
def test_blur(scene, sigma_px, withheld):
    assert faults(scene, pixels=lambda p: blurred(p, sigma_px)) == [("out_of_focus", withheld)]


def test_blur_that_hides_every_cell_is_no_empty_field(scene):
    found = faults(scene, pixels=lambda pixels: blurred(pixels, 5), tracks=Tracks())
    assert ("out_of_focus", EVERYTHING) in found


@pytest.mark.parametrize("noise_grey", [0, 1, 8])
def test_an_empty_field_is_not_blurred(scene, noise_grey):
    grey = np.random.default_rng(0).normal(120, noise_grey, (480, 640)) + np.linspace(0, 30, 640)
    found = faults(scene, pixels=lambda _: grey.astype(np.uint8), tracks=Tracks())
    assert [code for code, _ in found] == ["no_cells"]


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_picture_gives_no_concentration(scene, level):
    found = faults(scene, pixels=lambda pixels: np.full_like(pixels, level), tracks=Tracks())
    assert ("badly_lit", (CONCENTRATION,)) in found


def test_an_eyepieces_dark_corners_spoil_only_the_concentration(scene):
    points = scene.tracks().points
    lit = np.hypot(*np.ogrid[-240:240, -320:320]) < 300
    visible = Tracks(points[np.hypot(points["x"] - 320, points["y"] - 240) < 300])
    found = faults(scene, pixels=lambda pixels: pixels * lit, tracks=visible)
    assert found == [("badly_lit", (CONCENTRATION,))]


@pytest.mark.parametrize(
    "level", [8, 300, np.linspace(40, 200, 640)], ids=["dim", "glaring", "uneven"]
)
def test_poor_light_that_hides_no_cell_is_only_noted(scene, level):
    def lit(pixels):
        return (pixels / np.median(pixels) * level).clip(0, 255).astype(np.uint8)

    assert faults(scene, pixels=lit) == [("badly_lit", ())]


@pytest.mark.parametrize("found", [True, False])
def test_cells_drowned_in_noise_give_no_concentration(scene, found):
    grain = np.random.default_rng(0).normal(0, 50, (480, 640))
    noisy = {"pixels": lambda pixels: (pixels + grain).clip(0, 255).astype(np.uint8)}
    withheld = dict(faults(scene, tracks=scene.tracks() if found else Tracks(), **noisy))
    assert CONCENTRATION in withheld["badly_lit"]


def test_black_bars_outside_the_counted_area_are_no_fault(scene):
    points = scene.tracks().points
    points["x"] += 200
    padded = {"pixels": lambda pixels: np.pad(pixels, ((0, 0), (200, 200)))}
    window = {"origin_px": (200, 0), "size_px": (640, 480)}
    assert faults(scene, tracks=Tracks(points), **padded, **window) == []


def test_a_rapid_flow_spoils_the_speeds():
    (fault,) = faults(simulate_field(drift_um_s=(70, 0), seed=1))
    assert fault[0] == "drifting"
    assert {PROGRESSIVE_MOTILITY, "vsl_um_s"} < set(fault[1])
    assert not {CONCENTRATION, "total_motility_pct"} & set(fault[1])


@pytest.mark.parametrize(
    ("pattern", "head_px"),
    [("bull/stills/*0.jpg", 9.5), ("bull/close/*0.jpg", 32), ("svia/frames/*01.jpg", 8.2)],
)
def test_real_pictures_are_sharp_until_blurred(data, pattern, head_px):
    pictures = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in data.glob(pattern)]
    assert pictures
    for pixels in pictures:
        assert measure_detail(pixels, NOWHERE, head_px).sharpness > SOFT_SHARPNESS
        soft = blurred(pixels, head_px / 2)
        assert measure_detail(soft, NOWHERE, head_px).sharpness < MIN_SHARPNESS
