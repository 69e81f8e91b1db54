"""The optimiser and distillation."""

from itertools import repeat

import numpy as np
import pytest
import torch

from tests.export.networks import frames_for, lively
from vetcasa.detection.points import decode_points
from vetcasa_export.architectures import build_network
from vetcasa_export.training.checkpoint import Checkpoint
from vetcasa_export.training.distilling import Lesson, imitation_loss, lessons
from vetcasa_export.training.loop import Learner
from vetcasa_export.training.muon import Muon, orthogonalised
from vetcasa_export.training.point_loss import point_loss
from vetcasa_export.training.pool import Batch
from vetcasa_export.training.recipe import Schedule, load_recipe

SMALL = {"stem": 4, "fine": 8, "coarse": 8, "depth": 1}
IMAGES = torch.tensor(frames_for("points")).float()


@pytest.mark.parametrize("shape", [(8, 20), (20, 8), (16, 16)])
def test_orthogonalising_keeps_the_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    skewed = left * torch.logspace(0, -2, min(shape)) @ right
    sizes = left.T @ orthogonalised(skewed[None])[0] @ right.T
    assert sizes == pytest.approx(sizes.diag().diag(), abs=1e-3)
    assert sizes.diag().min() > 0.6 and sizes.diag().max() < 1.25


def test_muon_moves_as_far_as_adamw_would_and_leaves_it_the_other_weights():
    torch.manual_seed(0)
    matrix, bias = torch.zeros(16, 32, 1, 1), torch.zeros(4)
    matrix.grad, bias.grad = 1e-3 * torch.randn_like(matrix), torch.tensor([3.0, -2, 1, -9])
    Muon([{"params": [matrix], "orthogonal": True}, {"params": [bias]}], 0.1).step()
    assert matrix.square().mean().sqrt() == pytest.approx(0.2 * 0.1, rel=0.3)
    assert bias.tolist() == pytest.approx([-0.1, 0.1, -0.1, 0.1])


def test_muon_goes_on_from_a_checkpoint_as_if_never_stopped(tmp_path):
    schedule = Schedule(steps=4, batch=4, learning_rate=0.01, optimizer="muon")
    lesson, checkpoint = Lesson(IMAGES, torch.randn(4, 16, 8, 12)), Checkpoint(tmp_path / "c", "")
    first, second = (Learner(lively("points", **SMALL), imitation_loss, schedule) for _ in "ab")
    first.step(lesson)
    checkpoint.save(first.network, first.optimizer, first.done)
    second.done = checkpoint.restore(second.network, second.optimizer)
    for learner in (first, second):
        torch.manual_seed(0)
        learner.step(lesson)
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict())


def minimised(loss, target):
    maps = torch.zeros(1, 16, 8, 8, requires_grad=True)
    optimizer = torch.optim.Rprop([maps], 0.1, step_sizes=(1e-6, 0.5))
    for _ in range(80):
        optimizer.zero_grad()
        loss(maps, target).backward()
        optimizer.step()
    return maps.detach()


def test_the_best_maps_for_labels_and_the_best_imitation_of_them_decode_to_the_labels():
    boxes = torch.tensor([[[10.3, 20.9, 9, 5], [15.2, 21.5, 9, 5], [47, 0.8, 6, 10], [0, 0, 0, 0]]])
    nothing = torch.empty(0)
    batch = Batch(nothing, boxes, torch.tensor([[0, 0, 0, -1]]), torch.tensor([True]), nothing)
    taught = minimised(point_loss, batch)
    for maps in (taught, minimised(imitation_loss, Lesson(batch.images, taught))):
        thresholds = {"candidate": 0.5, "pinhead": 0.5, "cluster_cells": 8}
        found = decode_points(maps.numpy()[0], thresholds).xywh
        assert found[found[:, 0].argsort()] == pytest.approx(boxes[0, :3].numpy(), abs=0.05)


def test_a_lesson_holds_the_teachers_maps_and_leaves_the_teacher_as_it_was(monkeypatch):
    monkeypatch.setattr("vetcasa_export.training.distilling.has_bfloat16", lambda device: False)
    teacher = lively("points", **SMALL)
    expected = teacher(IMAGES).detach()
    batch = Batch(IMAGES, *repeat(torch.empty(0), 4))
    lesson = next(lessons(teacher.train(), iter([batch]), torch.device("cpu")))
    np.testing.assert_allclose(lesson.maps, expected, atol=1e-4)
    np.testing.assert_array_equal(teacher.eval()(IMAGES).detach(), expected)


def test_the_teachers_recipe_gives_maps_like_its_pupils():
    architecture = load_recipe("teacher").architecture
    teacher = build_network(architecture.name, **architecture.options)
    assert teacher(IMAGES).shape == lively("points", **SMALL)(IMAGES).shape
