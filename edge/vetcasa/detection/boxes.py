"""The output of a box detector, as one box for each object."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vetcasa_native import boxes as native


def decode_boxes(
    output: NDArray[np.float32],
    size_px: tuple[int, int],
    strides: Sequence[int],
    *,
    threshold: float,
    overlap: float,
) -> NDArray[np.float32]:
    """Rows of x, y, w, h, score and class index, best first. There is no cap on their number.

    `output` is [4 + classes, cells] for an input of `size_px` (rows, columns). Its cells form one
    plane for each of `strides`, and its positions are offsets from their centres. Without strides
    the positions are absolute. Of two boxes whose IoU exceeds `overlap` only the better is kept,
    whatever their classes: one cell must not count both as normal and as abnormal.
    """
    rows, columns = size_px
    planes = [((rows // s) * (columns // s), columns // s, s) for s in strides]
    planes = planes or [(output.shape[-1], 1, 0)]
    if output.ndim != 2 or len(output) < 5 or output.shape[1] != sum(p[0] for p in planes):
        raise ValueError(f"an output of shape {output.shape} does not fit strides {strides}")
    if not 0 < overlap <= 1:
        raise ValueError(f"the overlap limit must be above 0 and at most 1, not {overlap}")
    found = native.decode(np.ascontiguousarray(output), np.array(planes, np.intc), threshold)
    found = found[np.argsort(-found[:, 4], kind="stable")]
    return found[native.suppress(found, overlap)]
