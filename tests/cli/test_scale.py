import json

import cv2
import numpy as np
import pytest

import vetcasa
from tests.cli.running import analyze, refusal, run
from vetcasa.simulation import simulate_field
from vetcasa.simulation.targets import render_micrometer


def printed(capfd, *arguments):
    assert run("scale", *arguments) == 0
    return capfd.readouterr().out


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("scale") / "field.mp4"
    simulate_field(cells=40, um_per_px=0.6, size_px=(400, 300), duration_s=0.4).write_video(path)
    return path


def test_a_real_micrometer(data, capfd):
    found = json.loads(printed(capfd, data / "micrometer/10x.png", "--json"))
    assert found["um_per_px"] == pytest.approx(1.293, rel=0.005)


def test_the_division_is_the_users(tmp_path, capfd):
    cv2.imwrite(str(path := tmp_path / "ruler.png"), render_micrometer(0.5))
    assert vetcasa.scale(path, division_um=20).um_per_px == pytest.approx(1, rel=0.005)
    assert "--um-per-px 0.5" in printed(capfd, path)
    assert "give no species" in refusal(capfd, "scale", path, "--species", "bull")
    assert refusal(capfd, "scale", path, "--division-um", 0).startswith("vetcasa: --division-um:")


@pytest.mark.parametrize("um_per_px", [0.15, 0.4, 1.2])
def test_heads_of_any_size_give_a_range_that_holds_the_truth(tmp_path, um_per_px):
    size_px = round(150 / um_per_px), round(120 / um_per_px)
    scene = simulate_field("boar", cells=25, um_per_px=um_per_px, size_px=size_px, duration_s=0.01)
    cv2.imwrite(str(path := tmp_path / "still.png"), next(scene.frames()).pixels)
    low, high = vetcasa.scale(path, species="boar").range_um_per_px
    assert low < um_per_px < high < 1.8 * low


def test_an_estimate_says_that_it_is_no_calibration(clip, capfd):
    assert "not a calibration" in printed(capfd, clip, "--species", "bull")
    found = json.loads(printed(capfd, clip, "--species", "bull", "--json"))
    assert found["um_per_px"] == pytest.approx(0.6, rel=0.17)
    assert "not a calibration" in found["caveat"]


def test_each_refusal_names_the_way_on(clip, tmp_path, capfd):
    assert "vetcasa scale" in refusal(capfd, "analyze", clip, "--species=bull", "--out", tmp_path)
    assert "--species" in refusal(capfd, "scale", clip)
    cv2.imwrite(str(blank := tmp_path / "blank.png"), np.full((200, 300), 120, np.uint8))
    assert "blank.png: shows fewer than" in refusal(capfd, "scale", blank, "--species", "bull")
    assert "absent.png" in refusal(capfd, "scale", tmp_path / "absent.png")


def test_every_result_has_the_head_length_beside_the_species_own(clip, tmp_path, capfd):
    result = analyze(tmp_path, clip, "--species", "bull", "--um-per-px", 0.6)
    length_um = result["measured_head_length_um"]
    assert length_um == result["fields"][0]["measured_head_length_um"]
    assert length_um == pytest.approx(9.5, rel=0.17)
    assert f"{length_um:.1f} µm  (the species has 9.5 µm)" in capfd.readouterr().out


@pytest.mark.parametrize("error", [0.7, 1, 1.4])
@pytest.mark.parametrize(
    ("clip", "species", "um_per_px"),
    [
        ("bull/dense", "bull", 1),
        ("bull/close", "bull", 0.3),
        ("negative-phase/clip.mp4", "boar", 0.7),
    ],
)
def test_a_real_clip_at_a_wrong_scale_is_flagged(data, clip, species, um_per_px, error):
    result = vetcasa.analyze(data / clip, species=species, um_per_px=um_per_px * error, fps=25)
    assert any(notice.code == "wrong_scale" for notice in result.warnings) == (error != 1)
