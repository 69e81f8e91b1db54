"""The assays against published values, model-labelled boxes and the simulator's truth.

boar.labels.csv holds every head that is at least half in view. A model read each head's neck and
tip off the pictures, before the finder was trained; the boxes enclose an ellipse between them.

viability.labels.csv holds every particle of 10 to 100 µm² that is over 48 in the green channel or
over 38 in the red. A model looked at each one, and said whether it is a head of that colour.
"""

import csv
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import vetcasa
from vetcasa.pipeline.assaying import Assayer
from vetcasa.profiles import load_species
from vetcasa.results.stills import assay_findings
from vetcasa.simulation.smears import STAINS, simulate_smear

BOAR_UM_PER_PX = {"400x": 0.24, "1000x": 0.095}


def test_ram_heads_measure_as_with_isas(data):
    result = vetcasa.assay(data / "ram/heads", assay="heads", species="ram", um_per_px=0.081)
    sizes = [result.to_dict()[f"head_{name}"] for name in ("area_um2", "length_um", "width_um")]
    assert sizes == approx([31.40, 8.46, 4.63], rel=0.03)


@pytest.fixture(scope="module")
def viability(data):
    return vetcasa.assay(data / "ram/viability", assay="viability", species="ram", um_per_px=0.481)


@pytest.mark.xfail(strict=True, reason="the published count seems to take debris for dead cells")
def test_ram_viability_is_as_published(viability):
    assert viability.to_dict()["viable_pct"] == approx(71.54, abs=3)


def test_ram_viability_agrees_with_the_labelled_heads(viability):
    with Path(__file__).with_name("viability.labels.csv").open() as file:
        heads = [row for row in csv.DictReader(file) if row["class"] != "other"]
    found = {Path(field.source).name: field.cells for field in viability.fields}
    agreed = sum(
        any(
            cell.label == head["class"]
            and np.hypot(cell.x - int(head["x"]), cell.y - int(head["y"])) < 8
            for cell in found[head["source"]]
        )
        for head in heads
    )
    assert agreed >= 0.93 * max(len(heads), viability.findings.cells)
    live = np.mean([head["class"] == "live" for head in heads])
    assert viability.to_dict()["viable_pct"] == approx(100 * live, abs=2)


@pytest.mark.parametrize("scale_error", [0.85, 1, 1.15])
def test_boar_heads_are_found(data, yardstick, scale_error):
    labels = yardstick.read_boxes(Path(__file__).with_name("boar.labels.csv"))
    hits = found = 0
    for (name, _), boxes in labels.items():
        um_per_px = BOAR_UM_PER_PX[name.split("_")[0]] * scale_error
        result = vetcasa.assay(
            data / "boar" / name, assay="acrosome", species="boar", um_per_px=um_per_px
        )
        centres = np.array([(cell.x, cell.y) for cell in result.fields[0].cells])
        hits += yardstick.count_hits(centres, np.array(boxes))
        found += len(centres)
    assert hits >= 0.95 * sum(map(len, labels.values()))
    assert hits >= 0.92 * found


@pytest.mark.parametrize(
    ("folder", "species", "um_per_px"),
    [("boar/400x_2.JPG", "boar", 0.24), ("ram/heads/IMG_0253.JPG", "ram", 0.081)],
)
def test_other_stains_give_no_viability(data, tmp_path, folder, species, um_per_px):
    result = vetcasa.assay(
        data / folder, assay="viability", species=species, um_per_px=um_per_px, out=tmp_path
    ).to_dict()
    assert result["viable_pct"] is None
    assert [warning["code"] for warning in result["warnings"]] == ["not_measurable"]
    with (tmp_path / "cells.csv").open() as file:
        assert {row["class"] for row in csv.DictReader(file)} == {""}


@pytest.mark.parametrize("factor", [0.4, 0.6, 1.6, 2.5])
def test_a_wrong_scale_gives_no_sizes(data, factor):
    still = data / "ram/heads/IMG_0253.JPG"
    result = vetcasa.assay(still, assay="heads", species="ram", um_per_px=0.081 * factor)
    assert result.to_dict()["head_length_um"] is None


@pytest.mark.parametrize(
    ("stain", "species"),
    list(zip(STAINS, ["boar", "human", "goat", "dog", "bull", "ram", "stallion"], strict=True)),
)
def test_any_stain_is_counted_and_measured(stain, species):
    kind = load_species(species)
    um_per_px = kind.head_length_um / 36
    assayer, lengths, found, true = Assayer("heads", kind, um_per_px), [], 0, 0
    for seed in range(2):
        smear = simulate_smear(
            kind, stain=stain, um_per_px=um_per_px, size_px=(800, 600), reacted_share=0, seed=seed
        )
        cells = assayer.cells(smear.pixels)
        found, true = found + len(cells), true + len(smear.heads)
        for cell in (cell for cell in cells if cell.size):
            nearest = np.hypot(*(smear.centres_px - (cell.x, cell.y)).T).argmin()
            lengths.append(cell.size.length_um / smear.heads[nearest].length_um)
    assert found == approx(true, rel=0.1)
    assert len(lengths) > 0.4 * true
    assert np.median(lengths) == approx(1, abs=0.035)


def test_debris_is_seldom_a_head_and_a_blank_gives_no_value():
    assayer = Assayer("acrosome", load_species("boar"), 0.24)
    smears = [simulate_smear(cells=0, debris=8, size_px=(600, 400), seed=n) for n in range(4)]
    crumbs = sum(len(smear.debris_px) for smear in smears)
    assert sum(len(assayer.cells(smear.pixels)) for smear in smears) < 0.1 * crumbs
    blank = assay_findings(assayer.method, [assayer.cells(np.full((64, 48, 3), 90, np.uint8))])
    assert [value.value for value in blank.values.values()] == [None, None]
    assert [notice.code for notice in blank.warnings] == ["no_cells"]


@pytest.mark.slow
@pytest.mark.parametrize("um_per_px", BOAR_UM_PER_PX.values())
@pytest.mark.parametrize("share", [0.2, 0.7])
def test_the_acrosome_ratio_of_simulated_smears(um_per_px, share):
    assayer, fields, truth = Assayer("acrosome", load_species("boar"), um_per_px), [], []
    cells = 25 if um_per_px > 0.2 else 10
    for seed in range(7000, 7000 + 600 // cells):
        smear = simulate_smear(um_per_px=um_per_px, cells=cells, reacted_share=share, seed=seed)
        fields.append(assayer.cells(smear.pixels))
        truth += smear.truth("reacted").tolist()
    ratio = assay_findings(assayer.method, fields).values["acrosome_reacted_pct"]
    assert (ratio.value, ratio.origin) == (approx(100 * np.mean(truth), abs=2), "proposed")
