"""The shipped model's floors. With `-s`, each test prints the figures of the model card."""

import cv2
import numpy as np
import pytest

import vetcasa
from benchmarks.score_sets import SETS, labels_of
from vetcasa.capture import open_clip
from vetcasa.core.notices import CONCENTRATION, withheld_by
from vetcasa.core.records import Frame
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.networks import open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.profiles import load_species
from vetcasa.simulation import simulate_field


@pytest.fixture(scope="module")
def score(data, yardstick, tmp_path_factory):
    def run(name, species, um_per_px, source=None):
        found = tmp_path_factory.mktemp("detect") / "found.csv"
        vetcasa.detect(source or data / name, species=species, um_per_px=um_per_px, out=found)
        return yardstick.score_detections(found, labels_of(data / name))

    return run


@pytest.fixture(scope="module")
def plain_f1(score):
    return score("bull/stills", *SETS["bull/stills"])["f1"]


@pytest.fixture(scope="module")
def watch():
    """The observation of a simulated field."""
    with open_networks() as networks:

        def run(species, um_per_px=1, **settings):
            field = simulate_field(species, um_per_px=um_per_px, **settings)
            length_um = load_species(species).head_length_um
            observer = Observer(networks, head_length_um=length_um, um_per_px=um_per_px)
            return field, observer.clip(field.frames(), source="", fps=field.fps)

        yield run


def cells_per_frame(observation):
    return len(observation.tracks.points) / len(observation.frame_indices)


@pytest.mark.parametrize(
    ("name", "f1", "count_error"),
    [
        ("visem/12.mp4", 0.955, 0.10),
        ("bull/stills", 0.945, 0.04),
        ("bull/dense", 0.965, 0.04),
        ("bull/close", 0.95, 0.04),
        ("svia/frames", 0.90, 0.06),
    ],
)
def test_real_recordings(score, name, f1, count_error):
    scores = score(name, *SETS[name])
    print(f"\n{name}:", *(f"{key} {value:.3f}" for key, value in scores.items()))
    assert scores["f1"] >= f1 and scores["count_error"] <= count_error


@pytest.mark.parametrize(
    ("um_per_px", "gain", "offset"),
    [(0.8, 1, 0), (1.2, 1, 0), (1, -1, 255), (1, 0.5, 0)],
    ids=["scale low", "scale high", "inverted", "dim"],
)
def test_a_wrong_scale_or_another_lamp_costs_little(
    score, plain_f1, data, tmp_path, um_per_px, gain, offset
):
    for path in (data / "bull/stills").glob("*.jpg"):
        pixels = (cv2.imread(str(path)) * float(gain) + offset).astype(np.uint8)
        cv2.imwrite(str(tmp_path / path.name), pixels, [cv2.IMWRITE_JPEG_QUALITY, 98])
    f1 = score("bull/stills", "bull", um_per_px, tmp_path)["f1"]
    print(f"\nscale {um_per_px}, gain {gain}: F1 changes by {f1 - plain_f1:+.3f}")
    assert f1 >= plain_f1 - 0.02


@pytest.mark.parametrize("fields", [4, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("species", "um_per_px"), [("bull", 1), ("human", 0.5)])
def test_dirty_extender_reads_under_one_cell(watch, species, um_per_px, fields):
    settings = {"cells": 0, "debris": 1, "duration_s": 0.5, "fps": 30}
    counts = [
        cells_per_frame(watch(species, um_per_px, seed=5000 + seed, **settings)[1])
        for seed in range(fields)
    ]
    print(f"\n{species}, no sperm: mean {np.mean(counts):.2f} a field, most {max(counts):.1f}")
    assert np.mean(counts) < 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "contrast", ["positive-phase", "negative-phase", "bright-field", "dark-field"]
)
@pytest.mark.parametrize(("species", "um_per_px"), [("boar", 1), ("stallion", 0.6), ("dog", 0.7)])
def test_other_species_and_optics_are_counted(watch, species, um_per_px, contrast):
    settings = {"cells": 100, "contrast": contrast, "duration_s": 0.5, "fps": 40}
    pairs = [watch(species, um_per_px, seed=seed, **settings) for seed in (21, 22)]
    found = sum(len(seen.tracks.points) for _, seen in pairs)
    ratio = found / sum(len(field.tracks().points) for field, _ in pairs)
    print(f"\n{species}, {contrast}: count {ratio - 1:+.1%}")
    assert ratio == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("species", "settings"),
    [
        ("bull", {"cells": 100, "motile_fraction": 0.4, "seed": 11, "debris": 5}),
        ("stallion", {"cells": 120, "contrast": "negative-phase", "seed": 5, "debris": 2}),
    ],
)
def test_a_cluttered_field_is_counted_right_or_withheld_as_dirty(watch, species, settings):
    field, seen = watch(species, duration_s=0.6, fps=30, **settings)
    notices = measure_field(seen, load_species(species)).notices
    assert "too_sparse" not in [notice.code for notice in notices]
    if CONCENTRATION in withheld_by(notices):
        assert [notice.code for notice in notices if CONCENTRATION in notice.withheld] == ["dirty"]
    else:
        assert len(seen.tracks.points) == pytest.approx(len(field.tracks().points), rel=0.1)


def test_a_blank_field_has_no_cells_and_is_not_dirty(watch):
    _, seen = watch("bull", cells=0, debris=0, size_px=(320, 240), duration_s=0.5, fps=30)
    codes = [notice.code for notice in measure_field(seen, load_species("bull")).notices]
    assert "no_cells" in codes and "dirty" not in codes


def test_faint_bright_field_shows_its_dead_cell_and_its_bubble(data):
    folder = data / "bright-field"
    frames = open_clip(folder / "clip.avi").frames()
    with open_networks() as networks:
        observer = Observer(networks, head_length_um=4.1, um_per_px=0.15)
        seen = observer.clip(frames, source="", fps=60)
    points = seen.tracks.points[seen.tracks.points["frame"] == 60]
    x, y, dead = np.loadtxt(folder / "heads.csv", delimiter=",", skiprows=1, usecols=(2, 3, 4)).T
    found = np.hypot(points["x"] - x[:, None], points["y"] - y[:, None]).min(axis=1) < 20
    print(f"\n{found.sum()} of 10 among {len(points)}, {seen.census.covered_share:.1%} covered")
    assert found.sum() >= 9 and found[dead == 1].all()
    assert 0.05 < seen.census.covered_share < 0.12


def test_a_real_frame_held_as_if_dead_has_as_many_cells(data):
    paths = sorted((data / "bull/dense").glob("*.jpg"))[:16]
    swimming, rng = [cv2.imread(str(path), 0) for path in paths], np.random.default_rng(0)
    held = [cv2.add(swimming[8], rng.normal(0, 1, swimming[8].shape), dtype=0) for _ in paths]
    with open_networks() as networks:
        observer = Observer(networks, head_length_um=9, um_per_px=1)
        alive, dead = (
            observer.clip((Frame(i, i / 25, p) for i, p in enumerate(film)), source="", fps=25)
            for film in (swimming, held)
        )
    assert cells_per_frame(dead) == pytest.approx(cells_per_frame(alive), rel=0.03)


def test_clusters_and_pinheads_are_reported_and_not_counted(watch):
    totals = np.zeros((2, 3))
    for seed in range(4):
        field, seen = watch(
            "bull", cells=80, clusters=3, pinhead_share=0.15, duration_s=0.3, fps=40, seed=seed
        )
        places = field.slide.boxes_px(0.15, np.zeros(2))[:, :2]
        in_view = ((places >= 0) & (places < (640, 480))).all(axis=1)
        totals[0] += cells_per_frame(seen), seen.census.pinheads, seen.census.clustered_cells
        totals[1] += np.bincount(field.slide.classes[in_view], minlength=3)
    sperm, pinheads, clustered = totals[0] / totals[1]
    print(f"\nof the truth: sperm {sperm:.2f}, pinheads {pinheads:.2f}, clustered {clustered:.2f}")
    assert sperm == pytest.approx(1, abs=0.1)
    assert clustered == pytest.approx(1, abs=0.25)
    assert 0.25 < pinheads < 1.2
