"""The point detector's loss. Every shape is fixed and nothing is read back from the device."""

import torch
from torch import Tensor
from torch.nn import functional

from vetcasa.core.records import CellClass
from vetcasa.detection.points import CLUMPED, COVERED, OFFSETS, PINHEADS, SCORES, SIZES, STRIDE_PX
from vetcasa_export.training.pool import Batch

QUARTER_PX = STRIDE_PX // 2
COUNT_WEIGHT = 3
LABEL_TOLERANCE = 0.3
"""How far from the head's centre a drawn box may be centred, as a share of its longer side."""


class Around:
    """The 3x3 places of a square map around each label, as [images, labels, 9]."""

    def __init__(self, centres_px: Tensor, present: Tensor, pitch_px: int, side: int) -> None:
        centres = centres_px[:, :, None] / pitch_px
        steps = torch.arange(9, device=centres.device)
        places = centres.floor() + torch.stack([steps % 3 - 1, steps // 3 - 1], dim=-1)
        self.valid = ((places >= 0) & (places < side)).all(-1) & present[..., None]
        self.offsets = centres - places - 0.5
        """From the middle of each place to the label, in places."""
        # At the edge, the share of a place outside the map goes to its neighbour inside.
        reach = centres.clamp(0.5, side - 0.5) - places - 0.5
        self.shares = (1 - reach.abs()).clamp(min=0).prod(-1) * self.valid
        index = (places[..., 1] * side + places[..., 0]).long()
        # Padding rows are spread over the map, so that their zeros do not queue for one address.
        idle = torch.arange(index[0].numel(), device=index.device).view_as(index[0]) % side**2
        self._index, self._side = torch.where(self.valid, index, idle).flatten(1), side

    def pick(self, maps: Tensor) -> Tensor:
        """The values of [images, channels, side, side] there, with the channels last."""
        index = self._index[:, None].expand(-1, maps.shape[1], -1)
        return maps.flatten(2).gather(2, index).transpose(1, 2).unflatten(1, (-1, 9))

    def spread(self, values: Tensor, how: str = "sum") -> Tensor:
        blank = values.new_zeros(len(values), self._side**2)
        spread = blank.scatter_reduce(1, self._index, values.flatten(1), how)
        return spread.view(-1, 1, self._side, self._side)


def point_loss(maps: Tensor, batch: Batch) -> Tensor:
    scores = functional.pixel_shuffle(maps[:, SCORES], 2)
    offsets = functional.pixel_shuffle(maps[:, OFFSETS], 2)
    exact = batch.exact[:, None]
    clustered = (batch.classes == CellClass.CLUSTER) & exact
    is_head = (batch.classes == CellClass.SPERM) | clustered
    centres = _settled_centres(scores.detach(), offsets.detach(), batch, is_head)

    near = Around(centres, is_head, QUARTER_PX, scores.shape[-1])
    shares = near.spread(near.shares)
    loss = _cross_entropy(scores, shares).sum() + COUNT_WEIGHT * _count_loss(scores, shares)
    # A place votes for the nearest head, and its aim matters as much as its vote counts.
    closeness = near.valid / (1 + near.offsets.square().sum(-1))
    nearest = near.valid & (closeness >= near.pick(near.spread(closeness, "amax"))[..., 0])
    voice = (near.shares + near.pick(scores.detach())[..., 0].sigmoid() + 0.02) * nearest
    miss = functional.smooth_l1_loss(near.pick(offsets), near.offsets, reduction="none", beta=0.05)
    loss = loss + 0.75 * (miss.sum(-1) * voice).sum()

    coarse = Around(batch.boxes[..., :2], (batch.classes >= 0) & exact, STRIDE_PX, maps.shape[-1])
    sizes = (batch.boxes[:, :, None, 2:].clamp(min=1) / STRIDE_PX).log()
    size_miss = (coarse.pick(maps[:, SIZES]) - sizes).abs().sum(-1)
    loss = loss + 0.3 * (size_miss * coarse.shares).sum()
    pinheads = coarse.spread(coarse.shares * (batch.classes == CellClass.PINHEAD)[..., None])
    clumped = coarse.spread(coarse.shares * clustered[..., None])
    density = maps[:, CLUMPED].clamp(max=4)
    others = _cross_entropy(maps[:, PINHEADS], pinheads) + density.exp() - clumped * density
    loss = loss + 0.5 * (others * exact[..., None, None]).sum()
    if maps.shape[1] >= COVERED.stop:
        covered = functional.avg_pool2d(batch.covered[:, None].float(), STRIDE_PX)
        loss = loss + 0.5 * _cross_entropy(maps[:, COVERED], covered).sum()
    return 100 * loss / scores.numel()


def _count_loss(scores: Tensor, shares: Tensor) -> Tensor:
    """Poisson's, on the votes summed over a head's width.

    It is deaf to how a head's votes divide, so it gives more say to missed and false heads.
    """
    votes, heads = (functional.avg_pool2d(each, 3, 1, 1) for each in (scores.sigmoid(), shares))
    return (votes - heads - heads * ((votes + 1e-6) / (heads + 1e-6)).log()).sum()


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(
        logits, targets.clamp(max=1), reduction="none"
    )


def _settled_centres(scores: Tensor, offsets: Tensor, batch: Batch, is_head: Tensor) -> Tensor:
    """Move each drawn label to where the network itself puts that head, if that is near.

    A drawn box says that there is a head, but not where to a pixel. Taught as drawn, its scatter
    would come back as jitter in every track. The simulator's labels hold the position true.
    """
    centres = batch.boxes[..., :2]
    near = Around(centres, is_head & ~batch.exact[:, None], QUARTER_PX, scores.shape[-1])
    moves_px = QUARTER_PX * (near.pick(offsets) - near.offsets)
    tolerance_px = LABEL_TOLERANCE * batch.boxes[..., 2:].amax(-1, keepdim=True)
    agrees = near.valid & (moves_px.norm(dim=-1) < tolerance_px)
    votes = (near.pick(scores)[..., 0].sigmoid() * agrees)[..., None]
    return centres + (votes * moves_px).sum(2) / (votes.sum(2) + 0.05)
