"""The size of the heads in pictures whose scale is not known."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from vetcasa.calibration.sperm_heads import EstimatedScale, scale_from_heads
from vetcasa.core.errors import InputError
from vetcasa.core.limits import MAX_FRAME_PIXELS, UM_PER_PX_RANGE
from vetcasa.core.records import Pixels
from vetcasa.pipeline.networks import Networks
from vetcasa.pipeline.observing import Observer
from vetcasa.profiles import Species
from vetcasa.quality.head_size import MIN_HEADS, measure_head_px

TRIAL_LENGTHS_PX = (7, 12, 20, 35, 60, 100)
"""The detector finds most heads within a factor of 1.5 of the length that it expects."""
MAX_MISMATCH = 2.2
TRIAL_SIDE_HEADS = 100
"""A trial looks at no more of a picture than this many heads across."""


class _Trial(NamedTuple):
    evidence: float
    """The scores of the heads, for the whole picture."""
    length_px: float
    heads: int


def estimate_scale(
    networks: Networks, source: str, pictures: Sequence[Pixels], species: Species
) -> EstimatedScale:
    """Estimate the scale from the heads in a few pictures of one magnification.

    The detector needs a size, so it tries several, and the one that finds most is believed.
    """

    def trials(pixels: Pixels, lengths_px: Sequence[float]) -> list[_Trial]:
        tried = (_try(networks, source, pixels, each, species) for each in lengths_px)
        return [trial for trial in tried if trial]

    first = max(trials(pictures[len(pictures) // 2], TRIAL_LENGTHS_PX), default=None)
    again = [each for pixels in pictures if first for each in trials(pixels, [first.length_px])]
    if not again:
        cause = f"shows fewer than {MIN_HEADS} sperm heads that can be measured"
        raise InputError(source, cause, "refocus; if it shows a micrometer, give no species")
    middle = sorted(again, key=lambda trial: trial.length_px)[len(again) // 2]
    return scale_from_heads(middle.length_px, middle.heads, species)


def _try(
    networks: Networks, source: str, pixels: Pixels, length_px: float, species: Species
) -> _Trial | None:
    um_per_px = species.head_length_um / length_px
    if length_px > min(pixels.shape) / 3 or not UM_PER_PX_RANGE[0] < um_per_px < UM_PER_PX_RANGE[1]:
        return None
    side_px = round(min(TRIAL_SIDE_HEADS * length_px, MAX_FRAME_PIXELS**0.5))
    top, left = (max(side - side_px, 0) // 2 for side in pixels.shape)
    middle = pixels[top : top + side_px, left : left + side_px].copy()
    observer = Observer(networks, head_length_um=species.head_length_um, um_per_px=um_per_px)
    with closing(observer.stills([(source, middle)])) as found:
        heads = next(found).sperm
    measured_px = measure_head_px(middle, heads.xywh[:, :2], length_px)
    if measured_px is None or not 1 / MAX_MISMATCH < measured_px / length_px < MAX_MISMATCH:
        return None
    return _Trial(float(heads.scores.sum()) * pixels.size / middle.size, measured_px, len(heads))
