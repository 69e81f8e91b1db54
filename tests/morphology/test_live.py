import csv

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vetcasa
from vetcasa.core.records import Frame, HeadVerdict
from vetcasa.morphology.live import vote
from vetcasa.morphology.looks import aligned_look, sharpness
from vetcasa.pipeline.live_cells import good_cells
from vetcasa.pipeline.networks import open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.profiles import load_species
from vetcasa.reporting import summarise
from vetcasa.simulation.close_ups import CloseUp

BULL, UM_PER_PX, FPS = load_species("bull"), 0.3, 30


@pytest.fixture(scope="module")
def slide():
    shares = {"abnormal_share": 0.35, "vacuole_share": 0.25}
    return CloseUp(np.random.default_rng(3), BULL, (800, 600), UM_PER_PX, cells=45, **shares)


@pytest.fixture(scope="module")
def frames(slide):
    return list(slide.filmed(0.8, FPS).frames())


@pytest.fixture(scope="module")
def observer():
    with open_networks(backend="cpu") as networks:
        yield Observer(networks, head_length_um=9.5, um_per_px=UM_PER_PX, morphology=BULL)


def analysed(frames, folder, um_per_px=UM_PER_PX, **options):
    (folder / "frames").mkdir()
    for frame in frames:
        pixels = cv2.resize(frame.pixels, None, None, *[UM_PER_PX / um_per_px] * 2, cv2.INTER_AREA)
        cv2.imwrite(str(folder / "frames" / f"{frame.index:03}.bmp"), pixels)
    settings = {"species": "bull", "um_per_px": um_per_px, "fps": FPS, "out": folder / "out"}
    result = vetcasa.analyze(folder / "frames", **settings, **options)
    with (folder / "out" / "cells.csv").open(newline="") as file:
        return result, list(csv.DictReader(file))


def ellipse(angle_rad, blur_px=0.7, polarity=-1):
    rows, columns = np.indices((90, 90)) - 44.5
    turned = (columns + 1j * rows) * np.exp(-1j * angle_rad)
    head = np.hypot(turned.real / 16, turned.imag / 8) < 1
    return cv2.GaussianBlur(np.uint8(128 + polarity * 80 * head), (0, 0), blur_px)


@given(st.floats(-np.pi, np.pi), st.sampled_from([-1, 1]), st.sampled_from([np.uint8, np.uint16]))
def test_a_look_stands_the_head_upright_at_the_centre(angle_rad, polarity, depth):
    look = aligned_look(ellipse(angle_rad, polarity=polarity).astype(depth), 32)
    rows, columns = np.nonzero((look > 127) == (polarity > 0))
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1) == pytest.approx((24, 12), abs=1)
    assert (rows.mean(), columns.mean()) == pytest.approx((35.5, 35.5), abs=0.3)


def test_sharpness_falls_with_blur():
    scores = [sharpness(ellipse(0.4, blur_px), [(45, 45)], 32)[0] for blur_px in (0.7, 1.5, 3)]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(
    ("odds", "expected"),
    [
        ([], (HeadVerdict.UNCLASSIFIABLE, False, 0)),
        ([(0.9, 0, 1), (0.2, 0, 1)], (HeadVerdict.UNCLASSIFIABLE, False, 1)),
        ([(0.9, 0.1, 0.9), (0.9, 0.9, 0.9)], (HeadVerdict.UNCLASSIFIABLE, False, 2)),
        ([(0.9, 0.1, 0.9), (0.8, 0.2, 0.6), (0.3, 1, 0)], (HeadVerdict.NORMAL, True, 2)),
        ([(0.9, 1, 0), (0.9, 1, 0), (0.9, 0.3, 1)], (HeadVerdict.ABNORMAL, False, 3)),
    ],
)
def test_only_legible_looks_that_agree_give_a_verdict(odds, expected):
    assert vote(np.reshape(odds, (-1, 3))) == expected


def test_tracks_get_their_cells_verdicts(slide, frames, observer):
    seen = observer.clip(frames, source="", fps=FPS)
    assert seen.heads["track"].tolist() == [points["track"][0] for points in seen.tracks]
    cells = [slide.cell_at(*p[len(p) // 2][["time_s", "x", "y"]].tolist()) for p in seen.tracks]
    known = seen.heads["verdict"] != HeadVerdict.UNCLASSIFIABLE
    assert known.sum() >= 20
    assert np.mean((seen.heads["verdict"] == slide.cells.abnormal[cells])[known]) >= 0.85
    assert np.mean((seen.heads["vacuole"] == slide.cells.vacuole[cells])[known]) >= 0.85


def test_blurred_heads_are_unclassifiable(frames, observer):
    blurred = [Frame(f.index, f.time_s, cv2.GaussianBlur(f.pixels, (0, 0), 4)) for f in frames]
    verdicts = observer.clip(blurred, source="", fps=FPS).heads["verdict"]
    assert np.mean(verdicts == HeadVerdict.UNCLASSIFIABLE) > 0.9


def test_the_result_names_it_a_proposal_and_motility_is_untouched(frames, tmp_path):
    result, rows = analysed(frames, tmp_path)
    proposal = result.to_dict()["proposed_morphology"]
    assert 45 < proposal["normal_heads_pct"] < 85
    assert "proposal" in summarise(result)
    for verdict, count in proposal["tracks"].items():
        assert sum(row["proposed_head"] == verdict for row in rows) == count
    assert all(
        (r["proposed_head"] == "unclassifiable") == (not r["proposed_vacuole"]) for r in rows
    )

    plain = vetcasa.analyze(
        tmp_path / "frames", species="bull", um_per_px=UM_PER_PX, fps=FPS, morphology=False
    )
    assert plain.proposed_morphology.model_sha256 is None
    assert plain.fields == result.fields


def test_low_magnification_is_unclassifiable(frames, tmp_path):
    result, rows = analysed(frames, tmp_path, um_per_px=0.6)
    assert {row["proposed_head"] for row in rows} == {"unclassifiable"}
    assert result.proposed_morphology.normal_heads_pct is None
    assert "high magnification" in result.proposed_morphology.reason


def test_the_live_view_marks_normal_swimmers_where_they_are(slide, frames, observer):
    marked = list(good_cells(observer, frames, BULL, um_per_px=UM_PER_PX, fps=FPS))
    assert [frame.index for frame, _ in marked] == list(range(len(frames)))
    frame, centres = marked[-1]
    cells = [slide.cell_at(frame.time_s, x, y) for x, y in centres]
    assert len(cells) >= 2
    assert np.abs(slide.boxes_px(frame.time_s, np.zeros(2))[cells, :2] - centres).max() < 12
    assert slide.cells.motion.motile[cells].all()
    assert np.mean(slide.cells.abnormal[cells] | slide.cells.vacuole[cells]) <= 0.25
