"""The output of a box detector, as one box for each object."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.records import CellClass, Detections
from vetcasa.inference import Manifest
from vetcasa_native.detection import boxes as native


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


def cell_classes(manifest: Manifest) -> NDArray[np.uint8]:
    """What each of the model's classes is to the analyzer."""
    named = {"pinhead": CellClass.PINHEAD, "cluster": CellClass.CLUSTER}
    named |= dict.fromkeys(manifest.counted, CellClass.SPERM)
    return np.array([named.get(name, CellClass.DEBRIS) for name in manifest.classes], np.uint8)


def own_class_names(manifest: Manifest) -> tuple[str, ...]:
    """A box detector's classes, unless they say no more than the analyzer's do."""
    reported = tuple(CellClass(kind).name.lower() for kind in cell_classes(manifest))
    return manifest.classes if manifest.decoder == "boxes" and manifest.classes != reported else ()


def calibrated(scores: Any, even: float) -> Any:
    """Scale the odds so that a score of `even` becomes 0.5. With `1 - even`, scale them back.

    A box's score is taught as its overlap with the label, which for a head a few pixels long
    stays near 0.5 however plain the head. The trackers and the census expect a probability.
    """
    return scores * (1 - even) / (scores * (1 - even) + (1 - scores) * even)


def find_boxes(
    output: NDArray[np.float32], size_px: tuple[int, int], manifest: Manifest, head_px: float
) -> Detections:
    """The candidates in the network's pixels, in which a head is `head_px` long."""
    even = manifest.thresholds.get("even", 0.5)
    rows = decode_boxes(
        output,
        size_px,
        manifest.strides,
        threshold=calibrated(manifest.thresholds["candidate"], 1 - even),
        overlap=manifest.thresholds["overlap"],
    )
    rows[:, 4] = calibrated(rows[:, 4], even)
    own = rows[:, 5].astype(np.int32)
    classes = cell_classes(manifest)[own]
    # The census weighs the sperm candidates. Nothing looks again at the others.
    kept = (classes == CellClass.SPERM) | (rows[:, 4] >= manifest.thresholds["sperm"])
    # A box does not say how many cells a cluster holds: allow each a square of a head's length.
    room = np.maximum(rows[:, 2] * rows[:, 3] / head_px**2, 2)
    cells = np.where(classes == CellClass.CLUSTER, room, 1).astype(np.float32)
    return Detections(rows[:, :4], rows[:, 4], classes, cells, own)[kept]
