"""Showing a point detector a picture in mirrors. Its mistakes differ in each, and average out."""

from collections.abc import Sequence

import numpy as np

from vetcasa.detection.points import OFFSETS, SCORES, Maps
from vetcasa.imaging import Grey

Mirror = tuple[int, ...]
"""The axes that are reversed."""
MIRRORS: tuple[Mirror, ...] = ((), (-2, -1), (-1,), (-2,))


def mirrored(image: Grey, mirrors: Sequence[Mirror]) -> Grey:
    """Return the picture in each mirror, as a batch."""
    return np.stack([np.flip(image, mirror) for mirror in mirrors])


def merge_mirrored(outputs: Sequence[Maps], mirrors: Sequence[Mirror]) -> Maps:
    """Turn each mirror's maps back, and return their mean."""
    maps = np.stack([_turned_back(*each) for each in zip(outputs, mirrors, strict=True)])
    if len(maps) == 1:
        return maps[0]
    merged = maps.mean(axis=0)
    # A head's votes fall on other places in each mirror, so it is the votes that must add up.
    votes = 1 / (1 + np.exp(-maps[:, SCORES].clip(-15, 15)))
    mean = votes.mean(axis=0)
    merged[SCORES] = np.log(mean / (1 - mean))
    merged[OFFSETS] = (maps[:, OFFSETS] * np.tile(votes / mean, (1, 2, 1, 1))).mean(axis=0)
    return merged


def _turned_back(maps: Maps, mirror: Mirror) -> Maps:
    maps = np.flip(maps, mirror).copy()
    quarters = maps[: OFFSETS.stop].reshape(3, 2, 2, *maps.shape[1:])  # score, x and y
    for axis in mirror:
        quarters[:] = np.flip(quarters, axis - 2)
        quarters[-axis] *= -1
    return maps
