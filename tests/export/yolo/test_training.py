import csv

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.cli import main
from vetcasa.core.records import CellClass
from vetcasa.inference import load_bundle
from vetcasa_export.architectures import build_network
from vetcasa_export.training.boxes import box_objective, mosaics
from vetcasa_export.training.pool import Batch
from vetcasa_export.training.recipe import RECIPE_FOLDER, BoxOptions


def dotted(count, exact):
    """Each label is one pixel, whose value is its width: 1 + 20 * image + label."""
    images, boxes = torch.zeros(count, 1, 32, 32), torch.ones(count, 60, 4)
    classes = torch.full((count, 60), -1)
    for image in range(count):
        places, values = torch.randperm(1024)[:20], 1 + 20 * image + torch.arange(20.0)
        images[image].view(-1)[places] = values
        boxes[image, :20, :3] = torch.stack([places % 32 + 0.5, places // 32 + 0.5, values], 1)
        classes[image, :20] = image
    return Batch(images, boxes, classes, torch.tensor(exact[:count]), images[:, 0] < 0)


@given(st.integers(0, 999), st.integers(2, 8), st.lists(st.booleans(), min_size=8, max_size=8))
def test_a_mosaic_keeps_exactly_the_labels_that_it_shows(seed, count, exact):
    torch.manual_seed(seed)
    batch = dotted(count, exact)
    for image, boxes, classes, kind in zip(*next(mosaics(iter([batch]), 0.7))[:4], strict=True):
        x, y, values, _ = boxes[classes >= 0].T
        assert image[0, y.long(), x.long()].tolist() == values.tolist()
        assert len(values) == image.count_nonzero()
        assert (batch.exact[classes[classes >= 0]] == kind).all()


def test_the_stated_share_of_images_become_mosaics_of_four():
    torch.manual_seed(0)
    batch = dotted(200, [True] * 200)
    sources = np.array([len(row.unique()) - 1 for row in next(mosaics(iter([batch]), 0.5)).classes])
    assert (sources == 1).mean() == pytest.approx(0.5, abs=0.1)
    assert np.median(sources[sources > 1]) == 4


def test_simulated_labels_go_by_name_and_drawn_ones_by_number():
    network = build_network("yolov5", classes=2, width=0.1)
    objective = box_objective(network, ["cluster", "sperm"], BoxOptions())
    images, boxes = torch.zeros(2, 1, 64, 64), torch.tensor([[[20.0, 30, 9, 6]]] * 2)
    outputs = network(images)

    def loss(kind, exact):
        batch = Batch(
            images, boxes, torch.full((2, 1), kind), torch.full((2,), exact), images[:, 0] < 0
        )
        return objective(outputs, batch).item()

    assert loss(CellClass.SPERM, True) == loss(CellClass.CLUSTER, True) == loss(1, False)
    assert loss(CellClass.PINHEAD, True) == loss(-1, False)
    assert len({loss(1, False), loss(0, False), loss(-1, False)}) == 3


def small_recipe(folder, name, *changes):
    text = (RECIPE_FOLDER / f"{name}.toml").read_text()
    for old, new in [("width = 1.0", "width = 0.125"), ("crop_px = 128", "crop_px = 64"), *changes]:
        assert old in text
        text = text.replace(old, new)
    (folder / "recipe.toml").write_text(text)
    return ["train", "--recipe", str(folder / "recipe.toml"), "--out", str(folder / "model")]


OWN_CLASSES = [
    ('classes = ["sperm", "pinhead", "cluster"]', 'classes = ["vacuole", "normal", "abnormal"]'),
    ('counted = ["sperm"]', 'counted = ["normal", "abnormal"]'),
]


def test_a_model_of_other_classes_counts_those_that_its_recipe_names(tmp_path):
    pictures = tmp_path / "pictures"
    pictures.mkdir()
    (pictures / "classes.txt").write_text("normal\nabnormal\nvacuole\n")
    image = np.full((96, 96), 128, np.uint8)
    cv2.circle(image, (24, 30), 5, 255, -1)
    cv2.circle(image, (70, 40), 5, 0, -1)
    cv2.circle(image, (44, 70), 7, 255, 2)
    cv2.imwrite(str(pictures / "a.png"), image)
    labels = np.array([[0, 24.5, 30.5, 11, 11], [1, 70.5, 40.5, 11, 11], [2, 44.5, 70.5, 17, 17]])
    np.savetxt(pictures / "a.txt", labels / [1, 96, 96, 96, 96], "%g")
    scale = ["--species", "bull", "--um-per-px", "1"]
    faster = ("learning_rate = 0.002 }", "learning_rate = 0.02 }")
    train = small_recipe(tmp_path, "yolov5s-sa", *OWN_CLASSES, faster)
    assert main([*train, "--steps", "150", "--data", str(pictures), *scale]) == 0

    found, model = tmp_path / "found.csv", tmp_path / "model"
    detect = ["detect", str(pictures / "a.png"), *scale, "--model", str(model), "--out", str(found)]
    assert main(detect) == 0
    rows = list(csv.DictReader(found.read_text().splitlines()))
    counted = sorted([float(row["x"]), float(row["y"])] for row in rows if row["class"] == "sperm")
    np.testing.assert_allclose(counted, labels[:2, 1:3], atol=3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolov5s-sa", "spermyolov8-e", "iegs-yolo", "yolov3-p2"])
def test_each_recipe_trains_at_full_width(name, tmp_path):
    assert main(["train", "--recipe", name, "--steps", "3", "--out", str(tmp_path / "model")]) == 0
    manifest = load_bundle(tmp_path / "model").manifest
    assert (manifest.name, manifest.decoder, manifest.strides[-1]) == (name, "boxes", 32)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (OWN_CLASSES, "the simulator cannot draw its classes"),
        (OWN_CLASSES[:1], "counted must name"),
        ([("iema", "eima")], "option eima"),
        ([("width = 0.125", "width = 0")], "option width"),
        ([('"ciou"', '"giou"')], "boxes.overlap"),
        ([(", overlap = 0.4", "")], "thresholds must give"),
        ([("overlap = 0.4", "overlap = 40")], "thresholds must be"),
        ([('decoder = "boxes"', "")], "decoder"),
    ],
)
def test_a_faulty_recipe_is_refused(changes, message, tmp_path, capsys):
    assert main(small_recipe(tmp_path, "iegs-yolo", *changes)) == 2
    assert message in capsys.readouterr().err
