"""Labelled crops on disk: a lab's confirmed set, or folders of pictures of one cell each."""

import hashlib
import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from vetcasa.capture.images import SUFFIXES
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_scale
from vetcasa.core.text import read_text
from vetcasa.morphology.aligning import aligned_crops
from vetcasa.morphology.classifier import CROP_PX, CROP_SPAN_HEADS, SET_FILE, Crops, TrainingSet
from vetcasa.morphology.forms.views import VIEW_PX
from vetcasa.profiles import Species, load_species

MAX_CROPS = 100_000
MOST_HEADS = 12
"""The shorter side of a picture of one cell, in head lengths."""
LAYOUT = f"lay it out as CLASS/SAMPLE/NAME.png beside {SET_FILE}, or as CLASS/NAME.png"


@dataclass(frozen=True)
class Labelled:
    crops: Crops
    labels: NDArray[np.str_]
    samples: NDArray[np.str_]
    """Crops of one sample are held back together."""
    species: Species

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Labelled":
        return Labelled(self.crops[rows], self.labels[rows], self.samples[rows], self.species)

    def split(self, share: float, learnt: Collection[str] = ()) -> tuple["Labelled", "Labelled"]:
        """Those to learn from and those held back, which are never samples already `learnt`."""
        # In an order that the names fix, so that training again cannot try its luck on others.
        names = sorted(set(self.samples), key=lambda name: hashlib.sha256(name.encode()).digest())
        count = min(math.ceil(share * len(names)), len(names) - 1)
        held = np.isin(self.samples, [name for name in names if name not in learnt][:count])
        seen = {hashlib.sha256(crop.data).digest() for crop in self.crops[~held]}
        copies = [hashlib.sha256(crop.data).digest() in seen for crop in self.crops]
        return self[~held], self[held & ~np.array(copies)]


def read_description(folder: Path) -> TrainingSet | None:
    """What a lab's set says of itself. Plain folders of pictures say nothing."""
    file = folder / SET_FILE
    if not file.is_file():
        return None
    try:
        return TrainingSet.model_validate_json(read_text(file))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc'])) or 'its content'}: {fault['msg']}"
        raise InputError(file, cause, "give assay, species, stain and um_per_px") from error


def load_set(folder: Path, species: str | None, um_per_px: float | None) -> Labelled:
    """A lab's set holds aligned crops. Other pictures are aligned here, at the scale given."""
    described = read_description(folder)
    files = picture_files(folder)
    parts = [file.relative_to(folder).parts for file in files]
    for file, names in zip(files, parts, strict=True):
        if len(names) != (3 if described else 2):
            raise InputError(file, "lies at the wrong depth in the set", LAYOUT)
    if described:
        species, um_per_px = species or described.species, None
    if not species or (um_per_px is None and not described):
        raise InputError(folder, f"has no {SET_FILE}", "give --species and --um-per-px")
    kind = load_species(species)
    are_views = bool(described and described.assay == "forms")
    crops = [read_crop(file, kind, um_per_px, is_view=are_views) for file in files]
    labels = np.array([names[0].strip().lower() for names in parts])
    samples = np.array([names[1] if described else "/".join(names) for names in parts])
    return Labelled(np.stack(crops), labels, samples, kind)


def picture_files(folder: Path) -> list[Path]:
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and not any(name.startswith((".", "__")) for name in file.relative_to(folder).parts)
    )
    if not files:
        raise InputError(folder, "is not a folder of JPEG, PNG or BMP pictures", LAYOUT)
    if len(files) > MAX_CROPS:
        raise InputError(folder, f"holds over {MAX_CROPS:,} pictures", "leave out the oldest")
    return files


def read_crop(
    file: Path, species: Species, um_per_px: float | None, *, is_view: bool = False
) -> Crops:
    """With a scale, the picture is of one cell and is aligned here. Without, it is a crop.

    A view of a whole cell is taken as the analyzer cut it.
    """
    content = np.fromfile(file, np.uint8) if file.is_file() else np.empty(0, np.uint8)
    picture = cv2.imdecode(content, cv2.IMREAD_COLOR) if len(content) else None
    if picture is None:
        raise InputError(file, "is not a readable picture", "remove it, or save it again")
    if is_view:
        if picture.shape[:2] != (VIEW_PX, VIEW_PX):
            raise InputError(file, "is no view of a whole cell", "use the screen's confirmed crops")
        return np.ascontiguousarray(picture[..., 0])
    if um_per_px is not None:
        check_scale(um_per_px)
        head_px = species.head_length_um / um_per_px
        if not head_px <= min(picture.shape[:2]) <= MOST_HEADS * head_px:
            cause = f"is no picture of one cell, whose head would be {head_px:.0f} px long"
            raise InputError(file, cause, "check --um-per-px and the species")
        return single_crop(np.asarray(picture), head_px)
    if picture.shape[0] != picture.shape[1]:
        raise InputError(file, "is not square, so it is no aligned crop", "give --um-per-px")
    return np.asarray(cv2.resize(picture, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA))


def single_crop(picture: Crops, head_px: float) -> Crops:
    """The aligned crop of the stained body at the picture's middle, whatever that body is."""
    colours = cv2.GaussianBlur(picture, (0, 0), max(head_px / 30, 0.5)).astype(np.float32)
    stain = np.linalg.norm(colours - np.median(colours, axis=(0, 1)), axis=2)
    middle = np.array(stain.shape[::-1]) / 2
    rows, columns = np.indices(stain.shape)
    away = np.hypot(columns + 0.5 - middle[0], rows + 0.5 - middle[1]) / head_px
    body = (stain > 0.35 * stain[away < max(0.4, away.min() * 2)].max()) & (away < 0.9)
    # Opening takes off the tail, and the bridges to other bodies.
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(head_px / 5) | 1,) * 2)
    _, bodies = cv2.connectedComponents(cv2.morphologyEx(body.view(np.uint8), cv2.MORPH_OPEN, disc))
    angle = 0.0
    if bodies.any():
        nearest = bodies.flat[np.where(bodies > 0, away, np.inf).argmin()]
        m = cv2.moments((bodies == nearest).astype(np.uint8))
        middle = np.array([m["m10"], m["m01"]]) / m["m00"] + 0.5
        angle = math.atan2(2 * m["mu11"], m["mu20"] - m["mu02"]) / 2
    return aligned_crops(picture, [middle], [angle], CROP_SPAN_HEADS * head_px, CROP_PX)[0]
