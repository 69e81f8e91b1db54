"""The one path of every assay on stills: find heads, outline them, then measure or classify."""

from dataclasses import dataclass, replace
from os import PathLike

from vetcasa.core.errors import InputError
from vetcasa.core.limits import MAX_FRAME_PIXELS, check_scale
from vetcasa.core.results import ModelInfo
from vetcasa.morphology.aligning import Picture, aligned_crops
from vetcasa.morphology.cells import (
    ABNORMAL_HEAD,
    NORMAL_HEAD,
    UNCLEAR,
    Cell,
    assay_named,
    head_size,
)
from vetcasa.morphology.classifier import (
    CROP_PX,
    CROP_SPAN_HEADS,
    NON_SPERM,
    CropClassifier,
    Crops,
    load_classifier,
)
from vetcasa.morphology.finding import HEAD_PX, built_in_finder
from vetcasa.morphology.outlining import outlines
from vetcasa.morphology.viability import live_or_dead
from vetcasa.profiles import Species

MIN_HEAD_PX = 8
MIN_MEASURED_HEAD_PX = 16
MAX_PROPOSED_DOUBT = 1 / 3
"""Of an acrosome. Guesses at crumbs and overlapped heads would pull the ratio towards a half."""
_HEAD_LABELS = {"normal": NORMAL_HEAD, NON_SPERM: NON_SPERM}


@dataclass(frozen=True)
class AssayMethod:
    """What was asked for, and what answered."""

    assay: str
    species: str
    head_length_um: float
    tail_length_um: float
    """Both are the species' usual ones."""
    stain: str
    um_per_px: float
    finder: ModelInfo
    model: ModelInfo | None
    """None for viability, which needs none, and at a scale that the model does not suit."""
    magnification: str
    reports_itself: bool
    """Otherwise its labels are proposals."""

    @property
    def head_px(self) -> float:
        return self.head_length_um / self.um_per_px


class Assayer:
    """Threads may share it."""

    def __init__(
        self,
        assay: str,
        species: Species,
        um_per_px: float,
        *,
        stain: str = "",
        classifier: CropClassifier | None = None,
    ) -> None:
        assay = assay_named(assay)
        check_scale(um_per_px)
        if (head_px := species.head_length_um / um_per_px) < MIN_HEAD_PX:
            cause = (
                f"a {species.name} head is {head_px:.1f} pixels long, and {MIN_HEAD_PX} are needed"
            )
            raise InputError(f"{um_per_px:g} µm per pixel", cause, "use a stronger objective")
        if classifier and classifier.scope.assay != assay:
            cause = f"is a model for {classifier.scope.assay}, not for {assay}"
            raise InputError(classifier.info.name, cause, "give another, or leave out --model")
        if assay != "viability":
            classifier = classifier or load_classifier(assay, um_per_px)
        model = classifier if classifier and classifier.suits(um_per_px) else None
        shapes = load_classifier("shape") if assay == "heads" else None
        self._species, self._finder, self._model = species, built_in_finder(), model
        self._shapes = shapes if shapes and shapes.suits(um_per_px) else None
        validated = model is not None and model.validated_for(species.name, stain, um_per_px)
        self.method = AssayMethod(
            assay=assay,
            species=species.name,
            head_length_um=species.head_length_um,
            tail_length_um=species.tail_length_um,
            stain=stain.strip(),
            um_per_px=um_per_px,
            finder=self._finder.info,
            model=model.info if model else None,
            magnification=model.scope.magnification if model else "",
            reports_itself=validated or assay == "viability",
        )

    def cells(self, picture: Picture, source: str | PathLike[str] = "still") -> list[Cell]:
        """Return those with at least half of the head in the picture, from the top down."""
        method = self.method
        if picture[..., 0].size * (HEAD_PX / method.head_px) ** 2 > MAX_FRAME_PIXELS:
            raise InputError(source, "is too wide a field at this scale", "crop it")
        found = self._finder.find(picture, method.head_px)
        cells = []
        for (x, y), angle, outline in zip(
            found.centres_px.tolist(),
            found.angles_rad.tolist(),
            outlines(picture, found, method.um_per_px),
            strict=True,
        ):
            measured = outline.clear and method.head_px >= MIN_MEASURED_HEAD_PX
            size = head_size(outline.points_px * method.um_per_px) if measured else None
            points = tuple(map(tuple, outline.points_px[::2].round(1).tolist()))
            cell = Cell(x, y, angle, points, outline.cut, size)
            if method.assay == "viability":
                label, doubt = live_or_dead(outline.colour.tolist())
                cell = replace(cell, label=label, doubt=doubt)
            cells.append(cell)
        if self._model is None:
            return cells
        crops = classifier_crops(picture, cells, method)
        chances = self._model.probabilities(crops, self._species)
        verdicts = map(self._verdict, cells, chances.tolist(), found.scores.tolist())
        return [
            replace(cell, label=label, doubt=doubt, shape=None if cell.cut else shape)
            for cell, (label, doubt), shape in zip(
                cells, verdicts, self._shaped(crops), strict=True
            )
        ]

    def _verdict(self, cell: Cell, chances: list[float], is_head: float) -> tuple[str, float]:
        """A label and its doubt."""
        assert self._model is not None
        odds, proposing = (
            dict(zip(self._model.classes, chances, strict=True)),
            not self.method.reports_itself,
        )
        if proposing:  # on an unfamiliar stain it might throw out every head
            odds.pop(NON_SPERM, None)
        label = max(odds, key=odds.__getitem__)
        doubt = 1 - is_head * odds[label]
        if self.method.assay == "heads":
            return UNCLEAR if cell.cut else _HEAD_LABELS.get(label, ABNORMAL_HEAD), doubt
        return UNCLEAR if proposing and doubt > MAX_PROPOSED_DOUBT else label, doubt

    def _shaped(self, crops: Crops) -> list[str | None]:
        if self._shapes is None:
            return [None] * len(crops)
        best = self._shapes.probabilities(crops, self._species).argmax(axis=1)
        return [self._shapes.classes[index] for index in best]


def classifier_crops(picture: Picture, cells: list[Cell], method: AssayMethod) -> Crops:
    centres, angles = [(cell.x, cell.y) for cell in cells], [cell.angle_rad for cell in cells]
    return aligned_crops(picture, centres, angles, CROP_SPAN_HEADS * method.head_px, CROP_PX)
