"""Running a point detector on a large picture in tiles, so that its memory stays bounded."""

from collections.abc import Callable, Iterator

import numpy as np

from vetcasa.detection.points import STRIDE_PX, Maps
from vetcasa.imaging import Grey
from vetcasa.inference import Manifest

TILE_PX = 1216
MARGIN_PX = 48
"""Of each tile, this much at a seam is seen and not used: about a tail's length."""
STEP_PX = 16


def is_tiled(manifest: Manifest) -> bool:
    """Tell whether a detector's looks are tiled. One that also sees every frame sees it whole."""
    return manifest.has_follower and manifest.input.multiple_px == STEP_PX


def in_tiles(run: Callable[[Grey], Maps], image: Grey) -> Maps:
    """Return the maps of a picture whose sides `STEP_PX` divides."""
    if max(image.shape) <= TILE_PX:
        return run(image)
    return np.block(
        [
            [run(image[rows, columns])[:, down, across] for columns, across in _spans(len(image.T))]
            for rows, down in _spans(len(image))
        ]
    )


def _spans(side_px: int) -> Iterator[tuple[slice, slice]]:
    """Yield the pixels of each tile along one side, and which of its places are used."""
    count = 1 if side_px <= TILE_PX else -(-side_px // (TILE_PX - 2 * MARGIN_PX))
    for rank in range(count):
        start, end = (side_px // STEP_PX * edge // count * STEP_PX for edge in (rank, rank + 1))
        first = max(start - MARGIN_PX, 0)
        used = slice((start - first) // STRIDE_PX, (end - first) // STRIDE_PX)
        yield slice(first, end + MARGIN_PX), used
