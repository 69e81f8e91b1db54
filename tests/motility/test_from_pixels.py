"""The whole path, with the shipped model. With `-s`, each test prints its figures."""

import cv2
import numpy as np
import pytest
from pytest import approx

import vetcasa
from benchmarks.njit import compare
from vetcasa.core.records import Frame
from vetcasa.pipeline.measuring import measure_field
from vetcasa.pipeline.networks import open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.profiles import load_chamber, load_species, parse_dilution
from vetcasa.results import combine_fields
from vetcasa.simulation import simulate_field

BULL = load_species("bull")
HUMAN = {"species": "human", "um_per_px": 0.5}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def analyze_bull():
    """Fields at 60 fps and 1 µm per pixel, each given as its frames."""
    settings = {"chamber": load_chamber("plain-20"), "dilution": parse_dilution("1+0")}
    with open_networks(None, "auto") as networks:
        observer = Observer(networks, head_length_um=BULL.head_length_um, um_per_px=1)
        yield lambda *fields: combine_fields(
            [measure_field(observer.clip(frames, source="", fps=60), BULL) for frames in fields],
            BULL,
            **settings,
        )


def test_motility_agrees_with_the_labelled_tracks(data):
    found = vetcasa.analyze(data / "visem/12.mp4", **HUMAN)
    labelled = vetcasa.measure(data / "visem/12.gt.txt", fps=found.fps, **HUMAN)
    pairs = [(r.total_motility_pct, r.progressive_motility_pct) for r in (found, labelled)]
    print(f"\nvisem/12, total and progressive: pixels {pairs[0]}, labels {pairs[1]}")
    assert pairs[0] == approx(pairs[1], abs=4)


@pytest.mark.parametrize(
    ("clip", "settings"),
    [
        ("bull/dense", {"species": "bull", "um_per_px": 1, "fps": 25}),
        ("bull/close", {"species": "bull", "um_per_px": 0.3, "fps": 25}),
        ("svia/S_0001.mp4", HUMAN),
        ("svia/S_0004.mp4", HUMAN),
        *(slow(f"visem/{number}.mp4", HUMAN) for number in (11, 19, 36, 52)),
    ],
)
@pytest.mark.parametrize("scale_error", [1, slow(0.7), slow(1.3)])
def test_no_real_clip_is_refused(data, clip, settings, scale_error):
    scale = {"um_per_px": settings["um_per_px"] * scale_error}
    result = vetcasa.analyze(data / clip, **settings | scale)
    assert result.cells_per_frame > 5
    assert 0 < result.progressive_motility_pct <= result.total_motility_pct
    assert 5 < result.kinematics["vsl_um_s"] < 100
    if scale_error == 1:
        assert not {"wrong_scale", "badly_lit"} & {notice.code.value for notice in result.warnings}


@pytest.mark.parametrize(("species", "error"), [("human", 0.03), slow("bull", 0.04)])
def test_speeds_in_another_simulators_clip(data, species, error):
    found = compare(data / "njit", species)
    print(f"\nnjit as {species}, linear VSL: {found.vsl_um_s:.2f}, true {found.true_vsl_um_s:.2f}")
    assert found.vsl_um_s == approx(found.true_vsl_um_s, rel=error)
    assert found.immotile_found >= 5
    assert found.immotile_graded_motile == 0


@pytest.mark.parametrize(
    ("cells", "motile_fraction"),
    [
        (200, 0.5),
        *(slow(cells, fraction) for cells in (50, 600) for fraction in (0, 0.2, 0.5, 0.8, 1)),
    ],
)
def test_simulated_samples(analyze_bull, cells, motile_fraction):
    fields = [
        simulate_field(cells=cells, motile_fraction=motile_fraction, seed=seed)
        for seed in range(max(200 // cells, 1))
    ]
    result = analyze_bull(*(field.frames() for field in fields))
    motile = np.concatenate([field.motile for field in fields])
    true_m_per_ml = 1e6 * len(motile) / result.frames / (640 * 480 * 20)
    error_points = result.total_motility_pct - 100 * motile.mean()
    error_pct = 100 * (result.concentration_m_per_ml / true_m_per_ml - 1)
    print(
        f"\n{cells} cells, {motile_fraction:.0%} motile: "
        f"motility {error_points:+.1f} points, concentration {error_pct:+.1f}%"
    )
    assert abs(error_points) <= 3
    assert abs(error_pct) <= 5


@pytest.mark.parametrize(
    ("recording", "step_px", "noise_grey"),
    [
        ("b", (0.5, 0.2), 4),
        slow("a", (0.3, -0.3), 2),
        slow("c", (1, 0.5), 8),
        slow("d", (0, 0.1), 4),
        slow("e", (-0.6, 0), 5),
        slow("f", (0.2, 0.8), 3),
    ],
)
def test_a_still_that_is_moved_as_a_whole(data, analyze_bull, recording, step_px, noise_grey):
    still = cv2.imread(str(min(data.glob(f"bull/stills/*{recording}_*.jpg"))), cv2.IMREAD_GRAYSCALE)
    rng = np.random.default_rng(0)

    def frame(index):
        shift = np.c_[np.eye(2), np.multiply(step_px, index)]
        moved = cv2.warpAffine(still, shift, still.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        noisy = moved + rng.normal(0, noise_grey, still.shape)
        return Frame(index, index / 60, noisy.clip(0, 255).astype(np.uint8))

    result = analyze_bull(map(frame, range(60)))
    print(f"\nstill {recording}, moved: {result.total_motility_pct}% motile")
    assert result.total_motility_pct < 2
    assert result.fields[0].drift_um_s == approx(60 * np.hypot(*step_px), rel=0.05)
