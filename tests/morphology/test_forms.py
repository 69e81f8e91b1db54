"""From pixels to each cell's form."""

import csv
from collections import Counter

import cv2
import numpy as np
import pytest

import vetcasa
from benchmarks.forms import real_cells
from tests.cli.running import refusal, run
from vetcasa.core.forms import DEFECTS, FIELD_FORMS, UNCLEAR
from vetcasa.core.records import Frame
from vetcasa.core.tracks import POINT, Tracks
from vetcasa.inference.bundle import BUILT_IN_FOLDER
from vetcasa.morphology.forms.model import FormModels
from vetcasa.morphology.forms.views import HEAD_ROW, VIEW_PX, VIEW_UM_PER_PX, Viewer
from vetcasa.morphology.forms.voting import FormVoter
from vetcasa.profiles import load_species
from vetcasa.reporting import summarise
from vetcasa.simulation import simulate_field

BOAR = load_species("boar")
DEFECTIVE = dict.fromkeys(DEFECTS, 0.04) | {"distal_droplet": 0.25}
BENCH = {"um_per_px": 0.7, "size_px": (480, 360), "contrast": "negative-phase", "fps": 30}


def drawn(angle, um_per_px, sign=1, bead_um=None):
    """A cell whose head is in the middle of 120 µm, with its tail at `angle`."""
    picture, way = np.zeros((1200, 1200), np.float32), 10 * np.array([np.cos(angle), np.sin(angle)])

    def at(distance_um):
        return np.rint(600 + distance_um * way).astype(int).tolist()

    cv2.line(picture, at(0), at(44), 25, 4)
    cv2.line(picture, at(0), at(15), 45, 8)
    cv2.ellipse(picture, at(0), (43, 22), np.degrees(angle), 0, 360, 80, -1)
    if bead_um:
        cv2.circle(picture, at(bead_um), 11, 80, -1)
    side = round(120 / um_per_px)
    small = cv2.resize(
        cv2.GaussianBlur(picture, (0, 0), 5), (side, side), interpolation=cv2.INTER_AREA
    )
    return (120 + sign * small).astype(np.uint8), np.full((1, 2), side / 2, np.float32)


@pytest.mark.parametrize("um_per_px", [0.17, 0.4, 0.7, 1.1])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_view_is_the_same_at_any_angle_scale_and_contrast(um_per_px, sign):
    for angle in np.random.default_rng(0).uniform(0, 2 * np.pi, 3):
        viewer = Viewer(*drawn(angle, um_per_px, sign, bead_um=14), 8.7, um_per_px)
        assert abs(np.angle(viewer.directions[0, 0] / np.exp(1j * angle))) < 0.2
        (view,) = viewer.views(np.arange(1), viewer.directions[:, 0])
        below = view[HEAD_ROW + 9 :]
        row, column = np.unravel_index(below.argmax(), below.shape)
        assert row + 9 == pytest.approx(14 / VIEW_UM_PER_PX, abs=1.6)
        assert column == pytest.approx(VIEW_PX / 2, abs=3.5)


@pytest.mark.parametrize(
    ("beaded", "form"), [({0}, "normal"), ({1}, "normal"), (range(9), "distal_droplet")]
)
def test_a_droplet_is_in_every_view_and_a_passing_speck_is_not(beaded, form):
    voter, points = FormVoter(FormModels("cpu").get(), BOAR, 0.7), np.zeros(8, POINT)
    points["frame"], points["track"], points["live_id"] = range(8), 1, 5
    for index in range(8):
        pixels, centre = drawn(1, 0.7, bead_um=14 * (index in beaded))
        voter.observe(Frame(index, index / 10, pixels), centre, np.array([5], np.int32))
    assert voter.forms(Tracks(points)).tolist() == [(1, FIELD_FORMS.index(form))]


def test_a_cell_whose_midpiece_is_out_of_the_picture_is_unclear():
    pixels, centre = drawn(0, 0.7)
    odds, _ = FormModels("cpu").get().look(pixels[:, :100], centre, BOAR, 0.7)
    assert FIELD_FORMS[odds.argmax()] == UNCLEAR


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    field = simulate_field("boar", cells=70, duration_s=0.6, defects=DEFECTIVE, seed=4, **BENCH)
    field.write_video(path := tmp_path_factory.mktemp("forms") / "field.mp4")
    return field, path


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_detect_names_the_form_of_each_track_and_of_each_cell_in_a_still(filmed, tmp_path):
    (field, clip), still, out = filmed, tmp_path / "still.png", tmp_path / "found.csv"
    cv2.imwrite(str(still), next(field.frames()).pixels)
    cv2.imwrite(str(empty := tmp_path / "empty.png"), np.full((200, 200), 90, np.uint8))
    options = ("--species", "boar", "--um-per-px", 0.7, "--out", out)
    assert run("detect", clip, still, empty, *options, "--forms") == 0
    rows, points = rows_of(out), field.tracks().points
    assert {row["form"] for row in rows} <= set(FIELD_FORMS)
    first = points["frame"] == 0
    places, truth = (points["x"] + 1j * points["y"])[first], field.forms[first]
    for source in (clip, still):
        outcomes = Counter()
        for row in rows:
            if (row["source"], row["frame"], row["class"]) == (str(source), "0", "sperm"):
                nearest = np.abs(places - complex(float(row["x"]), float(row["y"]))).argmin()
                known = {FIELD_FORMS[truth[nearest]]: "right", UNCLEAR: UNCLEAR}
                outcomes[known.get(row["form"], "wrong")] += 1
        assert outcomes["right"] > (0.75 if source == clip else 0.6) * outcomes.total()
        assert outcomes["wrong"] < 0.1 * outcomes.total()
    assert run("detect", still, *options) == 0
    assert "form" not in rows_of(out)[0]


def test_analyze_proposes_shares_and_each_tracks_form(filmed, tmp_path, capfd):
    field, clip = filmed
    assert run("analyze", clip, "--species", "boar", "--um-per-px", 0.7, "--out", tmp_path) == 0
    assert "a proposal" in capfd.readouterr().out
    assert "distal_droplet" in {row["proposed_form"] for row in rows_of(tmp_path / "cells.csv")}
    result = vetcasa.regrade(tmp_path, species="boar")
    forms, true_pct = (
        result.forms,
        100 * np.mean(field.forms == FIELD_FORMS.index("distal_droplet")),
    )
    assert forms.origin == "proposed"
    assert forms.shares_pct["distal_droplets_pct"] == pytest.approx(true_pct, abs=6)
    assert 0 < forms.shares_pct["motile_sound_tails_pct"] < result.total_motility_pct


@pytest.mark.parametrize(("species", "um_per_px"), [("human", 0.7), ("boar", 1.5)])
def test_nothing_is_judged_outside_what_was_taught(filmed, tmp_path, capfd, species, um_per_px):
    out, settings = tmp_path / "found.csv", {"species": species, "um_per_px": um_per_px}
    options = ("--species", species, "--um-per-px", um_per_px, "--out", out, "--forms")
    assert run("detect", filmed[1], *options) == 0
    said = capfd.readouterr().out
    assert "proposals" in said and "`unclear` in 1 input:" in said
    assert {row["form"] for row in rows_of(out)} == {UNCLEAR}
    result = vetcasa.analyze(filmed[1], **settings)
    assert result.forms is None
    assert ("1.3 µm per pixel or finer" in summarise(result)) == (species == "boar")


def test_another_kind_of_model_is_refused(filmed, tmp_path, capfd):
    options = ("--species", "boar", "--um-per-px", 0.7, "--out", tmp_path / "found.csv")
    said = refusal(capfd, "detect", filmed[1], *options, "--form-model", BUILT_IN_FOLDER / "heads")
    assert "does not judge droplets" in said


def test_real_cells_with_and_without_a_distal_droplet(data):
    counts = real_cells(data / "negative-phase")
    judged = {}
    for form in ("normal", "distal_droplet"):
        judged[form] = sum(counts[form][name] for name in FIELD_FORMS if name != UNCLEAR)
        assert counts[form][form] >= 0.8 * judged[form]
    assert sum(judged.values()) >= 0.75 * sum(counts[form].total() for form in judged)
