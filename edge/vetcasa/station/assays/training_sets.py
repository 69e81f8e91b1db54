"""The crops that operators confirmed, laid out as `vetcasa train --data` reads them."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2

from vetcasa.core.errors import InputError
from vetcasa.core.records import Pixels
from vetcasa.morphology.cells import UNCLEAR
from vetcasa.morphology.classifier import NON_SPERM, SET_FILE, TrainingSet
from vetcasa.pipeline.assaying import AssayMethod, classifier_crops
from vetcasa.results.stills import SOUND_HEADS
from vetcasa.station.assays.gallery import AssayProgress
from vetcasa.station.assays.still_store import StillStore

SAMPLES_PER_SET = 60
"""The newest. That is about 12,000 crops, and the archive is made in memory."""
_UNTAUGHT = (None, UNCLEAR, "detached_head")
"""A detached head may be of any shape."""


class TaughtCrop(NamedTuple):
    kind: TrainingSet
    label: str
    sample: int
    name: str
    pixels: Pixels


def still_crops(all_progress: Iterable[AssayProgress], stills: StillStore) -> Iterator[TaughtCrop]:
    """Give the confirmed crops of the assays on stills. Pass the newest assay first."""
    samples = defaultdict[TrainingSet, set[int]](set)
    for seen in all_progress:
        for still in seen.stills.values():
            taught = {n: c for n, c in still.named() if seen.labels.get(n) not in _UNTAUGHT}
            kind = _set_of(still.method)
            if not taught or len(samples[kind] | {seen.sample}) > SAMPLES_PER_SET:
                continue
            samples[kind].add(seen.sample)
            picture = stills.picture(seen.sample, seen.assay, still.number)
            crops = classifier_crops(picture, list(taught.values()), still.method)
            for name, crop in zip(taught, crops, strict=True):
                label = _class_of(seen.assay, seen.labels[name])
                yield TaughtCrop(kind, label, seen.sample, name, crop)


def training_zip(crops: Iterable[TaughtCrop]) -> bytes:
    """Pack the crops, a folder for each assay, species, stain and scale."""
    folders: dict[TrainingSet, str] = {}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for kind, label, sample, name, pixels in crops:
            if kind not in folders:
                folders[kind] = _folder_name(kind, folders.values())
                archive.writestr(f"{folders[kind]}/{SET_FILE}", kind.model_dump_json())
            path = f"{folders[kind]}/{label}/{sample}/{name}.png"
            archive.writestr(path, cv2.imencode(".png", pixels)[1].tobytes())
    if not folders:
        raise InputError(
            "training set", "is empty", "confirm an assay's cells and finish the sample"
        )
    return content.getvalue()


def _set_of(method: AssayMethod) -> TrainingSet:
    return TrainingSet(
        assay=method.assay,  # type: ignore[arg-type]
        species=method.species,
        stain=method.stain.casefold(),
        um_per_px=float(f"{method.um_per_px:.2g}"),
    )


def _folder_name(kind: TrainingSet, taken: Iterable[str]) -> str:
    words = re.findall(r"\w+", f"{kind.assay} {kind.species[:30]} {kind.stain[:30]}".casefold())
    name, names = "-".join([*words, f"{kind.um_per_px:g}um"]), set(taken)
    return f"{name}-{len(names)}" if name in names else name


def _class_of(assay: str, label: str) -> str:
    if assay != "heads" or label == NON_SPERM:
        return label
    return "normal" if label in SOUND_HEADS else "abnormal"
