"""Labelled pictures in the YOLO, COCO and Pascal VOC formats."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from vetcasa.core.errors import InputError
from vetcasa.core.text import read_text

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff"}
NAME_FILES = {"classes.txt", "obj.names", "data.yaml", "dataset.yaml"}
EXPORT_AGAIN = "correct it, or export the labels again"


@dataclass(frozen=True)
class Label:
    name: str
    xywh: tuple[float, ...]
    """Centre and size."""


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    labels: list[Label]
    relative: bool = False
    """Whether the boxes are shares of the picture's size, as in YOLO, and not pixels."""

    @property
    def recording(self) -> str:
        """The recording that it is from: its folder, and its name without the last number."""
        stem = re.sub(r"_(jpe?g|png|bmp|tiff?)\.rf\.\w+$", "", self.path.stem.lower())
        return str(self.path.parent / re.sub(r"\(?\d+\)?$", "#", stem))


def read_labels(source: Path) -> list[LabelledImage]:
    """Read the labelled pictures in and below a folder, or those of one COCO file.

    A picture with no label file is left out: it may simply not have been labelled yet.
    """
    if not source.exists():
        raise InputError(source, "does not exist", "check the path")
    folder = source if source.is_dir() else source.parent
    files = sorted(path for path in folder.rglob("*") if not path.name.startswith("."))
    images = _Images(path for path in files if path.suffix.lower() in IMAGE_SUFFIXES)
    names = _class_names([path for path in files if path.name.lower() in NAME_FILES])
    found: dict[Path, LabelledImage] = {}
    for path in files if source.is_dir() else [source]:
        suffix, labelled = path.suffix.lower(), []
        if suffix == ".json":
            labelled = _read_coco(path, images)
        elif suffix in {".txt", ".xml"} and (image := images.named(path.stem, path)):
            is_yolo = suffix == ".txt"
            labels = _read_yolo(path, names) if is_yolo else _read_voc(path)
            labelled = [LabelledImage(image, labels, relative=is_yolo)]
        for each in labelled:
            if found.setdefault(each.path, each) is not each:
                raise InputError(path, f"labels {each.path.name} a second time", "keep one format")
    if not found:
        cause = "holds no pictures with YOLO, COCO or Pascal VOC labels"
        raise InputError(source, cause, "give the folder that has both pictures and labels")
    return sorted(found.values(), key=lambda image: image.path)


class _Images:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_stem[path.stem.lower()].append(path)

    def named(self, stem: str, near: Path) -> Path | None:
        """Find the picture of that name. Of several, that whose folders are most like `near`'s."""
        paths = self._by_stem.get(stem.lower(), [])
        likeness = [sum(map(str.__eq__, path.parent.parts, near.parent.parts)) for path in paths]
        if likeness.count(max(likeness, default=0)) > 1:
            raise InputError(near, f"fits several pictures named {stem}", "give each its own name")
        return paths[likeness.index(max(likeness))] if paths else None


def _label(name: object, xywh: Sequence[float]) -> Label:
    if len(xywh) != 4 or not all(map(math.isfinite, xywh)) or min(xywh[2:]) <= 0:
        raise ValueError("a box needs four numbers and a positive size")
    if name is None or not str(name).strip():
        raise ValueError("its class has no name")
    return Label(str(name).strip().lower(), tuple(xywh))


def _class_names(files: Sequence[Path]) -> dict[int, str]:
    if not files:
        return {}
    if files[0].suffix.lower() != ".yaml":
        return dict(enumerate(read_text(files[0]).strip().splitlines()))
    import yaml

    try:
        names = yaml.safe_load(read_text(files[0]))["names"]
        return dict(names if isinstance(names, dict) else enumerate(names))
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise InputError(files[0], "has no readable list of names", EXPORT_AGAIN) from error


def _read_yolo(path: Path, names: dict[int, str]) -> list[Label]:
    labels = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (fields := re.findall(r"[^\s,;]+", line)):
            continue
        try:
            kind, *box = map(float, fields)
            if not kind.is_integer() or not all(-0.05 <= value <= 1.05 for value in box):
                raise ValueError("the class is not whole, or the box is not between 0 and 1")
            labels.append(_label(names.get(int(kind), int(kind)), box))
        except ValueError as error:
            remedy = "write class, x, y, width and height, with decimal points"
            raise InputError(path, f"line {number}: {error}", remedy) from error
    return labels


def _read_voc(path: Path) -> list[Label]:
    labels = []
    try:
        for entry in ElementTree.parse(path).iter("object"):
            corners = (
                entry.findtext(f"bndbox/{tag}", "") for tag in ("xmin", "ymin", "xmax", "ymax")
            )
            left, top, right, bottom = map(float, corners)
            box = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
            labels.append(_label(entry.findtext("name", ""), box))
    except ElementTree.ParseError as error:
        raise InputError(path, f"is not Pascal VOC ({error})", EXPORT_AGAIN) from error
    except ValueError as error:
        cause = f"is not Pascal VOC (object {len(labels) + 1}: {error})"
        raise InputError(path, cause, EXPORT_AGAIN) from error
    return labels


def _read_coco(path: Path, images: _Images) -> list[LabelledImage]:
    text, place = read_text(path), ""
    try:
        content = json.loads(text)
        if "annotations" not in content:
            return []
        names = {category["id"]: category["name"] for category in content["categories"]}
        files = {image["id"]: PureWindowsPath(image["file_name"]) for image in content["images"]}
        labels: dict[object, list[Label]] = {key: [] for key in files}
        for number, entry in enumerate(content["annotations"], 1):
            place = f"annotation {number}: "
            left, top, width, height = map(float, entry["bbox"])
            box = left + width / 2, top + height / 2, width, height
            labels[entry["image_id"]].append(_label(names[entry["category_id"]], box))
    except (KeyError, TypeError, ValueError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(path, f"is not COCO ({place}{fault})", EXPORT_AGAIN) from error
    labelled = []
    for key, file in files.items():
        image = images.named(file.stem, path.parent / file.as_posix())
        if image is None:
            raise InputError(
                path, f"names {file.name}, which is missing", "give a folder with both"
            )
        labelled.append(LabelledImage(image, labels[key]))
    return labelled
