"""A laboratory's labelled pictures, loaded and split by recording."""

import hashlib
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vetcasa.capture import read_still
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_scale
from vetcasa.formats.labels import LabelledImage, read_labels
from vetcasa.profiles import load_species
from vetcasa_export.training.scenes import Picture

BACKGROUND_NAME = "debris"


def labelled_head_length_px(
    data: list[Path], species: str | None, um_per_px: float | None
) -> float:
    if not data:
        return 0
    if species is None or um_per_px is None:
        raise InputError(
            data[0], "the size of its heads is unknown", "give --species and --um-per-px"
        )
    check_scale(um_per_px)
    return load_species(species).head_length_um / um_per_px


def load_pictures(
    sources: Sequence[Path], classes: Sequence[str], head_length_px: float, hold_back: float = 0
) -> tuple[list[Picture], list[Picture]]:
    """The pictures to learn from, and those of the recordings held back.

    Frames of one recording show the same cells, so splitting by frame would flatter the model.
    """
    images = [image for source in sources for image in read_labels(source)]
    if not images:
        return [], []
    indices = _class_indices(sources[0], images, classes)
    recordings = sorted({image.recording for image in images})
    random.Random(0).shuffle(recordings)
    held = recordings[: min(math.ceil(hold_back * len(recordings)), len(recordings) - 1)]
    parts: tuple[list[Picture], list[Picture]] = [], []
    for image in images:
        parts[image.recording in held].append(_load(image, indices, head_length_px))
    return parts


def hash_pictures(pictures: Sequence[Picture]) -> dict[str, str]:
    """Return the SHA-256 of each recording's pixels and labels, by the recording's name."""
    digests = defaultdict(hashlib.sha256)  # type: ignore[var-annotated]
    for picture in pictures:
        for values in (picture.image, picture.xywh, picture.classes):
            digests[Path(picture.recording).name.rstrip("#_")].update(values.tobytes())
    return {name: digest.hexdigest() for name, digest in digests.items()}


def _class_indices(
    source: Path, images: Sequence[LabelledImage], classes: Sequence[str]
) -> dict[str, int]:
    names = {label.name for image in images for label in image.labels} - {BACKGROUND_NAME}
    known = {name.lower(): index for index, name in enumerate(classes)}
    if names <= known.keys():
        return known
    if len(names) == 1:
        return {names.pop(): 0}
    raise InputError(
        source,
        f"has classes that the model lacks: {', '.join(sorted(names - known.keys()))}",
        f"name them {', '.join(classes)} or {BACKGROUND_NAME} (for YOLO, in classes.txt)",
    )


def _load(image: LabelledImage, indices: dict[str, int], head_length_px: float) -> Picture:
    pixels = read_still(image.path)
    size = np.array(pixels.shape[::-1])
    labels = [label for label in image.labels if label.name in indices]
    xywh = np.array([label.xywh for label in labels]).reshape(-1, 4)
    if image.relative:
        xywh *= np.tile(size, 2)
    elif (xywh[:, :2] - xywh[:, 2:] / 2 > size).any():
        raise InputError(image.path, "has labels outside it", "label the pictures at this size")
    classes = np.array([indices[label.name] for label in labels], int)
    return Picture(pixels, xywh, classes, head_length_px, image.recording)
