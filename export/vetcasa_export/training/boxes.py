"""What box detectors add to a training run: their objective and mosaics."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from vetcasa.core.records import CellClass
from vetcasa_export.architectures.yolo.networks import Yolo
from vetcasa_export.architectures.yolo.objective import BoxLoss
from vetcasa_export.training.loop import Objective
from vetcasa_export.training.pool import Batch, labels_first
from vetcasa_export.training.recipe import BoxOptions


def box_objective(network: nn.Module, classes: Sequence[str], options: BoxOptions) -> Objective:
    assert isinstance(network, Yolo)
    loss = BoxLoss(network.head, overlap=options.overlap, focal_gamma=options.focal_gamma)
    # The simulator labels each head of a cluster, where people draw one box round them all.
    names = {CellClass.SPERM: "sperm", CellClass.CLUSTER: "sperm", CellClass.PINHEAD: "pinhead"}
    indices = {kind: classes.index(name) for kind, name in names.items() if name in classes}

    def objective(outputs: Tensor, batch: Batch) -> Tensor:
        simulated = torch.full_like(batch.classes, -1)
        for kind, index in indices.items():
            simulated = simulated.masked_fill(batch.classes == kind, index)
        kinds = torch.where(batch.exact[:, None], simulated, batch.classes)
        return loss(outputs, batch.boxes, kinds, (batch.images.shape[2], batch.images.shape[3]))

    return objective


def mosaics(batches: Iterator[Batch], share: float) -> Iterator[Batch]:
    """Make that share of the images from the four corners of four scenes."""
    for batch in batches:
        yield _mosaic(batch, share) if share else batch


def _mosaic(batch: Batch, share: float) -> Batch:
    count, _, side, _ = batch.images.shape
    device = batch.images.device
    seams = (side * (0.25 + torch.rand(count, 1, 2, device=device) / 2)).round()
    seams = seams.masked_fill(torch.rand(count, 1, 1, device=device) >= share, side)
    # Simulated and drawn labels number their classes differently, so the two do not mix.
    affinity = torch.rand(count, count, device=device) + (batch.exact[:, None] == batch.exact)
    own = torch.arange(count, device=device)[:, None]
    others = affinity.scatter(1, own, 0).topk(min(3, count)).indices
    others = torch.where(batch.exact[others] == batch.exact[:, None], others, own)
    sources = torch.cat([own, others, own], dim=1)[:, :4]

    beyond = torch.arange(side, device=device)[:, None] >= seams
    corners = beyond[:, None, :, 0] + 2 * beyond[:, :, None, 1]
    images = batch.images[sources, 0].gather(1, corners[:, None])
    boxes = batch.boxes[sources]
    beyond = boxes[..., :2] >= seams[:, None]
    shown = beyond[..., 0] + 2 * beyond[..., 1] == torch.arange(4, device=device)[:, None]
    classes = batch.classes[sources].masked_fill(~shown, -1)
    labels = labels_first(boxes.flatten(1, 2), classes.flatten(1), batch.classes.shape[1])
    covered = batch.covered[sources].gather(1, corners[:, None])[:, 0]
    return Batch(images, *labels, batch.exact, covered)
