import av
import cv2
import numpy as np
import pytest

from tests.motility.scenes import filmed
from vetcasa.core.tracks import Tracks
from vetcasa.pipeline.measuring import measure_field
from vetcasa.profiles import load_species
from vetcasa.reporting.drawing import LEGEND_PX, Painter, legend, write_picture
from vetcasa.reporting.overlay import write_overlay
from vetcasa.simulation import simulate_field

BULL = load_species("bull")


@pytest.fixture(scope="module")
def scene():
    return simulate_field(cells=25, motile_fraction=0.5, duration_s=0.5, size_px=(320, 241))


def colourfulness(image):
    return np.ptp(image, axis=2)


def test_each_head_is_ringed_in_its_grades_colour_and_left_clear(scene):
    field = measure_field(filmed(scene), BULL)
    points = field.observation.tracks.points
    now = points["frame"] == 0
    image = Painter(field, (1280, 1280)).paint(next(scene.frames()).pixels, points[now], points)
    rows, columns = np.indices((image.shape[0] - LEGEND_PX, image.shape[1]))
    for head, motile in zip(points[now], scene.motile[now], strict=True):
        away_px = np.hypot(columns / 4 - head["x"], rows / 4 - head["y"])
        assert not colourfulness(image[:-LEGEND_PX])[away_px < 3.5].any()
        ring = image[:-LEGEND_PX][(away_px < 8) & (colourfulness(image[:-LEGEND_PX]) > 100)]
        assert len(ring) > 20
        assert (np.median(ring[:, 1]) > 140) == motile  # only the red of a static cell lacks green


@pytest.mark.parametrize("tracks", [None, Tracks()], ids=["cells", "empty"])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_the_picture(tmp_path, scene, tracks, depth):
    options = {} if tracks is None else {"tracks": tracks}
    field = measure_field(filmed(scene, pixels=lambda p: p.astype(depth), **options), BULL)
    write_picture(tmp_path / "tracks.jpg", field)
    image = cv2.imread(str(tmp_path / "tracks.jpg"))
    assert image.shape == (964 + LEGEND_PX, 1280, 3)
    assert (colourfulness(image[: -2 * LEGEND_PX]) > 60).any() == (tracks is None)


def test_the_overlay_shows_every_frame_with_little_covered(tmp_path, scene):
    write_overlay(tmp_path / "overlay.mp4", measure_field(filmed(scene), BULL), scene.frames())
    with av.open(str(tmp_path / "overlay.mp4")) as container:
        assert container.streams.video[0].average_rate == 60
        images = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    assert len(images) == 30
    for image in images:
        assert 0.002 < (colourfulness(image[:-LEGEND_PX]) > 40).mean() < 0.05


@pytest.mark.parametrize("width_px", [600, 1280])
def test_the_legend_for_paper_is_large_and_whole(width_px):
    ink = legend(width_px, 2, scale=2.8).min(axis=2) > 200
    rows = np.flatnonzero(ink[: round(2.8 * LEGEND_PX)].any(axis=1))
    assert np.ptp(rows) * 76 / 1280 > 1.8  # millimetres, when printed
    assert not ink[:, -3:].any()
