import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.detection.boxes import decode_boxes
from vetcasa_export.architectures.yolo import networks, objective, overlaps

# From (0, 0) to (4, 2), and from (2, 0) to (5, 6). They share 2 x 2, and their hull is 5 x 6.
A, B = torch.tensor([2.0, 1, 4, 2]), torch.tensor([3.5, 3, 3, 6])
IOU = 4 / (8 + 18 - 4)
CENTRES = (1.5**2 + 2**2) / (5**2 + 6**2)


def test_iou():
    assert overlaps.iou(A, B) == pytest.approx(IOU)


def test_ciou():
    shape = 4 / math.pi**2 * (math.atan(2) - math.atan(0.5)) ** 2
    expected = 1 - IOU + CENTRES + shape**2 / (1 - IOU + shape)
    assert overlaps.ciou_loss(A, B) == pytest.approx(expected)


def test_eiou():
    assert overlaps.eiou_loss(A, B) == pytest.approx(1 - IOU + CENTRES + 1 / 25 + 16 / 36)


def test_inner_mpdiou():
    # Grown by 1.15: from (-0.3, -0.15) to (4.3, 2.15), and from (1.775, -0.45) to (5.225, 6.45).
    shared = (4.3 - 1.775) * 2.3
    inner = shared / (1.15**2 * 26 - shared)
    mpdiou_loss = 1 - (IOU - 4 / 100 - 17 / 100)
    assert overlaps.inner_mpdiou_loss(A, B, 10) == pytest.approx(mpdiou_loss + IOU - inner)


def test_nwd():
    distance = math.dist((2, 1, 2, 1), (3.5, 3, 1.5, 3))
    assert overlaps.nwd_loss(A, B) == pytest.approx(1 - math.exp(-distance / 12.8))


def test_focal_loss():
    logits, targets = torch.tensor([0.9, 0.9]).logit(), torch.tensor([1.0, 0])
    expected = [-(0.1**2) * math.log(0.9), -(0.9**2) * math.log(0.1)]
    assert objective.focal_loss(logits, targets, 2).tolist() == pytest.approx(expected, rel=1e-5)


def test_distribution_loss():
    odds = torch.full((16,), 0.01)
    odds[3:5] = torch.tensor([0.6, 0.26])  # the bins of 2 and 3 cells
    loss = objective.distribution_loss(odds.log(), torch.tensor(2.25))
    assert loss == pytest.approx(-0.75 * math.log(0.6) - 0.25 * math.log(0.26))


box = st.tuples(*[st.floats(-50, 50, width=32)] * 2, *[st.floats(0, 50, width=32)] * 2)


@given(box, box)
def test_every_loss_has_a_finite_gradient_even_for_an_empty_box(a, b):
    a, b = torch.tensor(a, requires_grad=True), torch.tensor(b)
    losses = [f(a, b) for f in (overlaps.ciou_loss, overlaps.eiou_loss, overlaps.nwd_loss)]
    losses.append(overlaps.inner_mpdiou_loss(a, b, 100))
    assert min(losses) >= -1e-6
    assert torch.autograd.grad(sum(losses), a)[0].isfinite().all()


class Free(torch.nn.Module):
    """A head whose raw values are its parameters, so that only the loss decides them."""

    def __init__(self, network):
        super().__init__()
        network.head.register_forward_pre_hook(lambda _, args: setattr(self, "levels", args[0]))
        network(torch.zeros(2, 1, 64, 96))
        self.head = network.head
        self.values = [(0 * r).detach().requires_grad_() for r in self.head.raw(self.levels)]
        self.head.raw = lambda _: self.values


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (networks.yolov5, {"overlap": "eiou"}),
        (networks.yolov5, {"focal_gamma": 2}),
        (networks.yolo11, {}),
        (networks.yolo11, {"overlap": "inner-mpdiou-nwd"}),
    ],
)
def test_the_least_loss_decodes_to_the_labels(build, options):
    # One box holds no cell's centre, one is in a corner, and the second image is empty.
    labels = [[16.5, 23.5, 5, 4], [60, 30, 22, 14], [93, 61, 6, 6]]
    boxes = torch.tensor([labels, [[0.0] * 4] * 3])
    classes = torch.tensor([[0, 1, 0], [-1, -1, -1]])
    free = Free(build(classes=2, width=0.1))
    loss = objective.BoxLoss(free.head, **options)
    optimiser = torch.optim.Adam(free.values, 0.3, betas=(0.8, 0.9))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 150)
    for _ in range(150):
        optimiser.zero_grad()
        loss(free.head([]), boxes, classes, (64, 96)).backward()
        optimiser.step()
        schedule.step()
    full, empty = (
        decode_boxes(output, (64, 96), free.head.strides, threshold=0.5, overlap=0.4)
        for output in free.head.eval()([]).detach().numpy()
    )
    full = full[np.argsort(full[:, 0])]
    np.testing.assert_allclose(full[:, :4], labels, atol=0.5)
    assert full[:, 5].tolist() == [0, 1, 0]
    assert len(empty) == 0
